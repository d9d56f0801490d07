"""Equivalent rewrites of a GPU's INT8 graph, so that other runtimes compute it correctly with their default options.

- ONNX Runtime quantizes the bias of an INT8 convolution in the scales' type, where FP16 overflows. It leaves a
  separate Add alone.
- OpenVINO drops a zero point when it moves a signed QuantizeLinear before a Concat, and ONNX Runtime can fuse the two
  into an operator that rejects FP16. A Max with the lowest FP16 value separates them.
"""

import numpy as np
import onnx

from edge.graph.editor import GraphEditor
from edge.graph.fp16 import FP16_MAX
from edge.graph.layers import map_producers

# These suffixes of tensor names identify the added nodes in users' files.
_UNBIASED_SUFFIX = "/without_bias"
_BARRIER_SUFFIX = "/fusion_barrier"


def add_runtime_workarounds(model: onnx.ModelProto) -> onnx.ModelProto:
    """Rewrite the INT8 layers that have FP16 scales."""
    editor = GraphEditor(model)
    producers = map_producers(model)

    def is_read_from(node: onnx.NodeProto, operator: str) -> bool:
        return node.input[0] in producers and producers[node.input[0]].op_type == operator

    def has_fp16_constant(node: onnx.NodeProto, index: int) -> bool:
        name = node.input[index] if index < len(node.input) else ""
        return editor.is_constant(name) and editor.get_constant(name).dtype == np.float16

    for node in model.graph.node:
        if node.op_type == "Conv" and is_read_from(node, "DequantizeLinear") and has_fp16_constant(node, 2):
            convolution = editor.copy(node, node.input[:2])
            convolution.output[0] += _UNBIASED_SUFFIX
            bias = editor.add_constant(editor.get_constant(node.input[2]).reshape(1, -1, 1, 1))
            editor.add("Add", convolution.output[0], bias, output=node.output[0])
        elif node.op_type == "QuantizeLinear" and is_read_from(node, "Concat") and has_fp16_constant(node, 1):
            lowest = editor.add_constant(-FP16_MAX, np.float16)
            barrier = editor.add("Max", node.input[0], lowest, output=node.output[0] + _BARRIER_SUFFIX)
            editor.copy(node, [barrier, *node.input[1:]])
        else:
            editor.copy(node)
    return editor.finish()


def remove_runtime_workarounds(model: onnx.ModelProto) -> onnx.ModelProto:
    """Invert `add_runtime_workarounds`, to restore the patterns that TensorRT is documented to fuse."""
    editor = GraphEditor(model)
    producers = map_producers(model)
    for node in model.graph.node:
        source = node.input[0] if node.input else ""
        if source.endswith(_UNBIASED_SUFFIX):
            bias = editor.add_constant(editor.get_constant(node.input[1]).ravel())
            editor.copy(producers[source], [*producers[source].input, bias]).output[0] = node.output[0]
        elif source.endswith(_BARRIER_SUFFIX):
            editor.copy(node, [producers[source].input[0], *node.input[1:]])
        else:
            editor.copy(node)
    return editor.finish()
