"""Graph analysis: tensor types, producers and consumers, and each convolution's shape, cost and precision."""

import enum
import math
from collections import Counter, defaultdict
from dataclasses import dataclass

import onnx
from onnx import TensorProto, helper

from edge.model.precision import Precision, PrecisionCounts

_MAX_SHAPE_CONSTANT_LENGTH = 4096  # shape inference reads the values of shapes, axes and split lengths


class Activation(enum.Enum):
    """Identified by the operator types that consume a convolution's output."""

    OTHER = ()
    RELU = ("Relu",)
    RELU6 = ("Clip",)  # or a clip to any other bounds
    SILU = ("Sigmoid", "Mul")

    @classmethod
    def _missing_(cls, value: object) -> "Activation":
        return cls.OTHER

    @property
    def is_fusable(self) -> bool:
        """Whether runtimes fuse it into an integer convolution, whose output is then the activation's."""
        return self in (Activation.RELU, Activation.RELU6)


@dataclass(frozen=True)
class TensorType:
    dtype: int
    shape: tuple[int, ...]


@dataclass(frozen=True)
class ConvLayer:
    name: str
    input: str
    output: str  # the activation's output, if the activation is fusable
    kernel_shape: tuple[int, ...]
    input_channel_count: int
    output_pixel_count: int  # per frame
    precision: Precision
    activation: Activation
    is_static_2d: bool = True  # it is two-dimensional, and its kernel and bias are constants

    @property
    def multiply_adds(self) -> int:
        return math.prod(self.kernel_shape) * self.output_pixel_count

    @property
    def is_depthwise(self) -> bool:
        return self.kernel_shape[1] == 1 < self.input_channel_count == self.kernel_shape[0]

    @property
    def is_quantizable(self) -> bool:
        """Narrow layers and the 1x1 feature maps of squeeze-and-excite gain nothing from integer kernels."""
        channel_count = min(self.input_channel_count, self.kernel_shape[0])
        return self.is_static_2d and channel_count >= 16 and self.output_pixel_count > 1


def infer_tensor_types(model: onnx.ModelProto) -> dict[str, TensorType]:
    graph = onnx.shape_inference.infer_shapes(_remove_weights(model), check_type=True, strict_mode=True).graph
    types = {tensor.name: TensorType(tensor.data_type, tuple(tensor.dims)) for tensor in graph.initializer}
    for value in (*graph.input, *graph.value_info, *graph.output):
        tensor = value.type.tensor_type
        types[value.name] = TensorType(tensor.elem_type, tuple(dim.dim_value for dim in tensor.shape.dim))
    return types


def _remove_weights(model: onnx.ModelProto) -> onnx.ModelProto:
    """Return `model` with inputs in place of its large constants, which shape inference would copy four times."""
    graph = model.graph
    inputs = {value.name: value for value in graph.input}
    constants = []
    for tensor in graph.initializer:
        if math.prod(tensor.dims) <= _MAX_SHAPE_CONSTANT_LENGTH:
            constants.append(tensor)
        else:
            inputs[tensor.name] = helper.make_tensor_value_info(tensor.name, tensor.data_type, tensor.dims)
    new_graph = helper.make_graph(
        graph.node, graph.name, list(inputs.values()), graph.output, constants, value_info=graph.value_info
    )
    return helper.make_model(
        new_graph, opset_imports=model.opset_import, ir_version=model.ir_version, functions=model.functions
    )


def map_producers(model: onnx.ModelProto) -> dict[str, onnx.NodeProto]:
    return {output: node for node in model.graph.node for output in node.output}


def map_consumers(model: onnx.ModelProto) -> dict[str, list[onnx.NodeProto]]:
    consumers = defaultdict(list)
    for node in model.graph.node:
        for name in node.input:
            consumers[name].append(node)
    return consumers


def list_convolutions(model: onnx.ModelProto) -> list[ConvLayer]:
    types = infer_tensor_types(model)
    producers = map_producers(model)
    consumers = map_consumers(model)
    constants = {tensor.name for tensor in model.graph.initializer}

    def get_precision(node: onnx.NodeProto) -> Precision:
        if all(name in producers and producers[name].op_type == "DequantizeLinear" for name in node.input[:2]):
            return Precision.INT8
        return Precision.FP16 if types[node.input[0]].dtype == TensorProto.FLOAT16 else Precision.FP32

    def describe_layer(node: onnx.NodeProto) -> ConvLayer:
        next_nodes = consumers[node.output[0]]
        activation = Activation(tuple(next_node.op_type for next_node in next_nodes))
        return ConvLayer(
            name=node.name,
            input=node.input[0],
            output=next_nodes[0].output[0] if activation.is_fusable else node.output[0],
            kernel_shape=types[node.input[1]].shape,
            input_channel_count=types[node.input[0]].shape[1],
            output_pixel_count=math.prod(types[node.output[0]].shape[2:]),
            precision=get_precision(node),
            activation=activation,
            is_static_2d=len(types[node.input[1]].shape) == 4 and constants.issuperset(filter(None, node.input[1:])),
        )

    return [describe_layer(node) for node in model.graph.node if node.op_type == "Conv"]


def count_layer_precisions(model: onnx.ModelProto) -> PrecisionCounts:
    layers = list_convolutions(model)
    counts = Counter(layer.precision for layer in layers)
    total_cost = sum(layer.multiply_adds for layer in layers)
    int8_cost = sum(layer.multiply_adds for layer in layers if layer.precision is Precision.INT8)
    int8_fraction = int8_cost / total_cost if total_cost else 0.0
    layer_counts = (counts[Precision.FP32], counts[Precision.FP16], counts[Precision.INT8])
    return PrecisionCounts(*layer_counts, total_cost, int8_fraction)
