"""Passes that convert parts of an INT8 graph to other data types."""

import numpy as np
import onnx

from edge.graph.editor import GraphEditor
from edge.graph.layers import map_producers

_UINT8_OFFSET = 128
_SCALE_INDEX = 1  # in the inputs of DequantizeLinear
_ZERO_POINT_INDEX = 2


def remove_quantization(model: onnx.ModelProto) -> onnx.ModelProto:
    """Return the same layers in floating point. Their weights keep the rounding error."""
    editor = GraphEditor(model)
    producers = map_producers(model)
    for node in editor.copy_all_except(lambda node: node.op_type == "DequantizeLinear"):
        is_activation = _is_activation_dq(editor, node)
        source = producers[node.input[0]].input[0] if is_activation else _add_float_weights(editor, node)
        editor.add("Identity", source, output=node.output[0])
    return editor.finish()


def dequantize_wide_weights(model: onnx.ModelProto, levels: int) -> onnx.ModelProto:
    """Convert to floating point the weights of each layer that has an integer weight outside ±`levels`."""
    editor = GraphEditor(model)

    def has_wide_weights(node: onnx.NodeProto) -> bool:
        if node.op_type != "DequantizeLinear" or not editor.is_constant(node.input[0]):
            return False
        weights = editor.get_constant(node.input[0])
        return weights.dtype == np.int8 and np.abs(weights).max() > levels

    for node in editor.copy_all_except(has_wide_weights):
        editor.add("Identity", _add_float_weights(editor, node), output=node.output[0])
    return editor.finish()


def convert_activations_to_uint8(model: onnx.ModelProto) -> onnx.ModelProto:
    """Offset each INT8 activation and its zero point to UINT8, which preserves the dequantized values."""
    editor = GraphEditor(model)
    producers = map_producers(model)
    for node in editor.copy_all_except(lambda node: _has_parameter_dtype(editor, node, _ZERO_POINT_INDEX, np.int8)):
        zero_point = editor.add_constant(editor.get_constant(node.input[2]).astype(int) + _UINT8_OFFSET, np.uint8)
        editor.add_qdq(producers[node.input[0]].input[0], node.input[1], zero_point, output=node.output[0])
    return editor.finish()


def convert_qdq_to_fp32(model: onnx.ModelProto) -> onnx.ModelProto:
    """Compute the Q/DQ pair of each FP16 activation in FP32."""
    editor = GraphEditor(model)
    producers = map_producers(model)
    for node in editor.copy_all_except(lambda node: _has_parameter_dtype(editor, node, _SCALE_INDEX, np.float16)):
        scale = editor.add_constant(editor.get_constant(node.input[1]), np.float32)
        source = editor.add("Cast", producers[node.input[0]].input[0], to=onnx.TensorProto.FLOAT)
        dequantized = editor.add_qdq(source, scale, zero_point=node.input[2])
        editor.add("Cast", dequantized, to=onnx.TensorProto.FLOAT16, output=node.output[0])
    return editor.finish()


def _is_activation_dq(editor: GraphEditor, node: onnx.NodeProto) -> bool:
    return node.op_type == "DequantizeLinear" and not editor.is_constant(node.input[0])


def _has_parameter_dtype(editor: GraphEditor, node: onnx.NodeProto, index: int, dtype: type) -> bool:
    """Return whether `node` dequantizes an activation, and its input at `index` is a constant of type `dtype`."""
    is_constant = _is_activation_dq(editor, node) and editor.is_constant(node.input[index])
    return is_constant and editor.get_constant(node.input[index]).dtype == dtype


def _add_float_weights(editor: GraphEditor, node: onnx.NodeProto) -> str:
    """Add a constant that equals the output of `node`, a DequantizeLinear of constant weights."""
    integers = editor.get_constant(node.input[0])
    scale = editor.get_constant(node.input[1])
    return editor.add_constant(integers * scale.reshape(-1, *[1] * (integers.ndim - 1)), scale.dtype)
