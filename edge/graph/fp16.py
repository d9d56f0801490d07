"""Converts an FP32 graph to FP16."""

import functools

import numpy as np
import onnx
from onnx import TensorProto

from edge.graph.editor import GraphEditor, set_attribute
from edge.graph.layers import infer_tensor_types
from edge.model.spec import OUTPUT_NAME

FP16_MAX = float(np.finfo(np.float16).max)


def convert_to_fp16(model: onnx.ModelProto, fp32_nodes: set[str]) -> onnx.ModelProto:
    """Convert every node except `fp32_nodes`. The model's input and output keep their types."""
    editor = GraphEditor(model)
    types = infer_tensor_types(model)
    float_dtypes = {name: TensorProto.FLOAT for name in types if types[name].dtype == TensorProto.FLOAT}

    @functools.cache
    def cast_tensor(name: str, dtype: int) -> str:
        if float_dtypes.get(name, dtype) == dtype:
            return name
        if editor.is_constant(name):
            return editor.add_constant(editor.get_constant(name), np.float16)
        return editor.add("Cast", name, to=dtype)

    for node in model.graph.node:
        dtype = TensorProto.FLOAT if node.name in fp32_nodes else TensorProto.FLOAT16
        cast_count = 1 if node.op_type == "Resize" else len(node.input)  # Resize's scales are always FP32
        cast_inputs = [cast_tensor(name, dtype) for name in node.input[:cast_count]]
        copied = editor.copy(node, [*cast_inputs, *node.input[cast_count:]])
        float_dtypes.update({name: dtype for name in node.output if name in float_dtypes})
        if node.op_type == "Cast" and node.output[0] in float_dtypes:
            set_attribute(copied, "to", dtype)
        if node.output[0] == OUTPUT_NAME and dtype == TensorProto.FLOAT16:
            copied.output[0] = f"{OUTPUT_NAME}_half"
            editor.add("Cast", copied.output[0], to=TensorProto.FLOAT, output=OUTPUT_NAME)
    return editor.finish()
