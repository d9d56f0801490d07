"""Combines a trace with a checkpoint's weights into an executable model, without PyTorch."""

from collections.abc import Mapping

import numpy as np
import onnx
import onnxscript.optimizer
from onnx import numpy_helper

from edge.core.types import Floats
from edge.graph.editor import GraphEditor, get_attributes
from edge.graph.layers import infer_tensor_types
from edge.graph.metadata import write_model_spec
from edge.model.spec import ModelSpec

FOLDING_SIZE_LIMIT = 1 << 31  # large enough to fold every constant


def assemble_model(
    trace: onnx.ModelProto, weights: Mapping[str, Floats], spec: ModelSpec, batch_size: int
) -> onnx.ModelProto:
    """Return the FP32 model with static shapes, and with BatchNorm and all constant expressions folded.

    The inputs of `trace` are the frames, then the weights under their checkpoint keys.
    """
    model = onnx.ModelProto()
    model.CopyFrom(trace)
    graph = model.graph
    for value in graph.input[1:]:
        graph.initializer.append(numpy_helper.from_array(weights[value.name].astype(np.float32), value.name))
    del graph.input[1:]
    shapes = (batch_size, *spec.input_size.shape, 3), (batch_size, 1, *spec.input_size.shape)
    for value, shape in zip((graph.input[0], graph.output[0]), shapes, strict=True):
        for dimension, length in zip(value.type.tensor_type.shape.dim, shape, strict=True):
            dimension.dim_value = length
    model = fold_constants(model)
    _restore_layer_names(model, trace)
    write_model_spec(model, spec)
    return replace_batch_norm(model)


def fold_constants(model: onnx.ModelProto) -> onnx.ModelProto:
    return onnxscript.optimizer.optimize(
        model, input_size_limit=FOLDING_SIZE_LIMIT, output_size_limit=FOLDING_SIZE_LIMIT
    )


def replace_batch_norm(model: onnx.ModelProto) -> onnx.ModelProto:
    """Replace each unfolded BatchNormalization with Mul and Add, which TensorRT 10.3 accepts in FP16."""
    editor = GraphEditor(model)
    types = infer_tensor_types(model)
    for node in editor.copy_all_except(lambda node: node.op_type == "BatchNormalization"):
        channel_shape = (1, -1, *[1] * (len(types[node.input[0]].shape) - 2))
        gamma, beta, mean, variance = (editor.get_constant(name).reshape(channel_shape) for name in node.input[1:])
        scale = gamma / np.sqrt(variance + get_attributes(node).get("epsilon", 1e-5))
        scaled = editor.add("Mul", node.input[0], editor.add_constant(scale, np.float32))
        editor.add("Add", scaled, editor.add_constant(beta - mean * scale, np.float32), output=node.output[0])
    return editor.finish()


def _restore_layer_names(model: onnx.ModelProto, trace: onnx.ModelProto) -> None:
    """Restore each convolution's name from `trace`, because calibration ranges are keyed by it.

    Folding replaces a convolution, but keeps the name of its output, or of its BatchNorm's.
    """
    names = {node.output[0]: node.name for node in trace.graph.node if node.op_type == "Conv"}
    for node in trace.graph.node:
        if node.op_type == "BatchNormalization" and node.input[0] in names:
            names[node.output[0]] = names[node.input[0]]
    for index, node in enumerate(model.graph.node):
        node.name = names[node.output[0]] if node.op_type == "Conv" else f"{node.op_type}_{index}"
    for item in (*model.graph.node, *model.graph.value_info, *model.graph.initializer):
        del item.metadata_props[:]
