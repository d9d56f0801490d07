"""Optimizations for training on a CPU."""

import ctypes
import functools
import platform
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

_M_TRIM_THRESHOLD = -1
_M_MMAP_MAX = -4


def supports_cpu_bf16() -> bool:
    return torch.cpu._is_avx512_bf16_supported()


def prepare_cpu_training(network: nn.Module) -> None:
    """Freeze the depthwise kernels, which are a few percent of the weights but half of the backward pass."""
    torch.set_flush_denormal(True)
    if platform.libc_ver()[0] == "glibc":  # retain freed memory, or every step page-faults its activations in
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_MAX, 0)
        libc.mallopt(_M_TRIM_THRESHOLD, -1)
    for module in network.modules():
        if isinstance(module, nn.Conv2d) and module.groups == module.in_channels > 1:
            module.requires_grad_(False)
            has_same_padding = module.kernel_size == tuple(2 * int(padding) + 1 for padding in module.padding)
            if has_same_padding and module.stride == module.dilation == (1, 1) and module.bias is None:
                module.forward = functools.partial(_apply_depthwise, module)  # type: ignore[method-assign]


def _apply_depthwise(layer: nn.Conv2d, x: Tensor) -> Tensor:
    return FrozenDepthwiseConv.apply(x, layer.weight.to(x.dtype))


class FrozenDepthwiseConv(torch.autograd.Function):
    """Computes the input gradient with a forward convolution, which oneDNN runs several times faster."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, kernel: Tensor) -> Tensor:
        ctx.kernel = kernel
        return F.conv2d(x, kernel, padding="same", groups=len(kernel))

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, None]:
        return F.conv2d(gradients[0], ctx.kernel.flip(2, 3), padding="same", groups=len(ctx.kernel)), None
