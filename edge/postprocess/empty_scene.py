"""Background subtraction: removes from the probabilities the objects that are in an image of the empty scene."""

import itertools
import logging
import math

import cv2
import numpy as np

from edge.core.types import Floats, Pixels, Size
from edge.postprocess.resampling import downsample_to_grid

log = logging.getLogger("edge.scene")

ABSOLUTE_TOLERANCE = 12  # in gray levels, after exposure compensation
RELATIVE_TOLERANCE = 0.06
MIN_BLOB_PROBABILITY = 0.1
PARTIAL_SUBJECT_FRACTION = 0.15  # a blob with a smaller fraction of changed cells is background
WHOLE_SUBJECT_FRACTION = 0.7  # a blob with a larger one is kept whole, even where it has the background's color
MAX_DRIFT_CELLS = 5  # 3% of the frame at the default input size
MAX_LANDMARK_COUNT = 600
MIN_LANDMARK_CONTRAST = 5  # in gray levels, between a cell and its neighborhood
MIN_LANDMARK_FRACTION = 0.002  # of the cells
MIN_POSE_CORRELATION = 0.5  # of the landmarks, for the camera pose to match
MAX_CHANGED_BACKGROUND_FRACTION = 0.6  # for the camera pose to match, if there are too few landmarks
_NEIGHBOR_KERNEL = np.ones((3, 3), np.uint8)
_JITTER_KERNEL = np.ones((5, 5), np.uint8)  # tolerates slight camera shake and rotation
_MARGIN_KERNEL = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (9, 9))
_OFFSETS = range(-MAX_DRIFT_CELLS, MAX_DRIFT_CELLS + 1)
_SHIFTS = np.array(sorted(itertools.product(_OFFSETS, repeat=2), key=lambda shift: math.hypot(*shift)))


class EmptySceneFilter:
    """Holds one source's state. The reference is never updated, so a stationary subject does not become background.

    `scene_image` is the empty scene as a network input. The filter is disabled after `mismatch_frame_limit`
    consecutive frames with another camera pose, and enabled again after as many with the original pose.
    """

    def __init__(self, scene_image: Pixels, source_name: str, mismatch_frame_limit: int) -> None:
        self._grid = Size(*(max(side // 2, 1) for side in Size.from_shape(scene_image.shape)))
        self._scene_cells = downsample_to_grid(scene_image, self._grid)
        self._local_min = _pad_for_drift(cv2.erode(self._scene_cells, _JITTER_KERNEL))
        self._local_max = _pad_for_drift(cv2.dilate(self._scene_cells, _JITTER_KERNEL))
        self._scene_contrast = _compute_local_contrast(self._scene_cells)
        self._is_landmark = np.abs(self._scene_contrast) > MIN_LANDMARK_CONTRAST
        self._shift = _SHIFTS[0]  # (dy, dx) of the frame relative to the scene, in cells
        self._source_name = source_name
        self._mismatch_frame_limit = mismatch_frame_limit
        self._is_enabled = True
        self._mismatch_count = 0  # consecutive frames whose camera pose contradicts `_is_enabled`

    def filter_probabilities(self, network_input: Pixels, probabilities: Floats) -> Floats:
        cells = downsample_to_grid(network_input, self._grid)
        salient = (cv2.resize(probabilities, self._grid) > MIN_BLOB_PROBABILITY).astype(np.uint8)
        background = cv2.dilate(salient, _MARGIN_KERNEL) == 0
        is_same_pose = self._align_to_scene(cells, background)
        changed = self._find_changed_cells(cells, background)
        if is_same_pose is None:
            is_same_pose = not background.any() or bool(changed[background].mean() < MAX_CHANGED_BACKGROUND_FRACTION)
        self._update_pose_state(is_same_pose)
        if not self._is_enabled:
            return probabilities
        weights = cv2.dilate(_find_subject_cells(salient, changed), _NEIGHBOR_KERNEL).astype(np.float32)
        return probabilities * cv2.resize(weights, Size.from_shape(probabilities.shape))

    def _find_changed_cells(self, cells: Pixels, background: Pixels) -> Pixels:
        """Return 1 where no exposure curve maps the scene's color to the frame's."""
        is_sampled = background[::3, ::3]
        scene_color, frame_color = (
            np.median(image[::3, ::3][is_sampled] if is_sampled.any() else self._scene_cells[0], 0)
            for image in (self._scene_cells, cells)
        )
        curves = _compute_exposure_curves(scene_color, frame_color)
        lower = curves.min(0) * (1 - RELATIVE_TOLERANCE) - ABSOLUTE_TOLERANCE
        upper = curves.max(0) * (1 + RELATIVE_TOLERANCE) + ABSOLUTE_TOLERANCE
        lower_table, upper_table = (np.clip(bound, 0, 255).astype(np.uint8)[:, None] for bound in (lower, upper))
        top, left = MAX_DRIFT_CELLS - self._shift
        aligned = np.s_[top : top + self._grid.height, left : left + self._grid.width]
        unchanged = cv2.inRange(
            cells, cv2.LUT(self._local_min[aligned], lower_table), cv2.LUT(self._local_max[aligned], upper_table)
        )
        return cv2.morphologyEx((unchanged == 0).astype(np.uint8), cv2.MORPH_OPEN, _NEIGHBOR_KERNEL)

    def _align_to_scene(self, cells: Pixels, background: Pixels) -> bool | None:
        """Update the shift, and return whether the camera pose matches. None if too few landmarks are visible."""
        rows, columns = np.nonzero(self._is_landmark & background)
        if len(rows) < MIN_LANDMARK_FRACTION * background.size:
            return None
        subset = np.s_[:: math.ceil(len(rows) / MAX_LANDMARK_COUNT)]
        expected = self._scene_contrast[rows[subset], columns[subset]]
        contrast = _pad_for_drift(_compute_local_contrast(cells))
        indices = (rows[subset] + MAX_DRIFT_CELLS) * contrast.shape[1] + columns[subset] + MAX_DRIFT_CELLS
        actual = contrast.take((_SHIFTS @ (contrast.shape[1], 1))[:, None] + indices)
        correlations = (actual * expected).sum(1) / (np.linalg.norm(actual, axis=1) * np.linalg.norm(expected) + 1e-6)
        best_index = int(np.argmax(correlations >= correlations.max() - 0.01))  # the smallest shift along an edge
        if correlations[best_index] < MIN_POSE_CORRELATION:
            return False
        self._shift = _SHIFTS[best_index]
        return True

    def _update_pose_state(self, is_same_pose: bool) -> None:
        self._mismatch_count = self._mismatch_count + 1 if is_same_pose != self._is_enabled else 0
        if self._mismatch_count < self._mismatch_frame_limit:
            return
        self._is_enabled = is_same_pose
        self._mismatch_count = 0
        if is_same_pose:
            log.warning("The camera pose of %s matches empty_scene again, so it is applied again.", self._source_name)
        else:
            message = "The camera of %s has been moved, so empty_scene is ignored. Capture a new empty-scene image."
            log.warning(message, self._source_name)


def _compute_exposure_curves(scene_color: Floats, frame_color: Floats) -> Floats:
    """Return [3, 256, channel]: the gain, offset and gamma curves that map `scene_color` to `frame_color`."""
    levels = np.arange(256.0)[:, None]
    before, after = (np.clip(color, 2, 253) for color in (scene_color, frame_color))
    gamma = np.clip(np.log(after / 255) / np.log(before / 255), 0.25, 4)
    return np.clip([levels * after / before, levels + after - before, 255 * (levels / 255) ** gamma], 0, 255)


def _compute_local_contrast(cells: Pixels) -> Floats:
    gray = cv2.cvtColor(cells, cv2.COLOR_BGR2GRAY).astype(np.float32)
    return cv2.blur(gray, (3, 3)) - cv2.blur(gray, (9, 9))


def _pad_for_drift(cells: Pixels) -> Pixels:
    margin = MAX_DRIFT_CELLS
    return cv2.copyMakeBorder(cells, margin, margin, margin, margin, cv2.BORDER_REPLICATE)


def _find_subject_cells(salient: Pixels, changed: Pixels) -> Pixels:
    """Keep mostly changed blobs whole. Of a blob that joins a subject to the background, keep the changed cells."""
    blob_count, components = cv2.connectedComponents(salient)
    labels = np.asarray(components, np.int32)
    areas = np.bincount(labels.ravel(), minlength=blob_count)
    changed_fractions = np.bincount(labels[changed > 0], minlength=blob_count) / np.maximum(areas, 1)
    changed_in_blobs = cv2.bitwise_and(changed, salient)
    near_change = cv2.dilate(cv2.morphologyEx(changed_in_blobs, cv2.MORPH_CLOSE, _MARGIN_KERNEL), _NEIGHBOR_KERNEL) > 0
    _, change_labels, statistics, _ = cv2.connectedComponentsWithStats(changed_in_blobs)
    is_large = statistics[:, cv2.CC_STAT_AREA] >= _MARGIN_KERNEL.size
    blobs_with_large_change = np.unique(labels[is_large[np.asarray(change_labels, int)] & (change_labels > 0)])
    has_subject = changed_fractions >= PARTIAL_SUBJECT_FRACTION
    has_subject[blobs_with_large_change] = True  # a small subject in front of a large background object
    is_whole_subject = changed_fractions > WHOLE_SUBJECT_FRACTION
    is_whole_subject[0] = False
    return (is_whole_subject[labels] | (has_subject[labels] & near_change)).astype(np.uint8)
