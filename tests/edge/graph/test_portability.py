"""A GPU's INT8 graph on other runtimes, with their default options."""

import numpy as np
import onnx
import pytest
from onnx.reference import ReferenceEvaluator
from packaging.version import Version

from edge.backends.onnxruntime import get_onnxruntime_version
from edge.backends.openvino import get_openvino_core
from edge.graph.fp16 import convert_to_fp16
from edge.graph.portability import add_runtime_workarounds, remove_runtime_workarounds
from tests.support.graphs import make_graph, make_random_input

SHAPE = (1, 16, 8, 8)
INPUTS = {"x": make_random_input(SHAPE)}


def add_int8_layers(editor):
    """The bias is over 65,504 times the product of the scales. 7-bit weights overflow no CPU's accumulator."""
    scale = editor.add_constant(1 / 32, np.float32)
    zero_point = editor.add_constant(0, np.int8)
    parts = [editor.add_qdq(editor.add(operator, "x"), scale, zero_point) for operator in ("Relu", "Tanh")]
    activation = editor.add_qdq(editor.add("Concat", *parts, axis=1), scale, zero_point)
    integers = editor.add_constant(np.random.default_rng(0).integers(-63, 64, (16, 32, 1, 1)), np.int8)
    weight_scale = editor.add_constant(np.full(16, 2**-11), np.float32)
    weights = editor.add("DequantizeLinear", integers, weight_scale, editor.add_constant([0] * 16, np.int8), axis=0)
    convolved = editor.add("Conv", activation, weights, editor.add_constant(np.full(16, 2), np.float32))
    editor.add("Identity", editor.add_qdq(convolved, scale, zero_point), output="masks")
    editor.add("Identity", "masks", output="y")


@pytest.fixture(scope="module")
def fp32_model():
    return make_graph(SHAPE, add_int8_layers, output_shape=SHAPE)


@pytest.fixture(scope="module")
def gpu_model(fp32_model):
    return convert_to_fp16(fp32_model, {fp32_model.graph.node[-1].name})


def assert_matches_reference(actual, fp32_model):
    (expected,) = ReferenceEvaluator(fp32_model).run(None, INPUTS)
    assert np.abs(actual - expected).mean() < 0.01


def test_onnxruntime_computes_the_graph(gpu_model, fp32_model):
    if Version(get_onnxruntime_version()) < Version("1.30"):
        pytest.skip("the FP16 QuantizeLinear of this ONNX Runtime truncates")
    import onnxruntime  # get_onnxruntime_version has disabled its telemetry

    session = onnxruntime.InferenceSession(add_runtime_workarounds(gpu_model).SerializeToString())
    assert_matches_reference(session.run(None, INPUTS)[0], fp32_model)


def test_openvino_computes_the_graph(gpu_model, fp32_model):
    core = get_openvino_core()
    compiled = core.compile_model(core.read_model(add_runtime_workarounds(gpu_model).SerializeToString()), "CPU")
    assert_matches_reference(compiled(INPUTS)[0], fp32_model)


def describe_nodes(model):
    """Constants are compared by value, because the passes rename them."""
    constants = {tensor.name: onnx.numpy_helper.to_array(tensor).tolist() for tensor in model.graph.initializer}
    return [
        (node.op_type, [constants.get(name, name) for name in node.input], list(node.output), list(node.attribute))
        for node in model.graph.node
    ]


def test_removal_restores_the_original_nodes(gpu_model):
    portable_model = add_runtime_workarounds(gpu_model)
    assert len(portable_model.graph.node) == len(gpu_model.graph.node) + 2
    assert describe_nodes(remove_runtime_workarounds(portable_model)) == describe_nodes(gpu_model)
