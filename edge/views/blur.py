"""The subject on its blurred background."""

import numbers
from dataclasses import dataclass

import cv2
import numpy as np

from edge.core.errors import InputError
from edge.core.options import declare_option
from edge.core.types import Pixels, Size
from edge.frame_ops.composition import Composition
from edge.postprocess.resampling import downsample_to_grid
from edge.views.base import FrameSampler, Renderer, apply_weighted_blur

GRID = Size(80, 80)
CELL_SIDE = 4  # in samples of the frame
SIGMA = 2.0  # in cells, at a strength of 1
MAX_STRENGTH = 10
_SAMPLE_SIZE = Size(GRID.width * CELL_SIDE, GRID.height * CELL_SIDE)
_CELL_KERNEL = np.ones((CELL_SIDE, CELL_SIDE), np.uint8)
_WEIGHTS = ((1 - np.arange(256) / 255) ** 16 + 1e-12).astype(np.float32)  # by a cell's maximum matte level


@dataclass
class Blur(Renderer):
    """The subject's pixels have no weight in the blur, so they cause no halo."""

    hides_background = True

    strength: float = declare_option(
        1.0, f"for --view blur: up to {MAX_STRENGTH}; default: 1", "--blur-strength", type=float, metavar="N"
    )

    def __post_init__(self) -> None:
        if not (isinstance(self.strength, numbers.Real) and 0 < self.strength <= MAX_STRENGTH):
            raise InputError(f"strength={self.strength!r} must be above 0 and at most {MAX_STRENGTH}.")

    def compose(self, frame: FrameSampler, matte: Pixels) -> Composition:
        cells = downsample_to_grid(frame.resize(_SAMPLE_SIZE), GRID)
        max_levels = cv2.dilate(cv2.resize(matte, _SAMPLE_SIZE), _CELL_KERNEL, anchor=(0, 0))[::CELL_SIDE, ::CELL_SIDE]
        weights = cv2.LUT(max_levels, _WEIGHTS)
        background = apply_weighted_blur(cells, weights, SIGMA * self.strength)
        if self.strength < 1:  # a small kernel does not extend the background under the subject's edge
            np.copyto(background, apply_weighted_blur(cells, weights, SIGMA), where=(weights < 0.5)[..., None])
        return Composition(matte, background=background)
