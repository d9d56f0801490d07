"""Converts an external graph to the form that `edge.graph` expects: opset `OPSET`, FP32 and static shapes."""

import math

import numpy as np
import onnx
import onnx.inliner
import onnx.version_converter
import onnxscript.optimizer
from onnx import TensorProto, helper, numpy_helper

from convert.importing.operators import STANDARD_DOMAINS
from edge.core.errors import InputError
from edge.graph.assemble import FOLDING_SIZE_LIMIT, fold_constants
from edge.graph.editor import IR_VERSION, get_attributes, set_attribute
from edge.graph.layers import infer_tensor_types
from edge.model.spec import OPSET

_NON_FP32_FLOAT_TYPES = (TensorProto.FLOAT16, TensorProto.BFLOAT16, TensorProto.DOUBLE)
_MAX_FOLDING_PASSES = 20
_MAX_EPSILON = 1e-7


def has_non_fp32_weights(model: onnx.ModelProto) -> bool:
    return any(tensor.data_type in _NON_FP32_FLOAT_TYPES for tensor in _list_constants(model))


def simplify_model(model: onnx.ModelProto) -> onnx.ModelProto:
    """The result has an FP32 input, regardless of the original input type."""
    model = _convert_opset(onnx.inliner.inline_local_functions(model))
    _convert_to_fp32(model)
    for _ in range(_MAX_FOLDING_PASSES):  # a shape is often inferable only after the previous one is folded
        node_count = len(model.graph.node)
        model = _optimize_graph(onnx.shape_inference.infer_shapes(model, data_prop=True))
        if len(model.graph.node) == node_count:
            break
    empty_names = {tensor.name for tensor in model.graph.initializer if 0 in tensor.dims}
    for node in model.graph.node:
        if node.op_type == "Resize":  # older opsets used an empty tensor for an omitted input
            node.input[:] = ["" if name in empty_names else name for name in node.input]
    return model


def _optimize_graph(model: onnx.ModelProto) -> onnx.ModelProto:
    """The optimizer rewrites x + 1e-9 to x, which gives 0 / 0 on a constant image, so epsilons are hidden from it."""
    onnxscript.optimizer.fold_constants(
        model, input_size_limit=FOLDING_SIZE_LIMIT, output_size_limit=FOLDING_SIZE_LIMIT
    )
    graph = model.graph
    for node in [node for node in graph.node if node.op_type == "Constant"]:
        (value,) = get_attributes(node).values()
        if isinstance(value, TensorProto | float):
            array = numpy_helper.to_array(value) if isinstance(value, TensorProto) else np.array(value, np.float32)
            graph.initializer.append(numpy_helper.from_array(array, node.output[0]))
            graph.node.remove(node)
    epsilons = [tensor for tensor in graph.initializer if _is_epsilon(tensor)]
    for tensor in epsilons:
        graph.initializer.remove(tensor)
        graph.input.append(helper.make_tensor_value_info(tensor.name, tensor.data_type, tensor.dims))
    model = fold_constants(model)
    del model.graph.input[1:]
    model.graph.initializer.extend(epsilons)
    return model


def _is_epsilon(tensor: TensorProto) -> bool:
    is_float_scalar = tensor.data_type == TensorProto.FLOAT and math.prod(tensor.dims) == 1
    return is_float_scalar and 0 < abs(numpy_helper.to_array(tensor).item()) < _MAX_EPSILON


def require_static_graph(model: onnx.ModelProto) -> None:
    types = infer_tensor_types(model)
    for node in model.graph.node:
        has_subgraph = any(attribute.HasField("g") for attribute in node.attribute)
        shapes = [types[name].shape if name in types else (0,) for name in node.output if name]
        if has_subgraph or not all(map(all, shapes)):
            raise InputError(
                f"The model's {node.op_type} node has a data-dependent shape or control flow, and an engine needs a "
                "static graph. Export the model by tracing, without that node."
            )


def _convert_opset(model: onnx.ModelProto) -> onnx.ModelProto:
    opset = next((entry.version for entry in model.opset_import if entry.domain in STANDARD_DOMAINS), OPSET)
    if opset < OPSET:
        model = _convert_older_opset(model, opset)
    elif opset > OPSET:
        model = _convert_newer_opset(model)
    del model.opset_import[:]
    model.opset_import.append(helper.make_opsetid("", OPSET))
    model.ir_version = IR_VERSION
    return model


def _convert_older_opset(model: onnx.ModelProto, opset: int) -> onnx.ModelProto:
    try:
        model = onnx.version_converter.convert_version(model, OPSET)
    except (RuntimeError, onnx.version_converter.ConvertError) as error:
        raise InputError(f"The model's opset {opset} cannot be converted ({error}). Export it at {OPSET}.") from error
    for node in model.graph.node:
        if node.op_type == "Resize" and opset < 11:  # its behavior before these attributes existed
            set_attribute(node, "coordinate_transformation_mode", "asymmetric")
            set_attribute(node, "nearest_mode", "floor")
    return model


def _convert_newer_opset(model: onnx.ModelProto) -> onnx.ModelProto:
    """Later opsets mostly add types to operators. Their new operators are defined in terms of older ones."""
    operators = {node.op_type for node in model.graph.node}
    to_inline = [
        ("", name) for name in sorted(operators) if name == "GroupNormalization" or not _is_in_target_opset(name)
    ]
    if to_inline:
        inferred_model = onnx.shape_inference.infer_shapes(model)
        model = onnx.inliner.inline_selected_functions(inferred_model, to_inline, inline_schema_functions=True)
    for node in model.graph.node:
        if node.op_type == "GridSample":
            mode = get_attributes(node).get("mode", b"linear").decode()
            set_attribute(node, "mode", mode if mode == "nearest" else f"bi{mode}")
        if not _is_in_target_opset(node.op_type):
            raise InputError(f"The operator {node.op_type} is newer than opset {OPSET}. Export the model at {OPSET}.")
    return model


def _is_in_target_opset(operator: str) -> bool:
    return bool(onnx.defs.has(operator, OPSET))


def _convert_to_fp32(model: onnx.ModelProto) -> None:
    graph = model.graph
    for tensor in _list_constants(model):
        if tensor.data_type in _NON_FP32_FLOAT_TYPES:
            tensor.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(tensor).astype("float32"), tensor.name))
    for node in graph.node:
        if node.op_type == "Cast" and get_attributes(node)["to"] in _NON_FP32_FLOAT_TYPES:
            set_attribute(node, "to", TensorProto.FLOAT)
    del graph.value_info[:]
    graph.input[0].type.tensor_type.elem_type = TensorProto.FLOAT
    if graph.output[0].type.tensor_type.elem_type in _NON_FP32_FLOAT_TYPES:
        graph.output[0].type.tensor_type.elem_type = TensorProto.FLOAT


def _list_constants(model: onnx.ModelProto) -> list[TensorProto]:
    attributes = [attribute for node in model.graph.node for attribute in node.attribute]
    return [*model.graph.initializer, *(attribute.t for attribute in attributes if attribute.HasField("t"))]
