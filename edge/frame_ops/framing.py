"""The geometry of a crop with its scaling and padding, which the CPU and the GPU both execute."""

from dataclasses import dataclass
from fractions import Fraction

from edge.core.types import Box, Size

MAX_BILINEAR_REDUCTION = 1.5  # a larger reduction aliases, so it is supersampled


@dataclass(frozen=True)
class Framing:
    """`box` of the frame is scaled to `placement` in an image of `output_size`. The rest of that image is padding."""

    box: Box
    output_size: Size
    placement: Box
    pixel_aspect: Fraction | None = None  # of the output

    @classmethod
    def from_box(cls, box: Box, pixel_aspect: Fraction | None = None) -> "Framing":
        """Return a crop with no scaling or padding."""
        return cls(box, box.size, Box(0, 0, *box.size), pixel_aspect)

    @property
    def has_padding(self) -> bool:
        return self.placement.size != self.output_size

    @property
    def scale(self) -> tuple[float, float]:
        """Output pixels for each frame pixel, along x and y."""
        return self.placement.width / self.box.width, self.placement.height / self.box.height

    @property
    def is_enlarged(self) -> bool:
        """An enlargement is bicubic, which is sharper than bilinear."""
        return self.placement.width > self.box.width

    @property
    def supersampling(self) -> int:
        """The count of bilinear samples that an output pixel averages along each axis. It is a power of 2."""
        sample_count = 1
        while sample_count * max(self.scale) * MAX_BILINEAR_REDUCTION < 1:
            sample_count *= 2
        return sample_count

    def map_point(self, x: float, y: float) -> tuple[float, float]:
        """Convert frame coordinates to output coordinates."""
        scale_x, scale_y = self.scale
        return self.placement.x + (x - self.box.x) * scale_x, self.placement.y + (y - self.box.y) * scale_y

    def map_box(self, box: Box) -> Box:
        """Convert a box within `self.box` to output coordinates. The result has at least one pixel."""
        left, top = map(round, self.map_point(box.x, box.y))
        right, bottom = map(round, self.map_point(box.x + box.width, box.y + box.height))
        left = min(left, self.output_size.width - 1)
        top = min(top, self.output_size.height - 1)
        return Box(left, top, max(right - left, 1), max(bottom - top, 1))


def intersect_boxes(first: Box, second: Box) -> Box | None:
    """Return None if the boxes do not overlap."""
    left = max(first.x, second.x)
    top = max(first.y, second.y)
    right = min(first.x + first.width, second.x + second.width)
    bottom = min(first.y + first.height, second.y + second.height)
    return Box(left, top, right - left, bottom - top) if right > left and bottom > top else None
