"""Detects hard cuts: frames that no translation or change of illumination relates to the previous frame."""

from typing import NamedTuple

import cv2
import numpy as np

from edge.core.types import Floats, Pixels, Size
from edge.postprocess.resampling import downsample_to_grid

GRID = Size(40, 40)
MAX_SHIFT_CELLS = 14  # the fastest pan that is matched: 35% of the frame from one frame to the next
MIN_CELL_CHANGE = 12  # in gray levels
MIN_CHANGED_FRACTION = 0.3  # a smaller change is an object's motion
MAX_CUT_CORRELATION = 0.35  # of unrelated photographs, 95% are below 0.26
MAX_CORRELATION_RATIO = 0.6  # against the previous frame's correlation, which is low too during blur or turbulence
MIN_DETAIL_CONTRAST = 2.0  # in gray levels, between a cell and its neighborhood
MIN_DETAIL_FRACTION = 0.02
_UNCLIPPED_LEVELS = (3, 245)
_NEIGHBORHOOD = (5, 5)
_NEIGHBOR_KERNEL = np.ones((3, 3), np.uint8)


class _Signature(NamedTuple):
    cells: Pixels
    detail: Floats  # locally normalized, so that it does not depend on the illumination
    has_detail: Pixels
    is_unclipped: Pixels


class ShotDetector:
    """Holds one source's state. It must receive the frames in order, and may skip those that are unchanged."""

    def __init__(self) -> None:
        self._reference: _Signature | None = None  # the last frame with detail, which a flash or darkness lacks
        self._correlation = 1.0

    def is_shot_boundary(self, image: Pixels) -> bool:
        """Return whether `image`, the whole frame at any size, is the first of a new shot."""
        signature = _compute_signature(image)
        if signature.has_detail.mean() < MIN_DETAIL_FRACTION:
            return False
        reference, self._reference = self._reference, signature
        previous_correlation = self._correlation
        self._correlation = _compute_correlation(reference, signature) if reference else 1.0
        return self._correlation < min(MAX_CUT_CORRELATION, MAX_CORRELATION_RATIO * previous_correlation)


def _compute_signature(image: Pixels) -> _Signature:
    cells = downsample_to_grid(image, GRID)
    gray = cv2.cvtColor(cells, cv2.COLOR_BGR2GRAY)
    levels = gray.astype(np.float32)
    detail = cv2.GaussianBlur(levels, (3, 3), 0) - cv2.blur(levels, _NEIGHBORHOOD)
    magnitude = np.abs(detail)
    normalized_detail = detail / (cv2.blur(magnitude, _NEIGHBORHOOD) + MIN_DETAIL_CONTRAST / 2)
    is_unclipped = cv2.erode(cv2.inRange(gray, *_UNCLIPPED_LEVELS), _NEIGHBOR_KERNEL) > 0  # type: ignore[call-overload]
    return _Signature(cells, normalized_detail, magnitude > MIN_DETAIL_CONTRAST, is_unclipped)


def _compute_correlation(first: _Signature, second: _Signature) -> float:
    """Return the highest correlation over all shifts, or 1 if the frames are too similar to need it."""
    is_unchanged = cv2.inRange(cv2.absdiff(first.cells, second.cells), (0,) * 3, (MIN_CELL_CHANGE,) * 3)
    if (is_unchanged == 0).mean() < MIN_CHANGED_FRACTION:
        return 1.0
    correlation = _find_best_correlation(first.detail, second.detail)
    is_unclipped = first.is_unclipped & second.is_unclipped  # a flash erases the detail of the other cells
    if correlation < MAX_CUT_CORRELATION and not is_unclipped.all():
        return max(correlation, _find_best_correlation(first.detail * is_unclipped, second.detail * is_unclipped))
    return correlation


def _find_best_correlation(first: Floats, second: Floats) -> float:
    margin = MAX_SHIFT_CELLS
    padded = cv2.copyMakeBorder(first, margin, margin, margin, margin, cv2.BORDER_CONSTANT, value=0)
    return float(cv2.matchTemplate(padded, second, cv2.TM_CCORR_NORMED).max())
