"""Unrolls LSTM operators into matrix products."""

import numpy as np
import onnx

from edge.graph.editor import GraphEditor, get_attributes
from edge.graph.layers import infer_tensor_types, map_consumers

_GATE_COUNT = 4
_SUPPORTED_ATTRIBUTES = {"direction": b"bidirectional", "layout": 0, "input_forget": 0}


def unroll_lstms(model: onnx.ModelProto) -> onnx.ModelProto:
    """Unroll each bidirectional LSTM that has constant weights and default activations, keeping its data type."""
    if not any(node.op_type == "LSTM" for node in model.graph.node):
        return model
    types = infer_tensor_types(model)
    consumed_names = map_consumers(model).keys() - {""}
    editor = GraphEditor(model)
    for node in editor.copy_all_except(
        lambda node: node.op_type == "LSTM" and _can_unroll(node, editor, consumed_names)
    ):
        _unroll_node(node, editor, step_count=types[node.input[0]].shape[0])
    return editor.finish()


def _can_unroll(node: onnx.NodeProto, editor: GraphEditor, consumed_names: set[str]) -> bool:
    attributes = {"layout": 0, "input_forget": 0, **get_attributes(node)}
    del attributes["hidden_size"]
    _, weights, recurrent_weights, bias, lengths, hidden, cell, peepholes = [*node.input, *[""] * 8][:8]
    initial_states = [name for name in (hidden, cell) if name]
    return (
        attributes == _SUPPORTED_ATTRIBUTES
        and not (lengths or peepholes)
        and all(map(editor.is_constant, (weights, recurrent_weights, bias, *initial_states)))
        and not any(editor.get_constant(name).any() for name in initial_states)
        and consumed_names.isdisjoint(node.output[1:])
    )


def _unroll_node(node: onnx.NodeProto, editor: GraphEditor, step_count: int) -> None:
    """Add one MatMul for the inputs of all steps, then one per step for the recurrence of both directions."""
    add = editor.add
    weights, recurrent_weights, biases = map(editor.get_constant, node.input[1:4])
    bias = np.expand_dims(sum(np.split(biases, 2, axis=1)), (0, 2))

    def add_reversal(sequence: str) -> str:
        return add("Gather", sequence, editor.add_int64_constant(*reversed(range(step_count))), axis=0)

    sequence = add("Unsqueeze", node.input[0], editor.add_int64_constant(1))
    both_directions = add("Concat", sequence, add_reversal(sequence), axis=1)  # [steps, 2, batch, features]
    products = add("MatMul", both_directions, editor.add_constant(weights.transpose(0, 2, 1)[None]))
    step_inputs = editor.split(add("Add", products, editor.add_constant(bias)), step_count, axis=0)
    recurrence = editor.add_constant(recurrent_weights.transpose(0, 2, 1)[None])
    outputs: list[str] = []
    cell = ""
    for step_input in step_inputs:
        gates = add("Add", step_input, add("MatMul", outputs[-1], recurrence)) if outputs else step_input
        input_gate, output_gate, forget_gate, candidate = editor.split(gates, _GATE_COUNT, axis=3)
        update = add("Mul", add("Sigmoid", input_gate), add("Tanh", candidate))
        cell = add("Add", add("Mul", add("Sigmoid", forget_gate), cell), update) if cell else update
        outputs.append(add("Mul", add("Sigmoid", output_gate), add("Tanh", cell)))
    forward, backward = editor.split(add("Concat", *outputs, axis=0), 2, axis=1)
    add("Concat", forward, add_reversal(backward), axis=1, output=node.output[0])
