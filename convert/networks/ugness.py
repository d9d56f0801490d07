"""The PiCANet of github.com/Ugness/PiCANet-Implementation, which differs from the paper's network."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from convert.networks.attention import GRID_SIZE, AttentionFusion, GlobalAttention
from convert.networks.backbones import VGG16, PoolSpec
from convert.networks.blocks import Network, make_conv
from convert.networks.lowerings import WINDOW_DILATION, WINDOW_SIZE, iter_weighted_shifts
from edge.model.spec import ModelSpec


class RowsFirstAttention(GlobalAttention):
    """Scans the rows first (with the LSTM that the base class calls `columns`), and has no BatchNorm."""

    def __init__(self, channels: int) -> None:
        super().__init__(channels, 256, 3)
        self.logits = nn.Sequential(make_conv(512, GRID_SIZE**2))

    def compute_context(self, features: Tensor) -> Tensor:
        return super().compute_context(features.transpose(2, 3)).transpose(2, 3)


class ReshapedLocalAttention(nn.Module):
    """Sums runs of 49 pixels of one tap, where the paper sums the 49 taps of one pixel.

    The original reshapes [49, pixels] to [pixels, 49] with no transpose, and its weights were trained that way.
    """

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.context = make_conv(channels, 128, WINDOW_SIZE, WINDOW_DILATION)
        self.logits = make_conv(128, WINDOW_SIZE**2)

    def forward(self, features: Tensor) -> Tensor:
        c, h, w = map(int, features.shape[1:])
        terms = iter_weighted_shifts(features, self.logits(self.context(features)).softmax(1))
        runs = [term.reshape(-1, c, h * w // WINDOW_SIZE**2, WINDOW_SIZE**2).sum(3) for term in terms]
        return torch.cat(runs, 2).reshape(-1, c, h, w)


class DecoderCell(nn.Module):
    def __init__(self, channels: int, out_channels: int, attention: nn.Module | None) -> None:
        super().__init__()
        self.skip = nn.BatchNorm2d(channels)
        self.merge = make_conv(2 * channels, channels)
        self.attended = AttentionFusion(attention, channels, out_channels) if attention else nn.Identity()
        self.head = make_conv(out_channels, 1)

    def forward(self, feature_map: Tensor, previous: Tensor) -> Tensor:
        if previous.shape[2] != feature_map.shape[2]:
            previous = F.interpolate(previous, scale_factor=2.0, mode="bilinear", align_corners=True)
        return self.attended(F.relu(self.merge(torch.cat([F.relu(self.skip(feature_map)), previous], 1))))


class PicanetUgness(Network):
    def __init__(self, spec: ModelSpec) -> None:
        super().__init__(spec)
        self.backbone = VGG16([PoolSpec(2, 2)] * 3 + [PoolSpec(1, 1)] * 2, conv5_dilation=2)
        self.fc = nn.Sequential(make_conv(512, 1024, 3, 12), make_conv(1024, 1024, 3))
        self.cells = nn.ModuleList(
            [
                *(DecoderCell(c, 512, RowsFirstAttention(c)) for c in (1024, 512)),
                *(DecoderCell(c, c // 2, ReshapedLocalAttention(c)) for c in (512, 256, 128)),
                DecoderCell(64, 64, None),
            ]
        )

    def decode(self, feature_maps: list[Tensor]) -> list[Tensor]:
        x = self.fc(feature_maps[-1])
        logits = []
        for cell, feature_map in zip(self.cells, [x, *map(F.relu, reversed(feature_maps[:-1]))], strict=True):
            x = cell(feature_map, x)
            logits.append(cell.get_submodule("head")(x))
        return logits
