"""Converts a mask to the matte that views composite with, by filling uncertain holes and removing small components.

Each threshold is soft, so a small change in the mask never causes a discontinuity in the matte.
"""

import cv2
import numpy as np

from edge.core.types import Box, Pixels, Size
from edge.frame_ops.composition import DEFAULT_CURVE

MAX_WORKING_SIDE = 320
MAX_HOLE_FRAME_FRACTION = 0.005  # a hole up to this area is filled completely, and one twice as large is unchanged
MAX_HOLE_SUBJECT_FRACTION = 0.05
# A hole whose lowest level is at most the first is background. From the second, it is filled completely.
HOLE_LEVEL_RAMP = (32, 64)
_INTERIOR_KERNEL = np.ones((19, 19), np.uint8)  # what remains after this erosion has no background color mixed in
_NEIGHBOR_KERNEL = np.ones((3, 3), np.uint8)
_LEVELS = np.arange(256)


def compute_matte(mask: Pixels, threshold: float, min_area_fraction: float) -> Pixels:
    """Return a matte of the mask's size, with `threshold` at mid-level. `min_area_fraction` is of the mask's area."""
    if threshold != 0.5:
        mask = cv2.LUT(mask, np.interp(_LEVELS, [0, 255 * threshold, 255], [0, 127.5, 255]).round().astype(np.uint8))
    size = Size.from_shape(mask.shape)
    small_mask = cv2.resize(mask, Size(*(min(side, MAX_WORKING_SIDE) for side in size)))
    upper_bound = _suppress_small_components(small_mask, min_area_fraction * small_mask.size)
    lower_bound = cv2.max(_fill_small_holes(small_mask), cv2.erode(_apply_threshold(small_mask, 127), _INTERIOR_KERNEL))
    matte = cv2.max(mask, cv2.resize(lower_bound, size))
    return matte if upper_bound is None else cv2.min(matte, cv2.resize(upper_bound, size))


def _apply_threshold(mask: Pixels, level: int) -> Pixels:
    return cv2.threshold(mask, level, 255, cv2.THRESH_BINARY)[1]


def _suppress_small_components(mask: Pixels, min_area: float) -> Pixels | None:
    """Return an upper bound for the matte that attenuates components under `min_area`, or None if none are."""
    contours, _ = cv2.findContours(
        _apply_threshold(mask, DEFAULT_CURVE.low), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE
    )
    attenuation = np.zeros_like(mask)
    for contour in contours:
        x, y, width, height = cv2.boundingRect(contour)
        area = cv2.countNonZero(_apply_threshold(mask[y : y + height, x : x + width], 127))
        weight = min(max(2 * area / max(min_area, 1) - 1, 0), 1)
        if weight < 1:
            cv2.drawContours(attenuation, [contour], 0, 255 * (1 - weight), cv2.FILLED)
    return 255 - cv2.dilate(attenuation, _NEIGHBOR_KERNEL) if cv2.countNonZero(attenuation) else None


def _fill_small_holes(mask: Pixels) -> Pixels:
    """Return a lower bound for the matte, which is above 0 on small holes with no confident background in them."""
    opaque = _apply_threshold(mask, DEFAULT_CURVE.high)
    contours, hierarchy = cv2.findContours(opaque, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
    filled = np.zeros_like(mask)
    for contour, (*_, parent_index) in zip(contours, hierarchy[0] if contours else (), strict=True):
        if parent_index >= 0:
            subject_area = cv2.contourArea(contours[parent_index])
            max_area = min(MAX_HOLE_FRAME_FRACTION * mask.size, MAX_HOLE_SUBJECT_FRACTION * subject_area)
            weight = min(2 - cv2.contourArea(contour) / max(max_area, 1), 1)
            if weight > 0:
                weight *= float(np.interp(_find_min_level(mask, contour), HOLE_LEVEL_RAMP, (0, 1)))
                cv2.drawContours(filled, [contour], 0, 255 * weight, cv2.FILLED)
    return cv2.dilate(filled, _NEIGHBOR_KERNEL)


def _find_min_level(mask: Pixels, contour: Pixels) -> float:
    box = Box(*cv2.boundingRect(contour))
    inside = np.zeros(box.size.shape, np.uint8)
    cv2.drawContours(inside, [contour], 0, 1, cv2.FILLED, offset=(-box.x, -box.y))
    return float(cv2.minMaxLoc(box.crop(mask), inside)[0])
