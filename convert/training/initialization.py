"""Creates the network that training starts from, and freezes its early layers."""

from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import timm
import torch
from torch import nn

from convert.checkpoints import load_network
from convert.networks import Network, create_network
from edge.core.errors import InputError
from edge.model.registry import BUNDLED_MODELS, DEFAULT_MODEL, get_architecture


def create_initial_network(model: str | None, weights: Path | None, backbone: str | None) -> Network:
    """Return the checkpoint `weights` for fine-tuning, or a new network with an ImageNet-pretrained backbone.

    `backbone` is a timm name, or a checkpoint to copy the backbone from. If `weights` is set too, its decoder is
    transferred to that backbone, and only the layers whose shapes differ are randomly initialized.
    """
    pretrained = load_network(model, weights) if weights else None
    if pretrained and not backbone:
        return pretrained
    spec = pretrained.spec if pretrained else get_architecture(model or DEFAULT_MODEL).spec
    if backbone and spec.name not in BUNDLED_MODELS:
        raise InputError(f"{spec.name} has a fixed backbone. Remove --backbone, or use {' or '.join(BUNDLED_MODELS)}.")
    if backbone and Path(backbone).is_file():
        backbone_source = load_network(None, Path(backbone))
        network = create_network(replace(spec, backbone=backbone_source.spec.backbone))
        network.backbone.load_state_dict(backbone_source.backbone.state_dict())
    else:
        network = create_network(replace(spec, backbone=backbone or spec.backbone))
        _load_imagenet_weights(network)
    if pretrained:
        state = network.state_dict()
        decoder = {key: value for key, value in pretrained.state_dict().items() if not key.startswith("backbone.")}
        compatible = {key: value for key, value in decoder.items() if value.shape == state[key].shape}
        network.load_state_dict(compatible, strict=False)
    return network


def _load_imagenet_weights(network: Network) -> None:
    name = network.spec.backbone
    state = network.backbone.state_dict()
    try:
        imagenet_state = timm.create_model(name, pretrained=True, features_only=True).state_dict()
    except (OSError, RuntimeError) as error:
        message = f"Cannot download ImageNet weights for {name}: {error}. Connect to the internet, or use --weights."
        raise InputError(message) from error
    if name == "vgg16":  # the same layers in the same order, with different keys
        imagenet_state = dict(zip(state, imagenet_state.values(), strict=True))
    # The only tensor that timm lacks is the stem bias of Caffe's ResNet.
    network.backbone.load_state_dict({key: imagenet_state.get(key, torch.zeros_like(state[key])) for key in state})


def freeze_backbone(network: Network, stride: int) -> list[nn.Module]:
    """Freeze the backbone's layers up to `stride`, and return them."""
    frozen: list[nn.Module] = []
    visited: list[nn.Module] = []
    size = network.spec.input_size

    def visit_layer(module: nn.Module, _inputs: object, output: torch.Tensor) -> None:
        # If a block starts at a frozen stride and ends at a coarser one, only its first layers are frozen.
        if output.shape[-1] * stride >= size.width or (output.shape[-1] == 1 and frozen[-1:] == visited[-1:]):
            frozen.append(module.requires_grad_(False))
        visited.append(module)

    with ExitStack() as exit_stack, torch.no_grad():
        for module in network.backbone.modules():
            if list(module.parameters(recurse=False)):
                exit_stack.enter_context(module.register_forward_hook(visit_layer))
        network.eval()(torch.zeros(1, 3, *size.shape))
    return frozen
