"""Builds a graph node by node, for the passes that rewrite a model."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import onnx
from numpy.typing import ArrayLike, DTypeLike
from onnx import helper, numpy_helper

from edge.core.types import Floats
from edge.model.spec import OPSET

Attribute = int | float | str | Sequence[int] | Sequence[float]
IR_VERSION = 9  # the oldest that supports OPSET


def create_empty_model() -> onnx.ModelProto:
    graph = helper.make_graph([], "edge-saliency", [], [])
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", OPSET)], ir_version=IR_VERSION)


def get_attributes(node: onnx.NodeProto) -> dict[str, Any]:
    return {attribute.name: helper.get_attribute_value(attribute) for attribute in node.attribute}


def set_attribute(node: onnx.NodeProto, name: str, value: Attribute) -> None:
    other_attributes = [attribute for attribute in node.attribute if attribute.name != name]
    del node.attribute[:]
    node.attribute.extend([*other_attributes, helper.make_attribute(name, value)])


class GraphEditor:
    """Starts with the inputs, outputs, constants and metadata of `model`, and none of its nodes."""

    def __init__(self, model: onnx.ModelProto) -> None:
        self._model = model
        self._nodes: list[onnx.NodeProto] = []
        self._constants = {tensor.name: tensor for tensor in model.graph.initializer}
        self._used_names = {name for node in model.graph.node for name in (node.name, *node.output)}
        self._used_names.update(self._constants)

    def is_constant(self, name: str) -> bool:
        return name in self._constants

    def get_constant(self, name: str) -> Floats:
        return numpy_helper.to_array(self._constants[name])

    def add_constant(self, value: ArrayLike, dtype: DTypeLike | None = None) -> str:
        name = self._generate_name("constant")
        self._constants[name] = numpy_helper.from_array(np.asarray(value, dtype), name)
        return name

    def add_int64_constant(self, *values: int) -> str:
        return self.add_constant(values, np.int64)

    def add(self, operator: str, *inputs: str, output: str = "", **attributes: Attribute) -> str:
        """Add a node, and return the name of its output."""
        name = self._generate_name(operator)
        node = helper.make_node(operator, inputs, [output or name], name)
        node.attribute.extend(helper.make_attribute(key, value) for key, value in attributes.items())
        self._nodes.append(node)
        return output or name

    def split(self, tensor: str, part_count: int, axis: int) -> list[str]:
        outputs = [self._generate_name("part") for _ in range(part_count)]
        name = self._generate_name("Split")
        self._nodes.append(helper.make_node("Split", [tensor], outputs, name, axis=axis, num_outputs=part_count))
        return outputs

    def add_qdq(self, tensor: str, scale: str, zero_point: str, output: str = "") -> str:
        """Add a QuantizeLinear and DequantizeLinear pair, and return the name of its output."""
        integers = self.add("QuantizeLinear", tensor, scale, zero_point)
        return self.add("DequantizeLinear", integers, scale, zero_point, output=output)

    def copy(self, node: onnx.NodeProto, inputs: Sequence[str] | None = None) -> onnx.NodeProto:
        copied = onnx.NodeProto()
        copied.CopyFrom(node)
        if inputs is not None:
            copied.input[:] = inputs
        self._nodes.append(copied)
        return copied

    def copy_all(self) -> None:
        for node in self._model.graph.node:
            self.copy(node)

    def copy_all_except(self, predicate: Callable[[onnx.NodeProto], bool]) -> Iterator[onnx.NodeProto]:
        """Copy the nodes in order, but yield each that satisfies `predicate`, for the caller to add its replacement."""
        for node in self._model.graph.node:
            if predicate(node):
                yield node
            else:
                self.copy(node)

    def finish(self, outputs: Sequence[onnx.ValueInfoProto] | None = None) -> onnx.ModelProto:
        """Return the new model, without the nodes and constants that its outputs do not need."""
        original = self._model
        outputs = outputs or list(original.graph.output)
        live_names = {value.name for value in outputs}
        nodes = []
        for node in reversed(self._nodes):
            if live_names.intersection(node.output):
                live_names.update(filter(None, node.input))
                nodes.append(node)
        constants = [tensor for name, tensor in self._constants.items() if name in live_names]
        graph = helper.make_graph(nodes[::-1], original.graph.name, original.graph.input, outputs, constants)
        model = helper.make_model(graph, opset_imports=original.opset_import, ir_version=original.ir_version)
        model.metadata_props.extend(original.metadata_props)
        return model

    def _generate_name(self, prefix: str) -> str:
        index = len(self._used_names)
        while f"{prefix}_{index}" in self._used_names:
            index += 1
        self._used_names.add(name := f"{prefix}_{index}")
        return name
