import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from calib.statistics import METHODS, ActivationCollector, TensorStatistics
from edge.graph.layers import list_convolutions
from tests.support.models import make_brightness_graph


@pytest.mark.slow
@given(st.permutations(range(6)), st.sampled_from(METHODS))
def test_ranges_do_not_depend_on_image_order(order, method):
    model = make_brightness_graph()
    images = np.random.default_rng(0).integers(0, 256, (6, 80, 80, 3), np.uint8)

    def compute_ranges(indices):
        collector = ActivationCollector(model, list_convolutions(model))
        for index in indices:
            collector.add_image(images[index] // (index + 1))
        return [
            (layer.input, layer.output, layer.means.tolist()) for layer in collector.compute_ranges(method).values()
        ]

    assert compute_ranges(order) == compute_ranges(range(6))


@pytest.fixture(scope="module")
def outlier_statistics():
    """Statistics of standard normal values and one outlier of 20."""
    values = np.random.default_rng(0).standard_normal(2_000_000).astype(np.float32)
    values[0] = 20
    statistics = TensorStatistics(1)
    statistics.update(values.min(), values.max(), np.zeros(1), values)
    return statistics


def test_max_method_keeps_an_outlier(outlier_statistics):
    assert outlier_statistics.compute_range("max").high == 20


def test_percentile_method_clips_an_outlier(outlier_statistics):
    assert outlier_statistics.compute_range("percentile").high == pytest.approx(3.89, rel=0.05)


def test_mse_method_clips_an_outlier(outlier_statistics):
    assert 4 < outlier_statistics.compute_range("mse").high < 12
