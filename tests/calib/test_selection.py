import pytest
from hypothesis import given
from hypothesis import strategies as st

from calib.selection import _select_float_layers, select_ranges
from calib.statistics import ActivationCollector
from edge import AccuracyError
from edge.core.types import Size
from edge.graph.layers import ConvLayer, list_convolutions
from edge.model.ranges import Ranges
from edge.model.samples import load_sample_inputs
from tests.support.models import make_brightness_graph


def test_inaccurate_ranges_raise_an_accuracy_error():
    model = make_brightness_graph()
    images = load_sample_inputs(Size(80, 80))
    layers = list_convolutions(model)
    collector = ActivationCollector(model, layers)
    collector.add_image(images[0] // 20)
    with pytest.raises(AccuracyError, match="held-out"):
        select_ranges(model, layers, [Ranges("tiny", "tiny", 1, "max", collector.compute_ranges("max"))], images)


@given(st.lists(st.integers(2, 1000), min_size=1, max_size=30))
def test_float_fallback_keeps_min_int8_fraction(pixel_counts):
    layers = [
        ConvLayer(str(index), "in", "out", (16, 16, 1, 1), 16, pixel_count, "fp32", "")
        for index, pixel_count in enumerate(pixel_counts)
    ]
    int8_layers = set(layers) - set(_select_float_layers(layers, layers))
    assert len(int8_layers) >= len(layers) / 2
    assert sum(layer.output_pixel_count for layer in int8_layers) >= 0.8 * sum(pixel_counts)
