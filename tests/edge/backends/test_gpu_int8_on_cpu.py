"""The CPU backends validate a TensorRT INT8 graph if the GPU is absent or the file has no expected masks."""

from contextlib import closing
from unittest.mock import MagicMock

import numpy as np
import onnx
import pytest
from onnx import TensorProto, numpy_helper
from onnx.reference import ReferenceEvaluator

from edge import Saliency
from edge.backends import get_backend, onnxruntime, openvino
from edge.backends.base import Device, OnnxGraph
from edge.compiler.validation import validate_masks
from edge.model.precision import Precision
from edge.model.samples import load_sample_inputs
from tests.support.graphs import convert_model, make_graph
from tests.support.images import compute_mean_abs_error, load_photo
from tests.support.models import save_model

CPU_DEVICE = Device("a library", "a CPU")


@pytest.fixture(scope="module")
def converted():
    """PiCANet is the only bundled network in which an INT8 layer reads a signed Concat output."""
    return convert_model("picanet", "int8")


@pytest.fixture
def int8_model(converted):
    return onnx.load_model_from_string(converted.graph.onnx)


def assert_graph_is_accurate(graph, record):
    compiled = get_backend("onnxruntime").compile(OnnxGraph(graph, Precision.INT8), CPU_DEVICE)
    masks = onnxruntime.compute_masks(compiled.data, load_sample_inputs(record.spec.input_size))
    validate_masks(masks, record.expected, Precision.INT8, "The rewritten graph")


@pytest.mark.parametrize("backend", [pytest.param("cpu", marks=pytest.mark.slow), "onnxruntime"])
def test_mask_matches_fp32(int8_model, backend):
    with Saliency(save_model(int8_model, "int8.onnx"), backend) as int8, Saliency("picanet", "cpu", "fp32") as fp32:
        assert compute_mean_abs_error(int8(load_photo()), fp32(load_photo())) / 255 < 0.01


@pytest.mark.slow
def test_missing_expected_masks_are_computed_accurately(int8_model, converted):
    metadata = {entry.key: entry.value for entry in int8_model.metadata_props if "expected" not in entry.key}
    onnx.helper.set_model_props(int8_model, metadata)
    record = convert_model(save_model(int8_model, "int8.onnx"), "int8").record
    assert not record.is_compared_with_fp32
    assert compute_mean_abs_error(record.expected.masks, converted.record.expected.masks) < 0.01


@pytest.mark.slow
@pytest.mark.parametrize(("weight_levels", "expected_max_weight"), [(63, 0), (127, 127)])
def test_openvino_dequantizes_weights_that_would_overflow(converted, monkeypatch, weight_levels, expected_max_weight):
    core = MagicMock()
    monkeypatch.setattr(openvino, "get_openvino_core", lambda: core)
    monkeypatch.setattr(openvino, "get_cpu_weight_levels", lambda: weight_levels)
    get_backend("openvino").compile(converted.graph, CPU_DEVICE)
    (graph,) = core.read_model.call_args.args
    constants = onnx.load_model_from_string(graph).graph.initializer
    int8_arrays = [numpy_helper.to_array(tensor) for tensor in constants if tensor.data_type == TensorProto.INT8]
    assert max((np.abs(array).max() for array in int8_arrays), default=0) == expected_max_weight
    assert_graph_is_accurate(graph, converted.record)


def add_conv_after_signed_concat(editor):
    """The weights have 7 bits, so OpenVINO selects an integer kernel on every CPU."""
    scale = editor.add_constant(0.04, np.float32)
    zero_point = editor.add_constant(0, np.int8)
    concatenated = editor.add("Concat", editor.add("Relu", "x"), editor.add("Tanh", "x"), axis=1)
    activation = editor.add_qdq(concatenated, scale, zero_point)
    weights = editor.add_constant(np.random.default_rng(0).integers(-63, 64, (16, 32, 1, 1)), np.int8)
    editor.add("Conv", activation, editor.add("DequantizeLinear", weights, scale, zero_point), output="y")


def test_openvino_matches_the_reference_after_a_signed_concat():
    shape = (1, 16, 8, 8)
    graph = make_graph(shape, add_conv_after_signed_concat, output_shape=shape)
    inputs = np.random.default_rng(1).normal(size=shape).astype(np.float32)
    (expected,) = ReferenceEvaluator(graph).run(None, {"x": inputs})
    backend = get_backend("openvino")
    compiled = backend.compile(OnnxGraph(graph.SerializeToString(), Precision.INT8), CPU_DEVICE)
    with closing(backend.open_session(compiled.data, Precision.INT8, CPU_DEVICE, 0)) as session:
        session.inputs[:] = inputs
        np.testing.assert_allclose(session.forward(), expected[:, 0], atol=1e-3)


@pytest.mark.parametrize(("version", "scale_type"), [("1.29.0", TensorProto.FLOAT), ("1.30.0", TensorProto.FLOAT16)])
def test_onnxruntime_before_1_30_quantizes_in_fp32(converted, monkeypatch, version, scale_type):
    with monkeypatch.context() as patch:
        patch.setattr(onnxruntime, "get_onnxruntime_version", lambda: version)
        graph = get_backend("onnxruntime").compile(converted.graph, CPU_DEVICE).data
    rewritten = onnx.load_model_from_string(graph).graph
    dtypes = {tensor.name: tensor.data_type for tensor in rewritten.initializer}
    assert {dtypes[node.input[1]] for node in rewritten.node if node.op_type == "QuantizeLinear"} == {scale_type}
    assert_graph_is_accurate(graph, converted.record)
