"""Extracts the connected components of a mask as regions."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import cv2
import numpy as np

from edge.core.types import Box, Pixels, Size
from edge.postprocess.options import DEFAULT_MIN_AREA_FRACTION, DetectionOptions
from edge.postprocess.resampling import resize_mask

_FILL_MARK = 2


@dataclass(frozen=True)
class Region:
    """A connected component of a mask, in frame coordinates."""

    box: tuple[int, int, int, int]  # x, y, width, height
    centroid: tuple[float, float]  # x, y
    area: int
    id: int | None = None  # never reused within a source; None until the region is tracked for three frames
    score: float = 1.0  # its mean probability
    velocity: tuple[float, float] = (0.0, 0.0)  # pixels per second
    age: float = 0.0  # seconds since it was first detected

    def translate(self, dx: int, dy: int) -> "Region":
        x, y, width, height = self.box
        centroid = round(self.centroid[0] + dx, 1), round(self.centroid[1] + dy, 1)
        return replace(self, box=(x + dx, y + dy, width, height), centroid=centroid)


def assign_region_ids(regions: list[Region]) -> list[Region]:
    """Number the regions of a still image from 1, since they have no tracks."""
    return [replace(region, id=region_id) for region_id, region in enumerate(regions, 1)]


def find_frame_regions(window_mask: Pixels, frame_size: Size, options: DetectionOptions) -> list[Region]:
    """Return regions in frame coordinates. `window_mask` covers the window of `options`, and may have any size."""
    window = options.get_window(frame_size)
    is_smaller = window_mask.size < window.width * window.height
    mask = window_mask if is_smaller else resize_mask(window_mask, window.size)
    regions = find_regions(mask, window.size, options.threshold, options.get_min_area(frame_size))
    return [region.translate(window.x, window.y) for region in regions]


def find_regions(
    mask: Pixels, frame_size: Size | None = None, threshold: float = 0.5, min_area: float | None = None
) -> list[Region]:
    """Return the connected components of `mask` above `threshold`, largest first.

    A mask that is smaller than its frame gives the regions that it would have if it were upsampled to `frame_size`.
    """
    size = Size.from_shape(mask.shape)
    frame_size = frame_size or size
    scale_x = frame_size.width / size.width
    scale_y = frame_size.height / size.height
    level = 255 * threshold
    min_mask_area = DEFAULT_MIN_AREA_FRACTION * mask.size if min_area is None else min_area / (scale_x * scale_y)
    regions = []
    for (x, y, width, height), inside, area in _find_components(mask, level, min_mask_area):
        is_inside = inside.view(bool)
        box_left, box_right = _compute_extent(mask[y : y + height].T, is_inside.T, x, scale_x, level)
        box_top, box_bottom = _compute_extent(mask[:, x : x + width], is_inside, y, scale_y, level)
        center_x = x + 0.5 + _sum_coordinates(inside, axis=0) / area
        center_y = y + 0.5 + _sum_coordinates(inside, axis=1) / area
        box = box_left, box_top, box_right - box_left, box_bottom - box_top
        centroid = round(center_x * scale_x - 0.5, 1), round(center_y * scale_y - 0.5, 1)
        score = cv2.mean(mask[y : y + height, x : x + width], inside)[0] / 255
        regions.append(Region(box, centroid, round(area * scale_x * scale_y), score=round(score, 3)))
    return sorted(regions, key=lambda region: (-region.area, region.box[1], region.box[0]))


class _Component(NamedTuple):
    box: Box
    inside: Pixels  # 1 or 0, for each pixel of the box
    area: int


def _find_components(mask: Pixels, level: float, min_area: float) -> Iterator[_Component]:
    """Yield the 8-connected components above `level`.

    Tracing contours and filling each is about ten times as fast as cv2.connectedComponentsWithStats.
    """
    unvisited = cv2.threshold(mask, level, 1, cv2.THRESH_BINARY)[1]
    contours, _ = cv2.findContours(unvisited, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    for contour in contours:
        _, _, width, height = cv2.boundingRect(contour)
        if width * height < min_area:  # a fill has a fixed cost, and a noisy mask has thousands of contours
            continue
        seed_x, seed_y = contour[0, 0].tolist()
        if not unvisited[seed_y, seed_x]:  # a hole's contour also lies on the pixels of its component
            continue
        area, _, _, rectangle = cv2.floodFill(unvisited, None, (seed_x, seed_y), _FILL_MARK, flags=8)
        box = Box(*rectangle)
        labels = box.crop(unvisited)
        inside = (labels == _FILL_MARK).view(np.uint8)
        labels &= 1  # clears the mark
        if area >= min_area:
            yield _Component(box, inside, area)


def _sum_coordinates(inside: Pixels, axis: int) -> float:
    """Sum the x coordinates (`axis` 0) or the y coordinates (`axis` 1) of the pixels that are 1."""
    counts = cv2.reduce(inside, axis, cv2.REDUCE_SUM, dtype=cv2.CV_32S).ravel()
    return float(counts @ np.arange(len(counts)))


def _compute_extent(rows: Pixels, inside: Pixels, first_row: int, scale: float, level: float) -> tuple[int, int]:
    """Return the start and stop, in frame coordinates, of a region along axis 0, with subpixel interpolation."""

    def interpolate_crossing(edge_row: int, outer_row: int) -> float:
        """Return the largest distance from the center of `edge_row` at which the mask falls to `level`."""
        if not 0 <= outer_row < len(rows):
            return 0.5
        is_inside = inside[edge_row - first_row]
        edge = rows[edge_row][is_inside].astype(np.float32)
        return float(((edge - level) / (edge - rows[outer_row][is_inside])).max())

    last_row = first_row + len(inside) - 1
    start = math.ceil((first_row + 0.5 - interpolate_crossing(first_row, first_row - 1)) * scale - 0.5)
    stop = math.ceil((last_row + 0.5 + interpolate_crossing(last_row, last_row + 1)) * scale - 0.5)
    return start, max(stop, start + 1)
