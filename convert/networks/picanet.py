"""PiCANet's U-shaped decoder on VGG-16, ResNet-50 and a compact backbone."""

from collections.abc import Callable, Iterable

import torch
from torch import Tensor, nn

from convert.networks.attention import AttentionFusion, GlobalAttention, LocalAttention
from convert.networks.backbones import VGG16, PoolSpec, create_caffe_resnet50, create_compact_backbone
from convert.networks.blocks import Network, make_conv, make_conv_bn_relu, make_learned_upsample, upsample_2x
from edge.model.spec import ModelSpec


class Picanet(Network):
    """Each decoder level upsamples, concatenates the skip connection, merges and applies attention."""

    top: nn.Module
    ups: Iterable[Callable[[Tensor], Tensor]]
    skips: nn.ModuleList
    merges: nn.ModuleList
    attended: nn.ModuleList
    heads: nn.ModuleList

    def decode(self, feature_maps: list[Tensor]) -> list[Tensor]:
        decoded = [self.top(feature_maps[-1])]
        levels = zip(reversed(feature_maps[:-1]), self.ups, self.skips, self.merges, self.attended, strict=True)
        for feature_map, upsample, skip, merge, attend in levels:
            decoded.append(attend(merge(torch.cat([upsample(decoded[-1]), skip(feature_map)], 1))))
        return [head(x) for head, x in zip(self.heads, decoded, strict=True)]


def _make_merge(channels: int) -> nn.Sequential:
    return nn.Sequential(make_conv(2 * channels, channels), nn.ReLU())


class PicanetVgg16(Picanet):
    """The paper's network with the geometry of its Caffe release."""

    def __init__(self, spec: ModelSpec) -> None:
        super().__init__(spec)
        self.backbone = VGG16([PoolSpec(3, 2)] * 3 + [PoolSpec(3, 1, padding=1)] * 2, conv5_dilation=2)
        self.fc = nn.Sequential(make_conv(512, 1024, 3, 12), nn.ReLU(), nn.Dropout(), make_conv(1024, 1024), nn.ReLU())
        self.top = AttentionFusion(GlobalAttention(1024, 256, 3), 1024, 512)
        widths = [512, 512, 256, 128, 64]
        self.skips = nn.ModuleList(nn.Sequential(nn.BatchNorm2d(c), nn.ReLU()) for c in widths)
        self.ups = nn.ModuleList([nn.Identity(), nn.Identity(), *map(make_learned_upsample, widths[2:])])
        self.merges = nn.ModuleList([*map(_make_merge, widths[:-1]), make_conv_bn_relu(128, 64, bias=True)])
        self.attended = nn.ModuleList(
            [
                AttentionFusion(GlobalAttention(512, 256, 3), 512, 512),
                *(AttentionFusion(LocalAttention(c, 128), c, c // 2) for c in widths[1:4]),
                nn.Identity(),
            ]
        )
        self.heads = nn.ModuleList(make_conv(c, 1) for c in (512, 512, 256, 128, 64, 64))

    def decode(self, feature_maps: list[Tensor]) -> list[Tensor]:
        return super().decode([*feature_maps[:-1], self.fc(feature_maps[-1])])


class PicanetResnet50(Picanet):
    """PiCANet-R, as in the authors' Caffe release."""

    def __init__(self, spec: ModelSpec) -> None:
        super().__init__(spec)
        self.backbone = create_caffe_resnet50()
        self.top = AttentionFusion(GlobalAttention(2048, 256, 3), 2048, 1024)
        widths = [1024, 512, 256, 64]
        self.skips = nn.ModuleList(nn.Identity() for _ in widths)
        self.ups = nn.ModuleList([nn.Identity(), nn.Identity(), *map(make_learned_upsample, widths[2:])])
        self.merges = nn.ModuleList(map(_make_merge, widths))
        self.attended = nn.ModuleList(
            [
                AttentionFusion(GlobalAttention(1024, 256, 3), 1024, 512),
                *(AttentionFusion(LocalAttention(c, 128), c, out) for c, out in ((512, 256), (256, 64), (64, 64))),
            ]
        )
        self.heads = nn.ModuleList(make_conv(c, 1) for c in (1024, 512, 256, 64, 64))


class PicanetLite(Picanet):
    """PiCANet on a compact backbone at its native strides: two global modules, then two local ones."""

    def __init__(self, spec: ModelSpec) -> None:
        super().__init__(spec)
        self.backbone, (*skip_channels, top_channels) = create_compact_backbone(spec.backbone)
        reduction = make_conv_bn_relu(top_channels, 128)
        self.top = nn.Sequential(reduction, AttentionFusion(GlobalAttention(128, 64, 1), 128, 128))
        widths = [128, 64, 32, 16]
        self.skips = nn.ModuleList(map(make_conv_bn_relu, reversed(skip_channels), widths))
        self.ups = [upsample_2x] * len(widths)
        self.merges = nn.ModuleList(make_conv_bn_relu(2 * c, c, 3) for c in widths)
        self.attended = nn.ModuleList(
            [
                AttentionFusion(GlobalAttention(128, 64, 2), 128, 64),
                AttentionFusion(LocalAttention(64, 32), 64, 32),
                AttentionFusion(LocalAttention(32, 32), 32, 16),
                nn.Identity(),
            ]
        )
        self.heads = nn.ModuleList([*(make_conv(c, 1) for c in (128, 64, 32, 16)), make_conv(16, 1, 3)])
