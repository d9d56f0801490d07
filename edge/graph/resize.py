"""Replaces single-channel bilinear upsampling with two MatMul nodes, which CPU runtimes compute many times faster."""

import numpy as np
import onnx

from edge.core.types import Floats
from edge.graph.editor import GraphEditor, get_attributes
from edge.graph.layers import TensorType, infer_tensor_types

_HALF_PIXEL_MODES = (b"half_pixel", b"pytorch_half_pixel")


def replace_resize_with_matmul(model: onnx.ModelProto) -> onnx.ModelProto:
    types = infer_tensor_types(model)
    editor = GraphEditor(model)
    for node in editor.copy_all_except(lambda node: node.op_type == "Resize" and _is_replaceable(node, types)):
        *_, height, width = types[node.input[0]].shape
        *_, new_height, new_width = types[node.output[0]].shape
        widened = editor.add("MatMul", node.input[0], editor.add_constant(_compute_weights(width, new_width)))
        row_weights = editor.add_constant(_compute_weights(height, new_height).T)
        editor.add("MatMul", row_weights, widened, output=node.output[0])
    return editor.finish()


def _is_replaceable(node: onnx.NodeProto, types: dict[str, TensorType]) -> bool:
    """Accept only integer factors, for which the `scales` and `sizes` inputs of Resize are equivalent."""
    attributes = get_attributes(node)
    input_type = types[node.input[0]]
    output_type = types[node.output[0]]
    return (
        attributes.get("mode") == b"linear"
        and attributes.get("coordinate_transformation_mode", b"half_pixel") in _HALF_PIXEL_MODES
        and input_type.dtype == onnx.TensorProto.FLOAT
        and len(input_type.shape) == 4
        and input_type.shape[:2] == output_type.shape[:2]
        and input_type.shape[1] == 1
        and all(old and new % old == 0 for old, new in zip(input_type.shape, output_type.shape, strict=True))
    )


def _compute_weights(length: int, new_length: int) -> Floats:
    """Return the linear interpolation matrix, of shape [length, new_length]."""
    centers = np.clip((np.arange(new_length) + 0.5) * length / new_length - 0.5, 0, length - 1)
    return np.maximum(1 - np.abs(centers - np.arange(length)[:, None]), 0).astype(np.float32)
