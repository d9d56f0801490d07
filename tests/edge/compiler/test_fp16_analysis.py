import numpy as np
import onnx
import pytest

from edge import AccuracyError
from edge.backends.onnxruntime import compute_masks
from edge.compiler.fp16_analysis import find_fp32_nodes
from edge.compiler.validation import validate_masks
from edge.graph.fp16 import convert_to_fp16
from edge.graph.layers import list_convolutions
from edge.model.precision import Precision
from edge.model.samples import load_sample_inputs
from tests.support.graphs import convert_model, make_graph, make_random_input
from tests.support.models import make_brightness_graph, save_model


@pytest.fixture(scope="module")
def overflowing_model():
    return make_brightness_graph(gain=1e6)


@pytest.fixture(scope="module")
def converted(overflowing_model, tmp_path_factory):
    return convert_model(save_model(overflowing_model, tmp_path_factory.mktemp("fp16") / "model.onnx"), "fp16")


def validate_fp16_graph(graph, record):
    masks = compute_masks(graph, load_sample_inputs(record.spec.input_size))
    return validate_masks(masks, record.expected, Precision.FP16, "The graph")


def test_overflowing_nodes_stay_fp32(converted):
    layers = list_convolutions(onnx.load_model_from_string(converted.graph.onnx))
    precisions = {layer.name: layer.precision for layer in layers}
    assert precisions == {"to_a": "fp16", "to_b": "fp32", "to_d": "fp32", "to_logits": "fp16"}


def test_mixed_precision_graph_is_accurate(converted):
    assert validate_fp16_graph(converted.graph.onnx, converted.record).mean < 0.001


def test_graph_without_fp32_nodes_fails_validation(overflowing_model, converted):
    with pytest.raises(AccuracyError):
        validate_fp16_graph(convert_to_fp16(overflowing_model, set()).SerializeToString(), converted.record)


def test_cancelling_bias_keeps_its_input_nodes_in_fp32():
    def add_nodes(editor):
        kernel = editor.add_constant(np.ones((1, 1, 1, 1)), np.float32)
        offset = editor.add("Relu", editor.add("Conv", "frames", kernel, editor.add_constant([900], np.float32)))
        cancelled = editor.add("Conv", offset, kernel, editor.add_constant([-900], np.float32))
        editor.add("Sigmoid", editor.add("Neg", cancelled), output="y")

    shape = (1, 1, 4, 4)
    fp32_nodes = find_fp32_nodes(make_graph(shape, add_nodes, input_name="frames"), make_random_input(shape))
    assert sorted(name.split("_")[0] for name in fp32_nodes) == ["Conv", "Conv", "Relu"]
