"""The state of one tracked object: its position, its motion model and its similarity to a region."""

import math
from dataclasses import dataclass, field

import numpy as np

from edge.core.types import Floats
from edge.postprocess.regions import Region

MIN_TIMEOUT_SECONDS = 1.0  # the timeout of an undetected track is its stationary duration, within these limits
MAX_TIMEOUT_SECONDS = 5.0
MAX_MERGE_SECONDS = 2.0  # tracks that share a region for longer are treated as one object
MAX_FRAGMENT_AREA_FRACTION = 0.6  # of the track's area
MIN_SIMILARITY = 0.1
MIN_CONTAINED_FRACTION = 0.6  # of a box's area, for another box to contain it
MIN_STATIONARY_IOU = 0.75  # between a track's box and its anchor box
MIN_STATIONARY_SECONDS = 0.4
VELOCITY_TIME_CONSTANT_SECONDS = 0.1


@dataclass(eq=False)
class Track:
    box: Floats  # left, top, right, bottom
    centroid: Floats
    start_time: float
    update_time: float  # of the last measurement; a merged region or a fragment is a detection but not a measurement
    detection_time: float
    id: int | None = None
    frame_count: int = 1
    velocity: Floats = field(default_factory=lambda: np.zeros(2))
    anchor_box: Floats = field(default_factory=lambda: np.zeros(4))  # the track has overlapped it since `anchor_time`
    anchor_time: float = 0.0
    stationary_box: Floats | None = None  # its last stationary position, where it is matched after an occlusion
    stationary_time: float = 0.0
    is_clock_continuous: bool = True  # since `update_time`; otherwise the displacement does not measure a velocity

    def predict_box(self, now: float) -> Floats:
        if self.stationary_box is not None and self.stationary_time == self.update_time:
            return self.box
        return self.box + np.tile(self.velocity * (now - self.update_time), 2)

    def compute_similarity(self, box: Floats, now: float) -> float:
        """Return the IoU. A small or fast object with no overlap gets a low score if it is near and of similar size."""
        predicted = self.predict_box(now)
        stationary_iou = _compute_iou(self.stationary_box, box) if self.stationary_box is not None else 0.0
        min_area, max_area = sorted((_compute_area(predicted), _compute_area(box)))
        distance = math.dist((predicted[:2] + predicted[2:]) / 2, (box[:2] + box[2:]) / 2) / math.sqrt(max_area)
        proximity = 2 * MIN_SIMILARITY * (1 - distance / 4) if max_area < 2.5 * min_area else 0.0
        is_nested = _compute_intersection(predicted, box) > MIN_CONTAINED_FRACTION * min_area
        stationary_score = 1.5 * stationary_iou if stationary_iou > 0.5 else 0.0
        return max(_compute_iou(predicted, box), stationary_score, proximity, MIN_SIMILARITY if is_nested else 0.0)

    def contains_fragment(self, box: Floats, now: float, margin_fraction: float = 0) -> bool:
        """Return whether `box` is a small part of this track, as under partial occlusion or an incomplete mask."""
        predicted = self.predict_box(now)
        margin = margin_fraction * (predicted[2:] - predicted[:2])
        expanded = predicted + np.concatenate([-margin, margin])
        return _compute_area(box) < MAX_FRAGMENT_AREA_FRACTION * _compute_area(predicted) and contains_box(
            expanded, box
        )

    def update_state(self, region: Region, now: float) -> None:
        elapsed = now - self.update_time
        box = get_corners(region)
        centroid = np.array(region.centroid)
        if elapsed > 0 and self.is_clock_continuous:
            gain = 1.0 if self.frame_count == 1 else 1 - math.exp(-elapsed / VELOCITY_TIME_CONSTANT_SECONDS)
            self.velocity = self.velocity + gain * ((centroid - self.centroid) / elapsed - self.velocity)
        self.box = box
        self.centroid = centroid
        self.update_time = now
        self.is_clock_continuous = True
        self.frame_count += 1
        if _compute_iou(self.anchor_box, box) < MIN_STATIONARY_IOU:
            self.anchor_box = box
            self.anchor_time = now
        elif now - self.anchor_time >= MIN_STATIONARY_SECONDS and self._is_slow():
            self.stationary_box = self.anchor_box
            self.stationary_time = now
        if now - self.stationary_time > MAX_MERGE_SECONDS:
            self.stationary_box = None

    def _is_slow(self) -> bool:
        return bool(np.abs(self.velocity).max() * MIN_STATIONARY_SECONDS < 0.1 * math.sqrt(_compute_area(self.box)))

    def is_active(self, now: float) -> bool:
        if self.id is None:
            return self.detection_time == now
        stationary_seconds = self.stationary_time - self.start_time if self.stationary_box is not None else 0.0
        return now - self.detection_time <= min(max(stationary_seconds, MIN_TIMEOUT_SECONDS), MAX_TIMEOUT_SECONDS)


def get_corners(region: Region) -> Floats:
    x, y, width, height = region.box
    return np.array([x, y, x + width, y + height], float)


def contains_box(outer: Floats, inner: Floats) -> bool:
    return _compute_intersection(outer, inner) > MIN_CONTAINED_FRACTION * _compute_area(inner)


def _compute_area(box: Floats) -> float:
    left, top, right, bottom = box.tolist()  # scalar arithmetic is several times faster in Python than in NumPy
    return float((right - left) * (bottom - top))


def _compute_intersection(box: Floats, other_box: Floats) -> float:
    left, top, right, bottom = box.tolist()
    other_left, other_top, other_right, other_bottom = other_box.tolist()
    width = min(right, other_right) - max(left, other_left)
    height = min(bottom, other_bottom) - max(top, other_top)
    return float(width * height) if width > 0 and height > 0 else 0.0


def _compute_iou(box: Floats, other_box: Floats) -> float:
    intersection = _compute_intersection(box, other_box)
    return intersection / (_compute_area(box) + _compute_area(other_box) - intersection)
