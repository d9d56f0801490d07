"""Converts a graph between the native interface (uint8 NHWC, static batch) and those of other runtimes."""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from edge.core.errors import InputError
from edge.core.types import Size
from edge.graph.editor import GraphEditor, get_attributes
from edge.graph.layers import map_consumers
from edge.model.interface import MAX_PIXEL_VALUE, Interface, Layout
from edge.model.spec import INPUT_NAME

_BATCH_AXIS_NAME = "batch"
_NHWC_TO_NCHW = [0, 3, 1, 2]
_LSTM_STATE_INDICES = (5, 6)


def read_interface(model: onnx.ModelProto) -> Interface:
    tensor = model.graph.input[0].type.tensor_type
    layout = Layout.NHWC if tensor.elem_type == TensorProto.UINT8 else Layout.NCHW
    return Interface(layout, has_dynamic_batch=tensor.shape.dim[0].dim_value < 1)


def apply_interface(model: onnx.ModelProto, interface: Interface) -> onnx.ModelProto:
    """Convert the native `model`. For a dynamic batch, its nodes must not depend on the batch size."""
    if interface.layout is Layout.NCHW:
        model = _convert_input_to_nchw(model)
    return _replace_batch_axis(model, None) if interface.has_dynamic_batch else model


def restore_native_interface(model: onnx.ModelProto, batch_size: int) -> onnx.ModelProto:
    """Invert `apply_interface`. `batch_size` applies only to a dynamic batch."""
    interface = read_interface(model)
    if interface.layout is Layout.NCHW:
        model = _convert_input_to_nhwc(model)
    return _replace_batch_axis(model, batch_size) if interface.has_dynamic_batch else model


def remove_batch_constants(model: onnx.ModelProto, other_model: onnx.ModelProto) -> onnx.ModelProto:
    """Return `model` with nodes that accept any batch size. `other_model` is the same network at another batch size.

    The result has no shape arithmetic: a Reshape infers the dimension that differs, and an LSTM's state defaults to 0.
    """
    editor = GraphEditor(model)
    other_constants = {tensor.name: tensor for tensor in other_model.graph.initializer}
    for node, other_node in zip(model.graph.node, other_model.graph.node, strict=True):
        inputs = list(node.input)
        for index, name in enumerate(node.input):
            if not editor.is_constant(name):
                continue
            value = editor.get_constant(name)
            other_value = numpy_helper.to_array(other_constants[other_node.input[index]])
            if np.array_equal(value, other_value):
                continue
            if node.op_type == "Reshape" and np.count_nonzero(value != other_value) == 1:
                inputs[index] = editor.add_constant(np.where(value == other_value, value, -1))
            elif node.op_type == "LSTM" and index in _LSTM_STATE_INDICES and not value.any():
                inputs[index] = ""
            else:
                raise InputError(f"The network's {node.op_type} node needs a static batch size. Pass --batch N.")
        editor.copy(node, inputs)
    return editor.finish()


def _convert_input_to_nchw(model: onnx.ModelProto) -> onnx.ModelProto:
    cast, transpose = _match_input_nodes(model, "Cast", "Transpose")
    editor = GraphEditor(model)
    for _ in editor.copy_all_except(lambda node: node == transpose):
        bgr_planes = editor.add("Gather", INPUT_NAME, editor.add_int64_constant(2, 1, 0), axis=1)
        pixels = editor.add("Mul", bgr_planes, editor.add_constant(MAX_PIXEL_VALUE, np.float32))
        editor.add("Cast", pixels, to=get_attributes(cast)["to"], output=transpose.output[0])
    return _replace_input_layout(editor.finish(), Layout.NCHW)


def _convert_input_to_nhwc(model: onnx.ModelProto) -> onnx.ModelProto:
    *_, cast = _match_input_nodes(model, "Gather", "Mul", "Cast")
    editor = GraphEditor(model)
    for _ in editor.copy_all_except(lambda node: node == cast):
        pixels = editor.add("Cast", INPUT_NAME, to=get_attributes(cast)["to"])
        editor.add("Transpose", pixels, perm=_NHWC_TO_NCHW, output=cast.output[0])
    return _replace_input_layout(editor.finish(), Layout.NHWC)


def _match_input_nodes(model: onnx.ModelProto, *operators: str) -> list[onnx.NodeProto]:
    """Return the unbranched chain of nodes that reads the input, which must consist of `operators`."""
    consumers = map_consumers(model)
    nodes = []
    name = INPUT_NAME
    for operator in operators:
        if [node.op_type for node in consumers[name]] != [operator]:
            raise InputError("Another tool has changed the input nodes of the ONNX file. Export it again.")
        nodes += consumers[name]
        name = nodes[-1].output[0]
    return nodes


def _replace_input_layout(model: onnx.ModelProto, layout: Layout) -> onnx.ModelProto:
    """Modify `model` in place. Its output has the same batch axis and size in each layout."""
    batch_axis, _, height, width = model.graph.output[0].type.tensor_type.shape.dim
    frame_shape = layout.get_frame_shape(Size(width.dim_value, height.dim_value))
    dtype = TensorProto.UINT8 if layout is Layout.NHWC else TensorProto.FLOAT
    shape = (batch_axis.dim_value or _BATCH_AXIS_NAME, *frame_shape)
    model.graph.input[0].CopyFrom(helper.make_tensor_value_info(INPUT_NAME, dtype, shape))
    return model


def _replace_batch_axis(model: onnx.ModelProto, batch_size: int | None) -> onnx.ModelProto:
    """Return a copy of `model`. A `batch_size` of None is dynamic."""
    editor = GraphEditor(model)
    editor.copy_all()
    model = editor.finish()  # without the shapes of the inner tensors
    for value in (*model.graph.input, *model.graph.output):
        batch_axis = value.type.tensor_type.shape.dim[0]
        if batch_size is None:
            batch_axis.dim_param = _BATCH_AXIS_NAME
        else:
            batch_axis.dim_value = batch_size
    return model
