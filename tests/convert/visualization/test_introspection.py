import pytest

from tests.support.images import load_photo

pytest.importorskip("torch")

from convert.checkpoints import load_network
from convert.visualization.introspection import Point, capture_activations


@pytest.fixture(scope="module")
def activations():
    return capture_activations(load_network("picanet"), load_photo(), Point(0.5, 0.5))


def test_side_outputs_are_ordered_from_coarse_to_fine(activations):
    assert [len(mask) for mask in activations.side_outputs] == [10, 20, 40, 80, 160]


def test_global_attention_precedes_local_attention(activations):
    assert [attention.type.value for attention in activations.attention_maps] == ["global", "global", "local", "local"]


def test_attention_weights_sum_to_one(activations):
    assert [attention.weights.sum() for attention in activations.attention_maps] == pytest.approx([1] * 4, abs=1e-4)
