"""The same frames give the same results from a video file, an iterable and a pushed source."""

import numpy as np
import pytest

from tests.support.images import make_moving_square_frames, make_square_frame
from tests.support.media import read_all_frames, write_video


@pytest.fixture(scope="module")
def video_path(tmp_path_factory):
    return write_video(str(tmp_path_factory.mktemp("equivalence") / "a.mp4"), make_moving_square_frames(8))


@pytest.fixture(scope="module")
def images(video_path):
    return [frame.image for frame in read_all_frames(video_path)]


def assert_results_equal(actual_results, expected_results):
    for actual, expected in zip(actual_results, expected_results, strict=True):
        assert (actual.index, actual.regions) == (expected.index, expected.regions)
        assert np.array_equal(actual.frame, expected.frame)
        assert np.array_equal(actual.mask, expected.mask)


def test_frames_pushed_from_one_buffer_match_video_file(brightness_model, video_path, images):
    source = brightness_model.pushed_source()
    buffer = make_square_frame()
    results = []
    for index, image in enumerate(images):
        buffer[:] = image
        results.append(source.push(buffer, 1000 + index / 24))
    assert_results_equal(results, brightness_model.stream(video_path))
    assert results[-1].target.id == 1


def test_iterable_matches_video_file(brightness_model, video_path, images):
    assert_results_equal(brightness_model.stream(iter(images), rate=24), brightness_model.stream(video_path))
