"""The clips have a fixed camera, because smoothing is bypassed during global motion."""

from typing import NamedTuple

import numpy as np
import pytest

from edge.postprocess.smoothing import TemporalSmoother
from tests.support.images import load_photo, make_square_frame
from tests.support.scenes import add_noise, make_cup_frames

SIZE = (320, 320)
STATIONARY_FRAME_COUNT = 10


class ClipMasks(NamedTuple):
    smoothed: np.ndarray
    unsmoothed: np.ndarray
    ground_truth: np.ndarray


def compute_masks(saliency, frames, smooth):
    return np.stack([result.mask / 255 for result in saliency.stream(list(frames), smooth=smooth, reuse=False)])


def compute_flicker(masks):
    return np.abs(np.diff(masks, axis=0)).mean()


def compute_iou(masks, ground_truth):
    return np.mean(((masks > 0.5) & ground_truth).sum((1, 2)) / ((masks > 0.5) | ground_truth).sum((1, 2)))


@pytest.mark.parametrize("sigma", [3, 10])
def test_smoothing_halves_flicker_of_static_scene(default_model, sigma):
    frames = add_noise([load_photo("coffee", SIZE)] * 12, sigma)
    smoothed = compute_masks(default_model, frames, smooth=True)
    unsmoothed = compute_masks(default_model, frames, smooth=False)
    assert compute_flicker(smoothed) < compute_flicker(unsmoothed) / 2


@pytest.fixture(scope="module", params=[0.25, 1], ids=lambda speed: f"{speed} pixels per frame")
def cup_masks(request, default_model):
    """The cup is stationary, and then moves slowly for 20 frames."""
    x_positions = [40] * STATIONARY_FRAME_COUNT + [40 + int(request.param * step) for step in range(1, 21)]
    frames, ground_truth = make_cup_frames(x_positions)
    frames = add_noise(frames, 6)
    smoothed = compute_masks(default_model, frames, smooth=True)
    return ClipMasks(smoothed, compute_masks(default_model, frames, smooth=False), ground_truth)


def test_smoothing_halves_flicker_of_stationary_subject(cup_masks):
    smoothed, unsmoothed, _ = (masks[:STATIONARY_FRAME_COUNT] for masks in cup_masks)
    assert compute_flicker(smoothed) < compute_flicker(unsmoothed) / 2


def test_smoothing_preserves_iou_of_slow_subject(cup_masks):
    smoothed, unsmoothed, ground_truth = (masks[STATIONARY_FRAME_COUNT:] for masks in cup_masks)
    assert not any(map(np.array_equal, smoothed, unsmoothed)), "smoothing must be active in every frame"
    assert compute_iou(smoothed, ground_truth) > compute_iou(unsmoothed, ground_truth) - 0.002 > 0.9


def generate_fast_square_frames():
    for x in range(10, 200, 6):
        frame = make_square_frame(x, 100, SIZE)
        yield frame, (frame[..., 0] > 128).astype(np.float32)


def test_mask_of_fast_subject_does_not_lag():
    smoother = TemporalSmoother()
    for frame, probabilities in generate_fast_square_frames():
        assert np.abs(smoother(frame, probabilities) - probabilities).max() < 0.01


def test_scene_cut_resets_average():
    smoother = TemporalSmoother()
    for frame, probabilities in generate_fast_square_frames():
        smoother(frame, probabilities)
    assert np.array_equal(smoother(load_photo(size=SIZE), 1 - probabilities), 1 - probabilities)
