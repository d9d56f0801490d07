"""The size and range of a crop window, and the placement of a crop in the output."""

import enum
from dataclasses import dataclass
from fractions import Fraction

from edge.core.types import Box, Size
from edge.frame_ops.framing import Framing, intersect_boxes

MAX_ASPECT_ERROR = 0.005  # a crop this close to the output's aspect ratio fills it, instead of leaving a thin border


class Axis(enum.IntEnum):
    """The value indexes a `Size` or a point."""

    X = 0
    Y = 1


@dataclass(frozen=True)
class Window:
    """The largest box of an aspect ratio in a frame. It spans the frame along one axis, and moves along the other.

    Its position is the coordinate of its left or top edge.
    """

    frame_size: Size
    size: Size

    @classmethod
    def fit(cls, frame_size: Size, ratio: Fraction, alignment: int) -> "Window":
        """`ratio` is of pixel counts. The sides are multiples of `alignment`."""
        return cls(frame_size, fit_ratio(ratio, frame_size, alignment))

    @property
    def axis(self) -> Axis:
        return max(Axis, key=lambda axis: self.frame_size[axis] - self.size[axis])

    @property
    def length(self) -> int:
        return self.size[self.axis]

    @property
    def max_position(self) -> int:
        return self.frame_size[self.axis] - self.length

    def clamp_position(self, position: float) -> float:
        return min(max(position, 0), self.max_position)

    def get_box(self, position: float) -> Box:
        start = round(self.clamp_position(position))
        return Box(start, 0, *self.size) if self.axis is Axis.X else Box(0, start, *self.size)


def fit_ratio(ratio: Fraction, bounds: Size, alignment: int = 1) -> Size:
    """Return the largest size of `ratio` within `bounds`. Its sides are multiples of `alignment` if they can be."""
    max_width, max_height = (side - side % alignment or side for side in bounds)

    def round_side(side: Fraction, max_side: int) -> int:
        return min(alignment * max(round(side / alignment), 1), max_side)

    return Size(round_side(max_height * ratio, max_width), round_side(max_width / ratio, max_height))


def compute_placement(display_ratio: Fraction, output_size: Size, alignment: int = 1) -> Box:
    """Return the largest centered box of `display_ratio` in the output."""
    if abs(display_ratio / Fraction(*output_size) - 1) <= MAX_ASPECT_ERROR:
        return Box(0, 0, *output_size)
    size = fit_ratio(display_ratio, output_size, alignment)
    x, y = (alignment * ((outer - inner) // (2 * alignment)) for outer, inner in zip(output_size, size, strict=True))
    return Box(x, y, *size)


def create_trim_framing(
    bounds: Box, frame_size: Size, output_size: Size | None, pixel_aspect: Fraction | None
) -> Framing:
    """`bounds` may extend past the frame. With `output_size` that part is padding, so the subject stays centered."""
    box = intersect_boxes(bounds, Box(0, 0, *frame_size))
    assert box
    if output_size is None:
        return Framing.from_box(box, pixel_aspect)
    bounds_placement = compute_placement(Fraction(*bounds.size) * (pixel_aspect or 1), output_size)
    return Framing(box, output_size, Framing(bounds, output_size, bounds_placement).map_box(box))
