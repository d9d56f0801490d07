"""Detects a checkpoint's format from its content, and maps its tensors to the keys of `convert.networks`."""

import pickle
import warnings
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open

from convert.checkpoints import caffe, ugness
from convert.checkpoints.legacy_pytorch import load_legacy_checkpoint
from convert.checkpoints.native import Checkpoint, StateDict
from edge.core.errors import InputError
from edge.model.checkpoint import require_checkpoint
from edge.model.spec import METADATA_KEY, ModelSpec

_ZIP_SIGNATURE = b"PK"
_PICKLE_SIGNATURE = b"\x80"


def read_checkpoint(path: Path) -> Checkpoint:
    require_checkpoint(path)
    with path.open("rb") as file:
        header = file.read(9)
    if header[8:] == b"{":
        return _read_safetensors(path)
    if header.startswith((_ZIP_SIGNATURE, _PICKLE_SIGNATURE)):
        state = _read_pytorch(path, is_zip=header.startswith(_ZIP_SIGNATURE))
        return ugness.convert_checkpoint(state, path) if ugness.matches_format(state) else Checkpoint(None, state)
    return caffe.convert_checkpoint(path)


def _read_safetensors(path: Path) -> Checkpoint:
    try:
        with safe_open(path, "pt") as file:
            spec_json = (file.metadata() or {}).get(METADATA_KEY)
            state = {key: file.get_tensor(key) for key in file.keys()}  # noqa: SIM118
    except SafetensorError as error:
        raise InputError(f"{path} is corrupt or truncated ({error}). Copy it again.") from error
    return Checkpoint(ModelSpec.from_json(spec_json, path) if spec_json else None, state)


def _read_pytorch(path: Path, is_zip: bool) -> StateDict:
    try:
        with path.open("rb") as file, warnings.catch_warnings():
            warnings.simplefilter("ignore")
            state = torch.load(file, map_location="cpu", weights_only=True) if is_zip else load_legacy_checkpoint(file)
    except pickle.UnpicklingError as error:
        raise InputError(
            f"{path} contains pickled code or is corrupt, so it was not loaded. If you trust it, load it with PyTorch "
            "and save only its state_dict()."
        ) from error
    except Exception as error:  # a truncated file raises many exception types
        raise InputError(f"{path} is corrupt or truncated. Copy it again.") from error
    if isinstance(state, dict):
        state = state.get("state_dict", state.get("model", state))
    if not isinstance(state, dict) or not all(isinstance(value, torch.Tensor) for value in state.values()):
        raise InputError(f"{path} is not a state dict. Save only the network's state_dict().")
    return {str(key).removeprefix("module."): value for key, value in state.items()}
