import functools
import itertools
import json
from pathlib import Path

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge.postprocess.shot_detection import ShotDetector
from tests.support.images import load_photo, make_square_frame
from tests.support.media import write_video
from tests.support.scenes import add_noise

PHOTO_NAMES = ["astronaut", "camera", "chelsea", "coffee", "rocket"]
PHOTOS = {name: load_photo(name, (320, 320)) for name in PHOTO_NAMES}
photo_names = st.sampled_from(PHOTO_NAMES)


def find_shot_boundaries(frames):
    detector = ShotDetector()
    return [index for index, frame in enumerate(add_noise(frames, 3)) if detector.is_shot_boundary(frame)]


@pytest.mark.parametrize(("first_name", "second_name"), list(itertools.permutations(PHOTO_NAMES, 2)))
def test_cut_is_detected_at_its_first_frame(first_name, second_name):
    assert find_shot_boundaries([PHOTOS[first_name]] * 2 + [PHOTOS[second_name]] * 2) == [2]


def test_cut_through_black_is_detected_once():
    assert find_shot_boundaries([PHOTOS["coffee"], np.zeros((320, 320, 3)), *[PHOTOS["camera"]] * 2]) == [2]


@functools.cache
def load_panorama(name):
    return load_photo(name, (640, 640))[160:480]


@pytest.mark.slow
@given(photo_names, st.integers(0, 90), st.booleans())
def test_pan_is_not_a_cut(name, pixels_per_frame, has_motion_blur):
    scene = cv2.blur(load_panorama(name), (1 + has_motion_blur * pixels_per_frame // 2, 1))
    frames = [scene[:, step * pixels_per_frame :][:, :320] for step in (0, 0, 1, 2, 3, 3)]
    assert find_shot_boundaries(frames) == []


@given(photo_names, st.floats(1, 3), st.integers(0, 255))
def test_flash_is_not_a_cut(name, gain, offset):
    assert find_shot_boundaries([PHOTOS[name], gain * PHOTOS[name] + offset, PHOTOS[name]]) == []


@given(photo_names, st.floats(0, 0.5))
def test_switching_a_light_on_is_not_a_cut(name, initial_gain):
    lamp_gains = np.linspace(0.4, 1.4, 320)[:, None] * [0.8, 1, 1.1]
    assert find_shot_boundaries([initial_gain * PHOTOS[name], lamp_gains * PHOTOS[name]]) == []


def test_object_that_jumps_is_not_a_cut():
    assert find_shot_boundaries([make_square_frame(0, 0), make_square_frame(110, 70)]) == []


def make_shot(name, x):
    """Five frames of a dim scene with one bright square, which the brightness model detects."""
    return [np.maximum(load_photo(name) // 3, make_square_frame(x))] * 5


@pytest.mark.parametrize("options", [{}, {"roi": (30, 20, 100, 80)}], ids=["frame", "roi"])
class TestStreamWithCut:
    @pytest.fixture
    def results(self, brightness_model, options):
        return list(brightness_model.stream(make_shot("astronaut", 50) + make_shot("coffee", 60), **options))

    def test_only_the_first_frame_of_the_shot_is_flagged(self, results):
        assert [result.index for result in results if result.shot_boundary] == [5]

    def test_subject_gets_a_new_id(self, results):
        assert [result.target and result.target.id for result in results] == [None, None, 1, 1, 1, None, None, 2, 2, 2]

    def test_subject_has_no_velocity(self, results):
        assert max(np.abs(region.velocity).max() for result in results for region in result.regions) < 1


def test_json_line_flags_the_cut(invoke_run):
    write_video("cut.mp4", make_shot("astronaut", 50) + make_shot("coffee", 60))
    invoke_run("cut.mp4", "--json", "out.jsonl")
    records = map(json.loads, Path("out.jsonl").read_text().splitlines())
    assert [record["shot_boundary"] for record in records] == [False] * 5 + [True] + [False] * 4
