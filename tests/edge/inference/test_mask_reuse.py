from pathlib import Path

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge import Saliency
from edge.postprocess.change_detection import ChangeDetector
from tests.support.images import compute_mean_abs_error, make_square_frame
from tests.support.media import write_video


def add_noise(image, seed):
    return (image + np.random.default_rng(seed).normal(0, 3, image.shape)).clip(0, 255).astype(np.uint8)


def test_static_scene_is_inferred_twice_per_second(brightness_model, batch_sizes):
    results = list(brightness_model.stream([add_noise(make_square_frame(), seed) for seed in range(60)]))
    assert [result.index for result in results if not result.reused] == [0, 15, 30, 45]
    assert len(batch_sizes) == 4
    assert all(compute_mean_abs_error(result.mask, results[0].mask) < 1 for result in results)


def test_reuse_can_be_disabled(brightness_model, batch_sizes):
    results = brightness_model.stream([make_square_frame()] * 3, reuse=False)
    assert [result.reused for result in results] == [False] * 3
    assert len(batch_sizes) == 3


def test_still_images_are_never_reused(brightness_model, batch_sizes):
    Path("in").mkdir()
    for name in "abc":
        cv2.imwrite(f"in/{name}.png", make_square_frame())
    assert [result.reused for result in brightness_model.stream("in")] == [False] * 3
    assert len(batch_sizes) == 3


def test_direct_calls_are_never_reused(brightness_model, batch_sizes):
    brightness_model(make_square_frame())
    brightness_model(make_square_frame())
    assert len(batch_sizes) == 2


@pytest.mark.parametrize(("argv", "summary"), [([], "22 masks reused"), (["--no-reuse"], ", 0 masks reused")])
def test_command_reports_the_reused_mask_count(invoke_run, argv, summary):
    write_video("still.mp4", [make_square_frame()] * 24)
    assert summary in invoke_run("still.mp4", *argv)[1]


@given(st.integers(0, 300), st.integers(0, 300), st.sampled_from([(0, 2), (2, 0), (2, 2)]), st.sampled_from([-60, 60]))
def test_two_pixel_motion_of_the_smallest_region_is_a_change(x, y, offset, contrast):
    def make_scene(left, top):
        image = np.full((320, 320, 3), 120, np.uint8)
        image[top : top + 7, left : left + 7] = 120 + contrast
        return image

    detector = ChangeDetector()
    detector.is_unchanged(make_scene(x, y), 0)
    assert detector.is_unchanged(make_scene(x, y), 0.03)
    assert not detector.is_unchanged(make_scene(x + offset[0], y + offset[1]), 0.06)


def make_gray_image(level):
    return np.full((64, 64, 3), level, np.uint8)


def test_slow_change_accumulates():
    detector = ChangeDetector()
    is_unchanged = [detector.is_unchanged(make_gray_image(5 * step), step / 100) for step in range(4)]
    assert is_unchanged == [False, True, True, False]


def test_decreasing_timestamp_is_a_change():
    detector = ChangeDetector()
    detector.is_unchanged(make_gray_image(15), 0.03)
    assert not detector.is_unchanged(make_gray_image(15), 0)


@pytest.mark.parametrize("clip_name", ["bottle-detection", "car-detection", "webcam"])
@pytest.mark.slow
def test_reuse_changes_under_a_thousandth_of_the_pixels_of_real_clips(shared_directory, clip_name):
    path = shared_directory / f"data/clips/{clip_name}.mp4"
    with Saliency(backend="cpu") as saliency:
        pairs = zip(saliency.stream(path, frames=400), saliency.stream(path, frames=400, reuse=False), strict=True)
        samples = [(actual.reused, ((actual.mask > 127) != (expected.mask > 127)).mean()) for actual, expected in pairs]
    reused_fraction, changed_fraction = np.mean(samples, axis=0)
    assert reused_fraction > 0
    assert changed_fraction < 0.001
