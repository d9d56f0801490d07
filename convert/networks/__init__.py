"""The PyTorch implementations of the architectures in `edge.model.registry`."""

import pkgutil

import numpy as np
import torch
import torch.nn.functional as F

from convert.networks.blocks import Network
from edge.core.types import Floats, Pixels, Size
from edge.model.registry import get_architecture
from edge.model.spec import ModelSpec

__all__ = ["Network", "compute_masks", "create_network", "predict_masks", "preprocess_frames"]


def create_network(spec: ModelSpec) -> Network:
    """Return the network that `spec` describes, with random weights, in evaluation mode."""
    network_class: type[Network] = pkgutil.resolve_name(f"{__name__}.{get_architecture(spec.name).network_class}")
    return network_class(spec).eval()


def preprocess_frames(frames: torch.Tensor) -> torch.Tensor:
    """Convert uint8 BGR NHWC `frames` to float RGB NCHW in 0..1."""
    return (frames.flip(3).permute(0, 3, 1, 2) / 255).contiguous()


def compute_masks(logits: torch.Tensor, size: Size) -> torch.Tensor:
    return F.interpolate(logits.float(), size.shape, mode="bilinear").sigmoid()[:, 0]


@torch.inference_mode()
def predict_masks(network: Network, inputs: Pixels) -> Floats:
    """Return PyTorch's masks for uint8 BGR `inputs`. They are the reference for every conversion."""
    frame_logits = (network(preprocess_frames(frame))[-1] for frame in torch.from_numpy(inputs).split(1))
    return np.concatenate([compute_masks(logits, network.spec.input_size).numpy() for logits in frame_logits])
