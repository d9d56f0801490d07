"""Estimates the colors on both sides of the outline, whose mixture gives each partly transparent pixel."""

import cv2
import numpy as np

from edge.core.types import Pixels, Size
from edge.frame_ops.composition import EdgeColors
from edge.views.base import FrameSampler, apply_weighted_blur

GRID = Size(128, 128)
_SIGMA = 2.0
_PROBABILITIES = np.arange(256) / 255
_WEIGHTS = (_PROBABILITIES**48 + 1e-5 * _PROBABILITIES**4 + 1e-12).astype(np.float32)  # by matte level


def estimate_edge_colors(frame: FrameSampler, matte: Pixels) -> EdgeColors:
    """Return, on `GRID`, the colors of the nearest pixels with the highest and with the lowest matte level."""
    cells = frame.resize(GRID)
    levels = cv2.resize(matte, GRID)
    subject = apply_weighted_blur(cells, cv2.LUT(levels, _WEIGHTS), _SIGMA)
    background = apply_weighted_blur(cells, cv2.LUT(255 - levels, _WEIGHTS), _SIGMA)
    return EdgeColors(subject, background)
