"""The options that select a command's model, and their resolution to a network or to model files."""

import argparse
import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from convert.exporting.exporter import copy_model_files, export_network
from edge.core.dependencies import require_extra
from edge.core.errors import InputError
from edge.core.options import add_input_size
from edge.core.overwrite import ALWAYS_REPLACE, write_atomically
from edge.core.types import Size
from edge.graph.load import load_graph
from edge.model.files import ModelFiles
from edge.model.lookup import SELF_CONTAINED_SUFFIXES, find_model
from edge.model.registry import ARCHITECTURES, BUNDLED_MODELS, DEFAULT_MODEL, get_architecture

if TYPE_CHECKING:
    from convert.networks import Network


@dataclass(frozen=True)
class ModelSelection:
    model: str | None = None
    weights: Path | None = None
    untrained: bool = False
    input_size: Size | None = None

    @staticmethod
    def add_arguments(parser: argparse.ArgumentParser, allow_untrained: bool = True) -> None:
        add = parser.add_argument
        names = ", ".join(ARCHITECTURES)
        add("--model", help=f"{names}, a checkpoint or an ONNX file; default: the checkpoint's, or {DEFAULT_MODEL}")
        add("--weights", type=Path, help="a checkpoint: safetensors, a PyTorch state dict or a .caffemodel")
        add_input_size(add)
        if allow_untrained:
            add("--untrained", action="store_true", help="use random weights, for timing only")

    @classmethod
    def from_arguments(cls, arguments: argparse.Namespace) -> "ModelSelection":
        return cls(arguments.model, arguments.weights, getattr(arguments, "untrained", False), arguments.input_size)

    @property
    def needs_tracing(self) -> bool:
        is_unbundled_architecture = self.model in ARCHITECTURES and self.model not in BUNDLED_MODELS
        return bool(self.weights or self.untrained or is_unbundled_architecture)

    def create_network(self) -> "Network":
        with require_extra("convert"):
            from convert.checkpoints import create_untrained_network, load_network
        if self.untrained and not self.weights:
            network = create_untrained_network(self.model or DEFAULT_MODEL)
        elif self.model and self.model not in ARCHITECTURES and not self.weights:
            if Path(self.model).suffix.lower() in SELF_CONTAINED_SUFFIXES:
                raise InputError(f"--model {self.model} cannot be loaded in PyTorch. Pass a checkpoint instead.")
            network = load_network(None, Path(self.model))
        else:
            network = load_network(self.model, self.weights)
        network.spec = get_architecture(network.spec.name).resize_spec(network.spec, self.input_size)
        return network

    @contextlib.contextmanager
    def open_files(self, ranges: Path | None = None) -> Iterator[ModelFiles]:
        """PyTorch is imported only if `needs_tracing` is True."""
        if not self.needs_tracing:
            yield find_model(self.model, ranges, self.input_size)
            return
        with export_network(self.create_network()) as files:
            yield replace(files, name=self.get_output_name(files.name), ranges=ranges)

    def get_output_name(self, architecture_name: str) -> str:
        """Return the stem of default output paths. A user's weights never take a bundled model's name."""
        if self.model and self.model not in ARCHITECTURES:
            return Path(self.model).stem
        return self.weights.stem if self.weights and architecture_name in BUNDLED_MODELS else architecture_name

    def prepare_model_argument(self, files: ModelFiles, directory: Path) -> str:
        """Return a bundled name or a path for `Saliency(model=...)`. A traced model is written to `directory`."""
        if not self.needs_tracing:
            return str(Path(self.model).absolute()) if self.model and self.model not in BUNDLED_MODELS else files.name
        path = directory / f"{files.name}.onnx"
        if not path.exists():
            write_atomically(path, load_graph(files).SerializeToString(), ALWAYS_REPLACE)
        return str(path)


def export_checkpoint(path: Path, input_size: Size | None, target: ModelFiles) -> None:
    """The entry point `checkpoint` of the group `edge_saliency.exporters`, which `Saliency("x.pth")` calls."""
    with export_network(ModelSelection(weights=path, input_size=input_size).create_network()) as files:
        copy_model_files(files, target)
