"""Reads a model's files into an ONNX graph."""

from dataclasses import replace
from pathlib import Path

import onnx
import safetensors.numpy
from google.protobuf.message import DecodeError

from edge.core.errors import InputError
from edge.graph import metadata
from edge.graph.interface import remove_batch_constants, restore_native_interface
from edge.model.expected_masks import ExpectedMasks
from edge.model.files import ModelFiles, read_checkpoint_spec


def load_graph(files: ModelFiles, batch_size: int = 1) -> onnx.ModelProto:
    """Return the graph with the native interface. An ONNX file with a static batch size keeps that size."""
    model = read_onnx(files.graph)
    if files.weights is None:
        files.require_input_size(metadata.read_model_spec(model, files.graph).input_size)
        return restore_native_interface(model, batch_size)
    from edge.graph.assemble import assemble_model  # onnxscript's optimizer is slow to import

    spec = read_checkpoint_spec(files.weights)
    spec = replace(spec, input_size=files.input_size or spec.input_size)
    model = assemble_model(model, safetensors.numpy.load_file(files.weights), spec, batch_size)
    expected = ExpectedMasks.from_json(files.expected.read_bytes(), files.expected) if files.expected else None
    if expected and expected.input_size == spec.input_size:
        metadata.write_expected_masks(model, expected)
    return model


def load_graph_for_any_batch(files: ModelFiles) -> onnx.ModelProto:
    """Return a native graph whose nodes accept any batch size. `files` is a trace, or a file with a dynamic batch."""
    return remove_batch_constants(load_graph(files, 2), load_graph(files, 3))  # at 1, some Reshape nodes are folded


def read_onnx(path: Path) -> onnx.ModelProto:
    try:
        return onnx.load_model_from_string(path.read_bytes())
    except DecodeError as error:
        raise InputError(f"{path} is corrupt or is not an ONNX file. Export it again.") from error
