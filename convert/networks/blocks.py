"""The base class of the networks, and their shared layers."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from edge.model.spec import ModelSpec


def make_conv(in_channels: int, out_channels: int, size: int = 1, dilation: int = 1, bias: bool = True) -> nn.Conv2d:
    return nn.Conv2d(in_channels, out_channels, size, padding=size // 2 * dilation, dilation=dilation, bias=bias)


def make_conv_bn_relu(in_channels: int, out_channels: int, size: int = 1, bias: bool = False) -> nn.Sequential:
    return nn.Sequential(make_conv(in_channels, out_channels, size, bias=bias), nn.BatchNorm2d(out_channels), nn.ReLU())


def upsample_2x(x: Tensor) -> Tensor:
    with torch.autocast(x.device.type, enabled=False):  # autocast would upcast a large feature map to FP32
        return F.interpolate(x, scale_factor=2.0, mode="bilinear", align_corners=False)


def make_bilinear_kernel(channels: int) -> Tensor:
    taps = torch.tensor([0.25, 0.75, 0.75, 0.25])
    return torch.outer(taps, taps).repeat(channels, 1, 1, 1)


def make_learned_upsample(channels: int) -> nn.ConvTranspose2d:
    layer = nn.ConvTranspose2d(channels, channels, 4, 2, 1, groups=channels, bias=False)
    layer.weight.data.copy_(make_bilinear_kernel(channels))
    return layer


class Network(nn.Module):
    """Takes RGB in 0..1, NCHW, and returns its logit maps from coarse to fine; the last is the prediction."""

    backbone: nn.Module
    mean: Tensor
    std: Tensor

    def __init__(self, spec: ModelSpec) -> None:
        super().__init__()
        self.spec = spec
        self.register_buffer("mean", torch.tensor(spec.mean).view(1, 3, 1, 1), persistent=False)
        self.register_buffer("std", torch.tensor(spec.std).view(1, 3, 1, 1), persistent=False)

    def forward(self, image: Tensor) -> list[Tensor]:
        if self.spec.color == "bgr":
            image = image.flip(1)
        return self.decode(self.backbone((image - self.mean) / self.std))

    def decode(self, feature_maps: list[Tensor]) -> list[Tensor]:
        """Return the logit maps for the backbone's `feature_maps`, which are ordered from fine to coarse."""
        raise NotImplementedError
