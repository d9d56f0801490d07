"""Generated ONNX models."""

from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from edge.core.types import Size
from edge.model.spec import METADATA_KEY, OPSET, ModelSpec


def make_brightness_graph(batch=1, gain=1.0, size=80, weights_hash="tiny"):
    """Segments bright pixels with four convolutions and a residual. `gain` scales inner activations, not the masks."""
    random = np.random.default_rng(0)
    weights = {
        "scale": np.array(1 / 255),
        "first": random.uniform(0.5, 1.5, (16, 3, 1, 1)) / 3,
        "wide": random.uniform(0.5, 1.5, (32, 16, 3, 3)) / 144 * gain,
        "narrow": random.uniform(0.5, 1.5, (16, 32, 1, 1)) / 32 / gain,
        "last": np.full((1, 16, 1, 1), 10 / 16),
        "bias": np.array([-10.0]),
    }
    nodes = [
        ("Cast", ["frames"], "floats", {"to": TensorProto.FLOAT}),
        ("Transpose", ["floats"], "planes", {"perm": [0, 3, 1, 2]}),
        ("Mul", ["planes", "scale"], "image", {}),
        ("Conv", ["image", "first"], "a", {}),
        ("Conv", ["a", "wide"], "b", {"pads": [1] * 4}),
        ("Relu", ["b"], "c", {}),
        ("Conv", ["c", "narrow"], "d", {}),
        ("Add", ["d", "a"], "e", {}),
        ("Conv", ["e", "last", "bias"], "logits", {}),
        ("Sigmoid", ["logits"], "masks", {}),
    ]
    graph = helper.make_graph(
        [helper.make_node(op, inputs, [out], f"to_{out}", **attributes) for op, inputs, out, attributes in nodes],
        "tiny",
        [helper.make_tensor_value_info("frames", TensorProto.UINT8, (batch, size, size, 3))],
        [helper.make_tensor_value_info("masks", TensorProto.FLOAT, (batch, 1, size, size))],
        [numpy_helper.from_array(value.astype(np.float32), name) for name, value in weights.items()],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", OPSET)], ir_version=9)
    spec = ModelSpec("tiny", "none", Size(size, size), weights_hash=weights_hash)
    helper.set_model_props(model, {METADATA_KEY: spec.to_json()})
    return model


def save_model(model, path):
    onnx.save(model, path)
    return Path(path).absolute()


def corrupt_weights(path):
    """Halve the largest initializer of an ONNX file."""
    model = onnx.load(path)
    largest = max(model.graph.initializer, key=lambda tensor: len(tensor.raw_data))
    largest.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(largest) / 2, largest.name))
    onnx.save(model, path)


def make_channel_mean_graph():
    """A third-party model: float NCHW input, no metadata, and the mean of the channels as its output."""
    model_input = helper.make_tensor_value_info("input.1", TensorProto.FLOAT, (1, 3, 64, 64))
    model_output = helper.make_tensor_value_info("out", TensorProto.FLOAT, (1, 1, 64, 64))
    node = helper.make_node("ReduceMean", ["input.1"], ["out"], axes=[1])
    graph = helper.make_graph([node], "channel_mean", [model_input], [model_output])
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8)
