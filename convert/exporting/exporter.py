"""Exports a PyTorch network to model files, and validates them against PyTorch."""

import contextlib
import logging
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import safetensors.numpy

from edge.backends.onnxruntime import compute_masks
from edge.compiler.fp16_analysis import build_expected_masks
from edge.compiler.validation import validate_masks
from edge.core.dependencies import require_extra
from edge.core.errors import InputError
from edge.core.overwrite import ALWAYS_REPLACE, write_atomically
from edge.core.types import PathLike
from edge.graph.load import load_graph
from edge.model.files import ModelFiles
from edge.model.precision import Precision
from edge.model.samples import load_sample_inputs
from edge.model.spec import METADATA_KEY

if TYPE_CHECKING:
    from convert.networks import Network

log = logging.getLogger("edge.export")

DEFAULT_ATTENTION_FORM = "bands"


@contextlib.contextmanager
def export_network(network: "Network", attention_form: str = DEFAULT_ATTENTION_FORM) -> Iterator[ModelFiles]:
    """Yield the graph, weights and expected masks (PyTorch's) of `network`, in a temporary directory."""
    with require_extra("convert"):
        from convert.exporting.tracing import trace_network
        from convert.networks import predict_masks
    with tempfile.TemporaryDirectory() as directory:
        files = ModelFiles.from_directory(network.spec.name, Path(directory))
        assert files.weights
        assert files.expected
        files.graph.write_bytes(trace_network(network, attention_form).SerializeToString())
        state = {key: value.contiguous().numpy() for key, value in network.state_dict().items()}
        safetensors.numpy.save_file(state, files.weights, {METADATA_KEY: network.spec.to_json()})
        model = load_graph(replace(files, expected=None))
        inputs = load_sample_inputs(network.spec.input_size)
        expected = build_expected_masks(model, inputs, predict_masks(network, inputs))
        masks = compute_masks(model.SerializeToString(), inputs)
        difference = validate_masks(masks, expected, Precision.FP32, f"The export of {files.name}")
        message = "Checked the export against PyTorch on %d images: mean mask difference %.1e."
        log.info(message, len(inputs), difference.mean)
        files.expected.write_text(expected.to_json())
        yield files


def copy_model_files(source: ModelFiles, target: ModelFiles) -> None:
    """Copy the graph, weights and expected masks, except those that have no path in `target`."""
    pairs = (source.graph, target.graph), (source.weights, target.weights), (source.expected, target.expected)
    for source_path, target_path in pairs:
        if source_path and target_path:
            write_atomically(target_path, source_path.read_bytes(), ALWAYS_REPLACE)


def check_onnx_suffix(output_path: PathLike) -> None:
    if Path(output_path).suffix.lower() != ".onnx":
        raise InputError(f"The output {output_path} must end in .onnx.")
