"""Captures a network's side outputs and attention maps with forward hooks."""

import enum
from contextlib import ExitStack
from typing import NamedTuple

import torch
from torch import Tensor, nn

from convert.networks import Network, preprocess_frames
from convert.networks.attention import GRID_SIZE, GlobalAttention, LocalAttention
from convert.networks.lowerings import WINDOW_DILATION, WINDOW_RADIUS, WINDOW_SIZE
from convert.networks.ras import ReverseAttention
from edge.core.images import resize_to_network_input
from edge.core.types import Floats, Pixels


class Point(NamedTuple):
    """Normalized image coordinates, in 0..1."""

    x: float
    y: float


class Extent(NamedTuple):
    """Normalized image coordinates, in Matplotlib's order."""

    left: float = 0
    right: float = 1
    bottom: float = 1
    top: float = 0


FULL_EXTENT = Extent()


class AttentionType(enum.Enum):
    REVERSE = "reverse"
    GLOBAL = "global"
    LOCAL = "local"


class AttentionMap(NamedTuple):
    type: AttentionType
    weights: Floats
    extent: Extent = FULL_EXTENT


class Activations(NamedTuple):
    """Both lists are ordered from coarse to fine."""

    side_outputs: list[Floats]
    attention_maps: list[AttentionMap]


def capture_activations(network: Network, image: Pixels, point: Point) -> Activations:
    """Run `network` on `image`. For PiCANet, the attention maps are those of the pixel at `point`."""
    attention_maps: list[AttentionMap] = []
    frames = torch.from_numpy(resize_to_network_input(image, network.spec.input_size)[None])
    hooked_modules: dict[nn.Module, nn.Module] = {}  # the attention module of each hooked module
    for module in network.modules():
        if isinstance(module, ReverseAttention | GlobalAttention | LocalAttention):
            hooked_modules[getattr(module, "logits", module)] = module

    def record_attention(module: nn.Module, _inputs: object, output: Tensor) -> None:
        attention_maps.append(_extract_attention_map(hooked_modules[module], output[0], point))

    with ExitStack() as exit_stack, torch.inference_mode():
        for module in hooked_modules:
            exit_stack.enter_context(module.register_forward_hook(record_attention))
        logit_maps = network(preprocess_frames(frames))
    return Activations([logits[0, 0].sigmoid().numpy() for logits in logit_maps], attention_maps)


def _extract_attention_map(module: nn.Module, output: Tensor, point: Point) -> AttentionMap:
    if isinstance(module, ReverseAttention):
        return AttentionMap(AttentionType.REVERSE, output[0].numpy())
    map_size = output.shape[-1]
    column = int(point.x * map_size)
    row = int(point.y * map_size)
    weights = output[:, row, column].softmax(0).numpy()
    if isinstance(module, GlobalAttention):
        extent = _compute_extent(0, 0, GRID_SIZE, module.dilation, map_size)
        return AttentionMap(AttentionType.GLOBAL, weights.reshape(GRID_SIZE, GRID_SIZE), extent)
    extent = _compute_extent(column - WINDOW_RADIUS, row - WINDOW_RADIUS, WINDOW_SIZE, WINDOW_DILATION, map_size)
    return AttentionMap(AttentionType.LOCAL, weights.reshape(WINDOW_SIZE, WINDOW_SIZE), extent)


def _compute_extent(column: int, row: int, kernel_size: int, dilation: int, map_size: int) -> Extent:
    """Return the extent of a square kernel whose first tap is at (`column`, `row`) of a square feature map."""
    left = (column + 0.5 - dilation / 2) / map_size
    top = (row + 0.5 - dilation / 2) / map_size
    length = kernel_size * dilation / map_size
    return Extent(left, left + length, top + length, top)
