"""Resolves a user's `model` argument to the model's files."""

from dataclasses import replace
from pathlib import Path

from edge.core.errors import InputError
from edge.core.types import PathLike, Size
from edge.model.checkpoint import resolve_checkpoint
from edge.model.files import ModelFiles, get_bundled_files, read_bundled_spec
from edge.model.ranges import Ranges
from edge.model.registry import ARCHITECTURES, BUNDLED_MODELS, DEFAULT_MODEL

SELF_CONTAINED_SUFFIXES = (".onnx", ".engine")


def find_model(model: PathLike | None, ranges: PathLike | None = None, input_size: Size | None = None) -> ModelFiles:
    """Return the files of a bundled model's name, or of a checkpoint, `.onnx` or `.engine` path."""
    if ranges and not Path(ranges).is_file():
        raise InputError(f"There is no ranges file {ranges}. Run: edge-saliency calibrate SOURCE -o {ranges}")
    files = _resolve_name(str(model or _select_default_model(ranges)), input_size)
    return replace(files, ranges=Path(ranges)) if ranges else files


def find_bundled_name(weights_hash: str) -> str | None:
    return next((name for name in BUNDLED_MODELS if read_bundled_spec(name).weights_hash == weights_hash), None)


def _resolve_name(name: str, input_size: Size | None) -> ModelFiles:
    if name in BUNDLED_MODELS:
        spec = ARCHITECTURES[name].resize_spec(ARCHITECTURES[name].spec, input_size)
        return replace(get_bundled_files(name), input_size=spec.input_size)
    if name in ARCHITECTURES:
        raise InputError(f"{name} has no bundled weights. Pass its checkpoint as the model, or as --weights.")
    path = Path(name)
    if path.suffix and not path.is_file():
        raise InputError(f"There is no file {path}. Check the model's path.")
    if not path.is_file():
        raise InputError(
            f"There is no model {name!r}. Pass {', '.join(BUNDLED_MODELS)}, a checkpoint, or an .onnx or .engine file."
        )
    if path.suffix.lower() in SELF_CONTAINED_SUFFIXES:
        return ModelFiles(path.stem, path, input_size=input_size)
    return resolve_checkpoint(path, input_size)


def _select_default_model(ranges: PathLike | None) -> str:
    """Return the bundled model that `ranges` was measured on, or else DEFAULT_MODEL."""
    name = find_bundled_name(Ranges.read(Path(ranges)).weights_hash) if ranges else None
    return name or DEFAULT_MODEL
