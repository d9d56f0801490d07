"""Resolves a user's checkpoint to a model's files."""

import hashlib
import logging
from dataclasses import replace
from pathlib import Path

from safetensors import SafetensorError, safe_open

from edge.core.cache import compute_source_digest, get_cache_path, load_or_build
from edge.core.errors import InputError, MissingLibraryError, StaleArtifactError
from edge.core.subprocess_runner import run_in_subprocess
from edge.core.types import Size
from edge.model.files import ModelFiles, get_bundled_files, read_bundled_spec, read_checkpoint_spec
from edge.model.registry import BUNDLED_MODELS, get_architecture
from edge.model.spec import METADATA_KEY

log = logging.getLogger("edge.model")

MAX_CHECKPOINT_BYTES = 2 * 1024**3


def resolve_checkpoint(path: Path, input_size: Size | None) -> ModelFiles:
    """Reuse the trace of a bundled model that `path` fine-tunes. Otherwise export it once, which needs PyTorch."""
    require_checkpoint(path)
    base_files = _find_base_model(path)
    if base_files is None:
        return _load_or_export(path, input_size)
    spec = read_checkpoint_spec(path)
    spec = get_architecture(spec.name).resize_spec(spec, input_size)
    return ModelFiles(path.stem, base_files.graph, weights=path, input_size=spec.input_size)


def require_checkpoint(path: Path) -> None:
    if not path.is_file():
        raise InputError(f"There is no checkpoint {path}. Check the path.")
    if path.stat().st_size > MAX_CHECKPOINT_BYTES:
        raise InputError(f"{path} exceeds the limit of 2 GB for a checkpoint. Save only the state dict.")


def _find_base_model(path: Path) -> ModelFiles | None:
    """Return the bundled model with the same layers and preprocessing as the checkpoint, if there is one."""
    try:
        with safe_open(path, "np") as file:
            if METADATA_KEY not in (file.metadata() or {}):
                return None
    except SafetensorError:  # another format, or corruption that the exporter will report
        return None
    spec = read_checkpoint_spec(path)
    if spec.name not in BUNDLED_MODELS:
        return None
    files = get_bundled_files(spec.name)
    assert files.weights
    base = read_bundled_spec(spec.name)
    has_same_preprocessing = (spec.color, spec.mean, spec.std) == (base.color, base.mean, base.std)
    has_same_layers = spec.backbone == base.backbone and _read_shapes(path) == _read_shapes(files.weights)
    return files if has_same_preprocessing and has_same_layers else None


def _read_shapes(path: Path) -> dict[str, list[int]]:
    """Return the shapes of the FP16 and FP32 tensors. NumPy has no BF16."""
    with safe_open(path, "np") as file:
        tensors = {key: file.get_slice(key) for key in file.keys()}  # noqa: SIM118
        return {key: tensor.get_shape() for key, tensor in tensors.items() if tensor.get_dtype() in ("F16", "F32")}


def _load_or_export(path: Path, input_size: Size | None) -> ModelFiles:
    digest = hashlib.sha256(path.read_bytes()).hexdigest()
    cache_path = get_cache_path(path.stem, "", digest, input_size, compute_source_digest())
    files = ModelFiles.from_directory(cache_path.name, cache_path.parent)

    def require_cached_files() -> None:
        if not all(file and file.is_file() for file in (files.graph, files.weights, files.expected)):
            raise StaleArtifactError(f"The export of {path} is not cached.")

    def export_files() -> None:
        log.info("Exporting %s, which is then cached.", path)
        run_in_subprocess(_export_checkpoint, path, input_size, files)

    load_or_build(files.graph, require_cached_files, export_files)
    return replace(files, name=path.stem, input_size=input_size)


def _export_checkpoint(path: Path, input_size: Size | None, target: ModelFiles) -> None:
    """Call the installed exporter. It imports PyTorch, so this runs in a subprocess."""
    from importlib.metadata import entry_points  # slow to import, and a warm start does not need it

    exporter = next(iter(entry_points(group="edge_saliency.exporters", name="checkpoint")), None)
    if exporter is None:
        raise MissingLibraryError(f'Found no exporter for {path}. In the checkout, run: pip install ".[convert]"')
    exporter.load()(path, input_size, target)
