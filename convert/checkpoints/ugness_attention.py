"""Identifies the attention that an Ugness checkpoint was trained with.

It changed in mid-October 2018, while the keys and shapes did not. The BatchNorm that follows the first attention stores
the mean of its input during training, which only the same attention reproduces on the sample images.
"""

from typing import Any

import torch
from torch import Tensor

from convert.networks import Network, preprocess_frames
from convert.networks.attention import GRID_SIZE, GlobalAttention
from edge.model.samples import load_sample_inputs

_MAX_EARLY_ERROR_RATIO = 0.7  # below 1, because the samples can be unlike the training images


@torch.inference_mode()
def has_early_attention_statistics(network: Network) -> bool:
    images = preprocess_frames(torch.from_numpy(load_sample_inputs(network.spec.input_size)))
    means = torch.stack([_measure_fusion_means(network, image) for image in images.split(1)]).mean(0)
    batch_norm: Any = network.get_submodule("cells.0.attended.fuse.1")
    squared_errors = (means - batch_norm.running_mean) ** 2 / (batch_norm.running_var + batch_norm.eps)
    current_error, early_error = squared_errors.mean(1)
    return bool(early_error < _MAX_EARLY_ERROR_RATIO * current_error)


def _measure_fusion_means(network: Network, image: Tensor) -> Tensor:
    """Return the channel means of the BatchNorm's input: with the current attention, and with the early one."""
    cell: Any = network.get_submodule("cells.0")
    encoded = network.get_submodule("fc")(network.backbone(image)[-1])
    features = cell.merge(torch.cat([cell.skip(encoded).relu(), encoded], 1)).relu()
    attention = cell.attended.attention
    contexts = attention(features), _attend_in_early_layout(attention, features)
    fusion_inputs = torch.cat([torch.cat([features, context], 1) for context in contexts])
    return cell.attended.fuse[0](fusion_inputs).mean((2, 3))


def _attend_in_early_layout(attention: GlobalAttention, features: Tensor) -> Tensor:
    """The early code reshapes [taps, pixels] to [pixels, taps], and [pixels, channels] to [channels, pixels]."""
    weights = attention.logits(attention.compute_context(features)).softmax(1).reshape(-1, GRID_SIZE**2)
    taps = features[0, :, :: attention.dilation, :: attention.dilation].flatten(1)
    return (weights @ taps.T).reshape(features.shape)
