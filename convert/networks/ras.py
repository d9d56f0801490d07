"""Reverse attention for salient object detection (Chen, Tan, Wang and Hu, ECCV 2018)."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from convert.networks.backbones import VGG16, VGG_BLOCKS, PoolSpec, create_compact_backbone
from convert.networks.blocks import Network, make_bilinear_kernel, make_conv, make_conv_bn_relu, upsample_2x
from edge.model.spec import ModelSpec


class ReverseAttention(nn.Module):
    """Weights each pixel by 1 - its predicted saliency, so that a stage refines the regions not yet detected."""

    def forward(self, logits: Tensor) -> Tensor:
        return 1 - torch.sigmoid(logits)


def _make_conv_relu_stack(channels: int, kernel_size: int, depth: int) -> list[nn.Module]:
    return [layer for _ in range(depth) for layer in (make_conv(channels, channels, kernel_size), nn.ReLU())]


class RasVgg16(Network):
    """The paper's network with the geometry of its Caffe release, whose upsampling is shifted by a pixel."""

    bilinear: Tensor

    def __init__(self, spec: ModelSpec) -> None:
        super().__init__(spec)
        self.backbone = VGG16([PoolSpec(2, 2)] * 3 + [PoolSpec(3, 2, padding=1)] * 2, conv5_dilation=1)
        context_layers = _make_conv_relu_stack(256, 5, depth=3)
        self.coarse = nn.Sequential(make_conv(512, 256), *context_layers, make_conv(256, 1))
        self.stages = nn.ModuleList(
            nn.Sequential(make_conv(width, 64), *_make_conv_relu_stack(64, 3, depth=2), make_conv(64, 1, 3))
            for width, _ in reversed(VGG_BLOCKS)
        )
        self.reverse = ReverseAttention()
        self.register_buffer("bilinear", make_bilinear_kernel(1), persistent=False)

    def decode(self, feature_maps: list[Tensor]) -> list[Tensor]:
        logits = [self.coarse(feature_maps[-1])]
        for stage, feature_map in zip(self.stages, reversed(feature_maps[:-1]), strict=True):
            height, width = feature_map.shape[2:]
            upsampled = F.conv_transpose2d(logits[-1], self.bilinear, stride=2)[..., :height, :width]
            logits.append(upsampled + stage(F.relu(feature_map) * self.reverse(upsampled)))
        return logits


class RasLiteStage(nn.Module):
    """Gates after the 1x1 reduction and convolves before upsampling, where the maps are small."""

    def __init__(self, skip_channels: int, previous_width: int, width: int, out_channels: int = 1) -> None:
        super().__init__()
        self.reduce = make_conv_bn_relu(skip_channels, width)
        self.carry = make_conv_bn_relu(previous_width, width)
        self.reverse = ReverseAttention()
        self.refine = nn.Sequential(make_conv_bn_relu(width, width, 3), make_conv_bn_relu(width, width, 3))
        self.residual = make_conv(width, out_channels, 3)

    def forward(self, skip: Tensor, features: Tensor, logits: Tensor) -> tuple[Tensor, Tensor]:
        upsampled = upsample_2x(logits)
        features = self.refine(self.reduce(skip) * self.reverse(upsampled) + upsample_2x(self.carry(features)))
        return features, upsampled + self.residual(features)


class RasLite(Network):
    """RAS on a compact backbone. Each stage also receives the previous stage's features."""

    widths: tuple[int, ...] = (96, 96, 64, 32, 16)  # decoder channels, from stride 32 to the finest stride
    cell_size = 1  # the last stage predicts cell_size x cell_size pixels at each spatial position

    def __init__(self, spec: ModelSpec) -> None:
        super().__init__(spec)
        self.backbone, (*skip_channels, top_channels) = create_compact_backbone(spec.backbone)
        widths = self.widths
        self.context = nn.Sequential(
            make_conv_bn_relu(top_channels, widths[0]), *(make_conv_bn_relu(widths[0], widths[0], 5) for _ in range(3))
        )
        self.coarse = make_conv(widths[0], 1)
        out_channels = [*[1] * (len(widths) - 2), self.cell_size**2]
        self.stages = nn.ModuleList(map(RasLiteStage, reversed(skip_channels), widths, widths[1:], out_channels))

    def decode(self, feature_maps: list[Tensor]) -> list[Tensor]:
        features = self.context(feature_maps[-1])
        logits = [self.coarse(features)]
        for stage, feature_map in zip(self.stages, reversed(feature_maps[:-1]), strict=False):
            features, refined = stage(feature_map, features, logits[-1])
            logits.append(refined)
        return logits


class RasFast(RasLite):
    """Stops at stride 4, where the last residual predicts the 16 pixels of each cell."""

    widths = (96, 96, 64, 32)
    cell_size = 4

    def decode(self, feature_maps: list[Tensor]) -> list[Tensor]:
        *coarse, cells = super().decode(feature_maps)
        return [*coarse, F.pixel_shuffle(cells, self.cell_size)]
