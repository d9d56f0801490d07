"""The files that make up a model, and the paths of the bundled models."""

import functools
import hashlib
from dataclasses import dataclass, replace
from pathlib import Path

from safetensors import safe_open

from edge.core.errors import InputError
from edge.core.types import Size
from edge.model.spec import METADATA_KEY, ModelSpec

BUNDLED_DIRECTORY = Path(__file__).with_name("bundled")


@dataclass(frozen=True)
class ModelFiles:
    """A self-contained ONNX file or engine or, with `weights`, a trace: an ONNX graph with its weights as inputs."""

    name: str
    graph: Path
    weights: Path | None = None
    ranges: Path | None = None
    expected: Path | None = None  # a trace's expected masks; a self-contained file embeds them
    input_size: Size | None = None  # as requested

    @classmethod
    def from_directory(cls, name: str, directory: Path) -> "ModelFiles":
        return cls(
            name,
            graph=directory / f"{name}.trace",
            weights=directory / f"{name}.safetensors",
            expected=directory / f"{name}.expected",
        )

    @property
    def is_self_contained(self) -> bool:
        return self.weights is None

    @functools.cached_property
    def fingerprint(self) -> str:
        digest = hashlib.sha256(repr(self.input_size).encode())
        for path in filter(None, (self.graph, self.weights, self.ranges, self.expected)):
            digest.update(path.read_bytes())
        return digest.hexdigest()

    def require_input_size(self, size: Size) -> None:
        """Raise InputError if the requested size differs from `size`, a self-contained file's fixed input size."""
        if self.input_size not in (None, size):
            raise InputError(
                f"{self.graph} has a fixed input size of {size}, but input_size is {self.input_size}. "
                f"Create it again with --input-size {self.input_size}."
            )


def get_bundled_files(name: str) -> ModelFiles:
    return replace(ModelFiles.from_directory(name, BUNDLED_DIRECTORY), ranges=BUNDLED_DIRECTORY / f"{name}.json")


def read_checkpoint_spec(weights: Path) -> ModelSpec:
    with safe_open(weights, "np") as file:
        return ModelSpec.from_json(file.metadata()[METADATA_KEY], weights)


def read_bundled_spec(name: str) -> ModelSpec:
    return read_checkpoint_spec(BUNDLED_DIRECTORY / f"{name}.safetensors")
