"""PiCANet's local attention: the reference form, and equivalent forms that runtimes execute more efficiently."""

from collections.abc import Callable, Iterator

import torch
import torch.nn.functional as F
from torch import Tensor

WINDOW_SIZE = 7  # local attention: 7x7 taps over 13x13 pixels
WINDOW_DILATION = 2
WINDOW_RADIUS = WINDOW_SIZE // 2 * WINDOW_DILATION


def attend_by_windows(features: Tensor, weights: Tensor) -> Tensor:
    """Compute equation 3 of the paper directly, by materializing all 49 windows."""
    n, c, h, w = features.shape
    windows = F.unfold(features, WINDOW_SIZE, WINDOW_DILATION, padding=WINDOW_RADIUS)
    return (windows.view(n, c, WINDOW_SIZE**2, h, w) * weights.unsqueeze(1)).sum(2)


def iter_weighted_shifts(features: Tensor, weights: Tensor) -> Iterator[Tensor]:
    """Yield the 49 terms of equation 3."""
    h, w = features.shape[2:]
    padded = F.pad(features, [WINDOW_RADIUS] * 4)
    for tap in range(WINDOW_SIZE**2):
        y, x = (WINDOW_DILATION * index for index in divmod(tap, WINDOW_SIZE))
        yield padded[..., y : y + h, x : x + w] * weights[:, tap : tap + 1]


def attend_by_shifts(features: Tensor, weights: Tensor) -> Tensor:
    """Compute 49 shifted multiply-adds, which a compiler can fuse."""
    terms = iter_weighted_shifts(features, weights)
    return sum(terms, next(terms))


def attend_by_bands(features: Tensor, weights: Tensor) -> Tensor:
    """Compute one banded matrix product for each row of each of the four pixel phases."""
    c, height, width = map(int, features.shape[1:])
    h = height // 2
    w = width // 2
    k = WINDOW_SIZE

    def split_phases(x: Tensor, channels: int) -> Tensor:
        return x.reshape(-1, channels, h, 2, w, 2).permute(0, 3, 5, 2, 4, 1).reshape(-1, h, w, channels)

    span = (w + k - 1) * k
    padded = F.pad(split_phases(features, c), [0, 0, k // 2, k // 2, k // 2, k // 2])
    values = torch.stack([padded[:, row : row + h] for row in range(k)], 3).reshape(-1, h, span, c)
    taps = split_phases(weights.to(features.dtype), k * k).reshape(-1, h, w, k, k).transpose(3, 4)
    # Rows are written with a stride of span + k and read with a stride of span, which skews them into a band.
    band = F.pad(taps.reshape(-1, h, w, k * k), [0, span + k - k * k]).reshape(-1, h, w * (span + k))[..., : w * span]
    phases = (band.reshape(-1, h, w, span) @ values).reshape(-1, 2, 2, h, w, c)
    return phases.permute(0, 3, 1, 4, 2, 5).reshape(-1, height, width, c).permute(0, 3, 1, 2)


ATTENTION_FORMS: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "windows": attend_by_windows,
    "shifts": attend_by_shifts,
    "bands": attend_by_bands,
}
