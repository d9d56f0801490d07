"""Detects unchanged frames from a fixed camera, for which the previous mask can be reused."""

import math

import cv2

from edge.core.types import Pixels, Size
from edge.postprocess.resampling import downsample_to_grid

CELL_SIDE = 4  # in network input pixels: large enough to average out sensor noise, and smaller than any region
MAX_CELL_DIFFERENCE = 12  # in gray levels, for any cell and channel
MAX_REUSE_SECONDS = 0.5


class ChangeDetector:
    """Holds one source's state. The reference is the last frame that was inferred, so slow motion accumulates."""

    def __init__(self) -> None:
        self._reference: Pixels | None = None
        self._reference_time = 0.0

    def is_unchanged(self, network_input: Pixels, timestamp: float) -> bool:
        """Call this for every frame, in order. If it returns False, inference must run on the frame."""
        grid = Size(*(math.ceil(side / CELL_SIDE) for side in Size.from_shape(network_input.shape)))
        cells = downsample_to_grid(network_input, grid)
        is_recent = 0 < timestamp - self._reference_time < MAX_REUSE_SECONDS
        reference = self._reference
        if reference is not None and is_recent and cv2.norm(cells, reference, cv2.NORM_INF) <= MAX_CELL_DIFFERENCE:
            return True
        self._reference = cells
        self._reference_time = timestamp
        return False
