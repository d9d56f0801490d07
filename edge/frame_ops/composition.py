"""The description of a rendered view, which the CPU and the GPU both execute."""

import enum
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from edge.core.types import Pixels


class AlphaCurve(NamedTuple):
    """Maps a matte level to alpha, linearly from 0 at `low` to `knee_alpha` at `knee`, and then to 1 at `high`."""

    low: int
    knee: int
    high: int
    knee_alpha: float

    def create_lookup_table(self) -> Pixels:
        """Return the alpha, in 0..255, for each matte level."""
        alpha = np.interp(np.arange(256), [self.low, self.knee, self.high], [0, self.knee_alpha, 1])
        return (255 * alpha).round().astype(np.uint8)


DEFAULT_CURVE = AlphaCurve(64, 128, 192, knee_alpha=0.5)
# An opaque pixel keeps its color, so this curve reaches 1 only where under 4% of that color can be background.
CUTOUT_CURVE = AlphaCurve(64, 172, 245, knee_alpha=0.84375)
LINEAR_CURVE = AlphaCurve(0, 128, 255, knee_alpha=128 / 255)  # for a matte that is already alpha


class EdgeColors(NamedTuple):
    """Layers with the mean color of the nearby subject, and of the nearby original background.

    They remove that background from a partly transparent pixel, by blur fusion (Forte and Pitié, ICIP 2021):

        estimate = subject + alpha ** 3 * (pixel - lerp(background, subject, level / alpha_curve.high))

    The estimate is clamped between `subject` and the pixel. It equals the pixel at an alpha of 1. The paper's gain is
    alpha itself, which leaves a fringe where the matte is softer than the edge.
    """

    subject: Pixels
    background: Pixels


class OutputChannels(enum.IntEnum):
    MATTE = 1  # the matte, resized to the frame
    BGR = 3
    BGRA = 4  # the foreground with its alpha; color is cleared where alpha is 0


@dataclass(frozen=True, eq=False)
class Composition:
    """output = lerp(background, foreground, opacity * alpha_curve(matte))

    The matte and the layers may have any size, and are stretched bilinearly to the frame's. A layer is BGR: 1x1 for a
    color, or None for the frame itself. A GPU caches its copy of a layer that is read-only.
    """

    matte: Pixels
    channels: OutputChannels = OutputChannels.BGR
    foreground: Pixels | None = None
    background: Pixels | None = None
    opacity: float = 1.0
    edge_colors: EdgeColors | None = None
    alpha_curve: AlphaCurve = DEFAULT_CURVE
