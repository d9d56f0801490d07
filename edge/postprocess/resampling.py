"""Upsamples probabilities to a uint8 mask of the frame's size, and downsamples images to a grid of cells."""

import enum

import cv2
import numpy as np

from edge.core.errors import InputError
from edge.core.types import Floats, Pixels, Size

MAX_GUIDE_SIDE = 960  # limits the resolution of the guided filter
GUIDED_FILTER_WINDOW = (5, 5)
GUIDED_FILTER_EPSILON = 1e-3 * 255**2
PROBABILITY_EPSILON = 1e-3  # probabilities are clipped this far from 0 and 1, so that their logits are finite


class Edges(str, enum.Enum):
    """The upsampling method. With any but BILINEAR, the matte of a still image is refined at full resolution."""

    AUTO = "auto"
    BILINEAR = "bilinear"
    GUIDED = "guided"  # also filters the mask

    @classmethod
    def parse(cls, text: str) -> "Edges":
        if text not in EDGES_CHOICES:
            raise InputError(f"edges={text!r} is not an upsampling method. Choose one of: {', '.join(EDGES_CHOICES)}.")
        return cls(text)


EDGES_CHOICES = tuple(edges.value for edges in Edges)


def upsample_probabilities(probabilities: Floats, frame: Pixels, edges: Edges = Edges.BILINEAR) -> Pixels:
    size = Size.from_shape(frame.shape)
    if edges == Edges.GUIDED:
        probabilities = apply_guided_filter(probabilities, cv2.resize(frame, get_guide_size(size)))
    return resize_mask(quantize_probabilities(probabilities), size)


def quantize_probabilities(probabilities: Floats) -> Pixels:
    return cv2.convertScaleAbs(probabilities, alpha=255)


def resize_mask(mask: Pixels, size: Size) -> Pixels:
    return cv2.resize(mask, size)


def get_guide_size(frame_size: Size) -> Size:
    scale = min(1, MAX_GUIDE_SIDE / max(frame_size))
    return Size(*(max(1, round(side * scale)) for side in frame_size))


def apply_guided_filter(probabilities: Floats, guide_image: Pixels) -> Floats:
    """He and Sun's fast guided filter, applied to logits. On probabilities it would blur a confident mask."""
    size = Size.from_shape(guide_image.shape)
    full_guide = cv2.cvtColor(guide_image, cv2.COLOR_BGR2GRAY).astype(np.float32)
    guide = cv2.resize(full_guide, probabilities.shape[::-1])
    clipped = np.clip(probabilities, PROBABILITY_EPSILON, 1 - PROBABILITY_EPSILON)
    logits = np.log(clipped / (1 - clipped))
    mean_guide = _apply_box_filter(guide)
    mean_logits = _apply_box_filter(logits)
    variance = _apply_box_filter(guide * guide) - mean_guide * mean_guide
    slope = (_apply_box_filter(guide * logits) - mean_guide * mean_logits) / (variance + GUIDED_FILTER_EPSILON)
    slope, offset = (cv2.resize(_apply_box_filter(term), size) for term in (slope, mean_logits - slope * mean_guide))
    return 0.5 + 0.5 * np.tanh(0.5 * (slope * full_guide + offset))


def _apply_box_filter(values: Floats) -> Floats:
    return cv2.blur(values, GUIDED_FILTER_WINDOW)


def downsample_to_grid(image: Pixels, grid: Size) -> Pixels:
    """Return the mean of each cell. OpenCV averages many times faster by a factor of 2 than by any other."""
    size = Size.from_shape(image.shape)
    while all(side % 2 == 0 and side >= 2 * cell_count for side, cell_count in zip(size, grid, strict=True)):
        size = Size(size.width // 2, size.height // 2)
        image = cv2.resize(image, size, interpolation=cv2.INTER_AREA)
    return cv2.resize(image, grid, interpolation=cv2.INTER_AREA)
