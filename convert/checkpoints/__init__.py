"""Finds the architecture that a checkpoint matches, and loads it. A partial match is an error."""

from dataclasses import replace
from pathlib import Path

import torch

from convert.checkpoints.native import StateDict, compute_weights_hash
from convert.checkpoints.readers import read_checkpoint
from convert.networks import Network, create_network
from edge.core.errors import InputError
from edge.model.files import get_bundled_files
from edge.model.registry import ARCHITECTURES, BUNDLED_MODELS, DEFAULT_MODEL, get_architecture
from edge.model.spec import ModelSpec

# A state dict without a model specification is matched against these.
_CANDIDATE_SPECS = (
    *(
        replace(ARCHITECTURES[name].spec, backbone=backbone)
        for backbone in ("mobilenetv4_conv_small", "efficientnet_b0", "mobilenetv3_large_100", "resnet18")
        for name in BUNDLED_MODELS
    ),
    *(architecture.spec for architecture in ARCHITECTURES.values()),
)


def load_network(model: str | None, weights: Path | None = None) -> Network:
    """Load the checkpoint `weights`, which must contain `model` if that is set. Otherwise load a bundled model."""
    if weights is None:
        name = get_architecture(model or DEFAULT_MODEL).spec.name
        if name not in BUNDLED_MODELS:
            raise InputError(f"{name} has no bundled weights. Pass --weights FILE, or --untrained for timing only.")
        weights = Path(name)
    if str(weights) in BUNDLED_MODELS:
        weights = get_bundled_files(str(weights)).weights or weights
    spec, state, check_network = read_checkpoint(weights)
    state = {key: value for key, value in state.items() if not key.endswith("num_batches_tracked")}
    spec = spec or min(_CANDIDATE_SPECS, key=lambda candidate: len(_list_mismatches(candidate, state)))
    if mismatches := _list_mismatches(spec, state):
        raise InputError(
            f"{weights} matches no supported architecture. The closest is {spec.name} on {spec.backbone}, where "
            f"{len(mismatches)} keys differ: {'; '.join(mismatches[:4])}. docs/checkpoints.md lists the formats."
        )
    if model and model != spec.name:
        mismatches = _list_mismatches(get_architecture(model).spec, state)
        raise InputError(f"{weights} contains {spec.name}, not {model}: {'; '.join(mismatches[:3])}. Remove --model.")
    if non_finite_keys := [key for key, value in state.items() if not value.isfinite().all()]:
        raise InputError(f"{weights} has NaN or infinite values in {non_finite_keys[0]}. Use an earlier checkpoint.")
    network = create_network(replace(spec, weights_hash=compute_weights_hash(state)))
    network.load_state_dict(state, strict=False)  # only num_batches_tracked is missing
    if check_network:
        check_network(network)
    return network


def create_untrained_network(model: str) -> Network:
    """Return `model` with seeded random weights that give realistic activation magnitudes, for timing and tests."""
    with torch.random.fork_rng([]):
        torch.manual_seed(0)
        network = create_network(get_architecture(model).spec)
        for module in network.modules():
            if isinstance(module, torch.nn.Conv2d) and module.out_channels > 1:
                torch.nn.init.kaiming_normal_(module.weight, nonlinearity="relu")
    network.spec = replace(network.spec, weights_hash=compute_weights_hash(network.state_dict()), trained=False)
    return network


def _list_mismatches(spec: ModelSpec, state: StateDict) -> list[str]:
    with torch.device("meta"):
        expected = {key: value for key, value in create_network(spec).state_dict().items() if value.is_floating_point()}
    mismatches = [
        f"{key} has shape {list(state[key].shape)}, not {list(value.shape)}"
        for key, value in expected.items()
        if key in state and state[key].shape != value.shape
    ]
    mismatches += [f"{key} is not expected" for key in state if key not in expected]
    return mismatches + [f"{key} is missing" for key in expected if key not in state]
