"""Small ONNX graphs, and the files that release 0.1.0 wrote."""

from dataclasses import replace

import numpy as np
import onnx
from onnx import TensorProto, helper

from edge.backends import get_backend
from edge.backends.onnxruntime import open_cpu_session
from edge.compiler.precision_conversion import convert_precision
from edge.core.types import Size
from edge.graph import metadata
from edge.graph.editor import GraphEditor, create_empty_model
from edge.model.lookup import find_model
from edge.model.precision import Precision
from tests.support.models import make_brightness_graph
from tests.support.system import REPOSITORY_ROOT

RELEASE_0_1_0_DIRECTORY = REPOSITORY_ROOT / "tests/compatibility/release_0_1_0"


def convert_model(model, precision, backend="tensorrt", ranges=None):
    return convert_precision(find_model(model, ranges), Precision(precision), get_backend(backend))


def make_graph(input_shape, add_nodes, input_name="x", output_shape=None):
    """Return a model of the nodes that `add_nodes(editor)` adds between its input and the output "y"."""
    model = create_empty_model()
    model.graph.input.append(helper.make_tensor_value_info(input_name, TensorProto.FLOAT, input_shape))
    editor = GraphEditor(model)
    add_nodes(editor)
    return editor.finish([helper.make_tensor_value_info("y", TensorProto.FLOAT, output_shape)])


def make_color_graph():
    """Its masks depend on the channel order, and its input is not square."""
    model = make_brightness_graph()
    (kernel,) = (tensor for tensor in model.graph.initializer if tensor.name == "first")
    values = onnx.numpy_helper.to_array(kernel) * np.float32([0.2, 0.8, 2]).reshape(3, 1, 1)
    kernel.CopyFrom(onnx.numpy_helper.from_array(values, kernel.name))
    model.graph.input[0].type.tensor_type.shape.dim[1].dim_value = 48
    model.graph.output[0].type.tensor_type.shape.dim[2].dim_value = 48
    metadata.write_model_spec(model, replace(metadata.read_model_spec(model), input_size=Size(80, 48)))
    return model


def make_random_input(shape):
    return np.random.default_rng(0).standard_normal(shape, np.float32)


def assert_pass_replaces_operator(graph_pass, operator, input_shape, add_nodes):
    """Assert that `graph_pass` removes `operator` from the graph and preserves its output."""
    original = make_graph(input_shape, add_nodes)
    rewritten = graph_pass(original)
    assert operator not in [node.op_type for node in rewritten.graph.node]
    inputs = {"x": make_random_input(input_shape)}
    (expected,) = open_cpu_session(original.SerializeToString()).run(None, inputs)
    (actual,) = open_cpu_session(rewritten.SerializeToString()).run(None, inputs)
    np.testing.assert_allclose(actual, expected, atol=1e-5)
