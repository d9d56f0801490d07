"""The native checkpoint format: a safetensors state dict with the model specification in its metadata."""

import hashlib
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import safetensors.torch
from torch import Tensor

from convert.networks import Network
from edge.core.overwrite import OverwritePolicy, write_atomically
from edge.model.spec import METADATA_KEY, ModelSpec

StateDict = dict[str, Tensor]


class Checkpoint(NamedTuple):
    spec: ModelSpec | None  # None for a bare state dict
    state: StateDict
    check_network: Callable[[Network], None] | None = None  # for faults that keys and shapes do not show


def compute_weights_hash(state: Mapping[str, Tensor]) -> str:
    """Return a hash of the keys and values, which is independent of the file format and the stored dtype."""
    digest = hashlib.sha256()
    for key in sorted(state):
        if state[key].is_floating_point():
            digest.update(key.encode())
            digest.update(state[key].float().contiguous().numpy().data)
    return digest.hexdigest()


def save_checkpoint(network: Network, path: Path, overwrite_policy: OverwritePolicy) -> None:
    """Store matrices and kernels in FP16. Vectors, such as BatchNorm variances, need the range of FP32."""
    tensors = network.state_dict().items()
    state = {key: (value.half() if value.ndim > 1 else value).contiguous().cpu() for key, value in tensors}
    spec = replace(network.spec, weights_hash=compute_weights_hash(state), trained=True)
    write_atomically(path, safetensors.torch.save(state, {METADATA_KEY: spec.to_json()}), overwrite_policy)
