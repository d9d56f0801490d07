"""Decides what a crop must keep of one frame, and scores the window's positions against that."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from edge.core.types import Box, Floats
from edge.postprocess.reframing.geometry import Axis, Window
from edge.postprocess.regions import Region
from edge.postprocess.segmented_frame import SegmentedFrame

POSITION_COUNT = 129  # of the window's candidate positions; odd, so that one is the center
MIN_SECONDARY_AREA_FRACTION = 0.05  # of the target's area; a smaller region does not affect the crop
SECONDARY_LOSS_WEIGHT = 0.03  # of the loss of the regions that fit beside the target
STILL_HEADROOM = 0.02  # of the window's height, above a subject that is too tall for it
VIDEO_HEADROOM = 0.08  # larger, because a smooth path deviates from the best positions
REQUIRED_HEIGHT = 0.8  # of the window's height: how much of a subject that is too tall must be kept, from its top
TOP_FRACTION = 0.25  # of a subject's height, which is centered if the subject is too wide for the window
MAX_TOP_CENTERING_LOSS = 0.02  # the fraction of the subject that may be lost to that


@dataclass(frozen=True)
class SubjectFit:
    position: float  # the window's best position
    losses: Floats  # for each of `list_positions`: the fraction of the subject that it loses and the best one keeps


class _Profile(NamedTuple):
    """The cumulative distribution of a subject's area along the window's axis."""

    coordinates: Floats
    cumulative_areas: Floats

    @classmethod
    def from_interval(cls, start: float, stop: float) -> "_Profile":
        return cls(np.array([start, stop]), np.array([0.0, 1.0]))

    def compute_losses(self, window: Window) -> Floats:
        starts = list_positions(window)
        kept = np.interp(starts + window.length, *self) - np.interp(starts, *self)
        return 1 - kept / kept.max() if kept.any() else kept


def list_positions(window: Window) -> Floats:
    return np.arange(POSITION_COUNT) * (window.max_position / (POSITION_COUNT - 1))


def fit_subject(result: SegmentedFrame, target: Region, window: Window, headroom: float) -> SubjectFit:
    """The subject is `target`, with the other regions that fit in the window beside it."""
    target_box = Box(*target.box)
    if target_box.size[window.axis] > window.length:
        if window.axis is Axis.Y:
            return _fit_tall_subject(target_box, window, headroom)
        return _fit_wide_subject(result, target_box, window)
    group_box = target_box
    for region in list_secondary_regions(result.regions, target):
        extended_box = compute_bounding_box([group_box, Box(*region.box)])
        if extended_box.size[window.axis] <= window.length:
            group_box = extended_box
    start, stop = _get_interval(group_box, window.axis)
    losses = _Profile.from_interval(*_get_interval(target_box, window.axis)).compute_losses(window)
    losses += SECONDARY_LOSS_WEIGHT * (_Profile.from_interval(start, stop).compute_losses(window) > 0)
    return SubjectFit(window.clamp_position((start + stop - window.length) / 2), losses)


def list_secondary_regions(regions: Sequence[Region], target: Region) -> list[Region]:
    min_area = MIN_SECONDARY_AREA_FRACTION * target.area
    return [region for region in regions if region != target and region.area >= min_area]


def compute_bounding_box(boxes: Sequence[Box]) -> Box:
    left = min(box.x for box in boxes)
    top = min(box.y for box in boxes)
    right = max(box.x + box.width for box in boxes)
    bottom = max(box.y + box.height for box in boxes)
    return Box(left, top, right - left, bottom - top)


def _get_interval(box: Box, axis: Axis) -> tuple[int, int]:
    return box[axis], box[axis] + box.size[axis]


def _fit_tall_subject(box: Box, window: Window, headroom: float) -> SubjectFit:
    losses = _Profile.from_interval(box.y, box.y + REQUIRED_HEIGHT * window.length).compute_losses(window)
    return SubjectFit(window.clamp_position(box.y - headroom * window.length), losses)


def _fit_wide_subject(result: SegmentedFrame, box: Box, window: Window) -> SubjectFit:
    """Of the positions that keep nearly the most, choose the one that best centers the subject's top."""
    is_salient, column_edges = _binarize_box(result, box)
    column_areas = is_salient.sum(axis=0)
    losses = _Profile(column_edges, np.append(0.0, column_areas.cumsum())).compute_losses(window)
    top_areas = is_salient[: max(round(TOP_FRACTION * len(is_salient)), 1)].sum(axis=0) + 1e-6
    top_center = np.average((column_edges[:-1] + column_edges[1:]) / 2, weights=top_areas)
    candidates = list_positions(window)[losses <= MAX_TOP_CENTERING_LOSS]
    position = candidates[np.abs(candidates + window.length / 2 - top_center).argmin()]
    return SubjectFit(float(position), losses)


def _binarize_box(result: SegmentedFrame, box: Box) -> tuple[Floats, Floats]:
    """Return 1 or 0 for the pixels of the coarse mask that overlap `box`, and the frame x of their columns' edges."""
    mask = result.coarse_mask
    extent = result.detection_options.get_window(result.origin.size)
    cell_size = np.divide(extent.size, mask.shape[::-1])
    corner = np.subtract((box.x, box.y), (extent.x, extent.y))
    left, top = np.floor(corner / cell_size).astype(int)
    right, bottom = np.ceil((corner + box.size) / cell_size).astype(int)
    level = 255 * result.detection_options.threshold
    is_salient = cv2.threshold(mask[top:bottom, left:right], level, 1, cv2.THRESH_BINARY)[1]
    return is_salient, extent.x + (left + np.arange(is_salient.shape[1] + 1)) * cell_size[0]
