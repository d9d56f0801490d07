"""The encoders: the papers' VGG-16 and ResNet-50 with their Caffe geometry, and timm's compact ones."""

from typing import Any, NamedTuple

import timm
import torch.nn.functional as F
from torch import Tensor, nn

from convert.networks.blocks import make_conv
from edge.core.errors import InputError

VGG_BLOCKS = ((64, 2), (128, 2), (256, 3), (512, 3), (512, 3))  # (width, depth)
COMPACT_STRIDES = [2, 4, 8, 16, 32]


class PoolSpec(NamedTuple):
    kernel_size: int
    stride: int
    padding: int = 0


class VGG16(nn.Module):
    """Returns each block's last convolution before its ReLU, then the last pool's output."""

    def __init__(self, pools: list[PoolSpec], conv5_dilation: int) -> None:
        super().__init__()
        self.blocks: Any = nn.ModuleList()
        in_channels = 3
        for index, (width, depth) in enumerate(VGG_BLOCKS):
            dilation = conv5_dilation if index == 4 else 1
            input_widths = [in_channels] + [width] * (depth - 1)
            self.blocks.append(nn.ModuleList(make_conv(channels, width, 3, dilation) for channels in input_widths))
            in_channels = width
        self.pools = nn.ModuleList(nn.MaxPool2d(*pool, ceil_mode=True) for pool in pools)

    def forward(self, x: Tensor) -> list[Tensor]:
        feature_maps = []
        for block, pool in zip(self.blocks, self.pools, strict=True):
            for layer in block:
                feature_map = layer(x)
                x = F.relu(feature_map)
            feature_maps.append(feature_map)
            x = pool(x)
        return [*feature_maps, x]


def create_caffe_resnet50() -> nn.Module:
    """Return ResNet-50 at stride 8. Caffe's differs from timm's in the stem, one stride and two dilations."""
    backbone: Any = timm.create_model("resnet50", features_only=True, output_stride=8)
    backbone.conv1 = nn.Conv2d(3, 64, 7, 2, 3)
    backbone.maxpool = nn.MaxPool2d(3, 2, ceil_mode=True)
    backbone.layer2[0].conv1.stride = (2, 2)
    backbone.layer2[0].conv2.stride = (1, 1)
    for stage, dilation in ((backbone.layer3, 2), (backbone.layer4, 4)):
        stage[0].conv2.dilation = (dilation, dilation)
        stage[0].conv2.padding = (dilation, dilation)
    return backbone


def create_compact_backbone(name: str) -> tuple[nn.Module, list[int]]:
    """Return the timm backbone `name` and the channel counts of its five feature maps."""
    if not timm.is_model(name):
        raise InputError(f"backbone={name!r} is not a timm model. Try efficientnet_b0 or mobilenetv4_conv_small.")
    backbone: Any = timm.create_model(name, features_only=True)
    if backbone.feature_info.reduction() != COMPACT_STRIDES:
        raise InputError(f"backbone={name!r} lacks feature maps at strides {COMPACT_STRIDES}. Try efficientnet_b0.")
    return backbone, backbone.feature_info.channels()
