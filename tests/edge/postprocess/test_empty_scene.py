import itertools

import numpy as np
import pytest

from tests.support.images import load_photo
from tests.support.scenes import add_noise, make_room_frame


def test_scene_object_is_removed_under_varying_exposure(brightness_model, caplog):
    random = np.random.default_rng(0)
    frames = [
        (make_room_frame(has_subject=True) * gain + random.normal(0, 4, (240, 320, 3))).clip(0, 255).astype(np.uint8)
        for gain in np.linspace(0.75, 1.15, 40)
    ]
    assert len(next(brightness_model.stream(frames)).regions) == 2
    for result in brightness_model.stream(frames, empty_scene=make_room_frame()):
        assert [region.box for region in result.regions] == [pytest.approx((40, 120, 60, 80), abs=5)]
        assert not result.mask[40:70, 240:280].any()
        assert not result.render("cutout")[40:70, 240:280].any()
    assert not caplog.text


class TestMovedCamera:
    @pytest.fixture
    def moved_frame(self):
        return np.roll(make_room_frame(), (50, -70), (0, 1))

    @pytest.fixture
    def results(self, brightness_model, moved_frame, caplog):
        scene = make_room_frame()
        return list(brightness_model.stream([scene] * 3 + [moved_frame] * 8, empty_scene=scene, reuse=False))

    def test_warning_is_logged_once(self, results, caplog):
        assert sum("has been moved" in record.getMessage() for record in caplog.get_records("setup")) == 1

    def test_filter_is_disabled(self, results, brightness_model, moved_frame):
        expected = next(brightness_model.stream([moved_frame])).regions[0]
        assert not results[2].regions
        assert results[-1].regions[0].box == pytest.approx(expected.box, abs=1)


def test_default_model_finds_no_region_in_noisy_empty_scene(default_model):
    scene = load_photo("coffee", (320, 320))
    frames = list(add_noise([scene] * 3, 4))
    assert next(default_model.stream(frames[:1])).regions
    assert [result.regions for result in default_model.stream(frames, empty_scene=scene)] == [[]] * 3


@pytest.mark.slow
class TestCarClip:
    @pytest.fixture(scope="class")
    @classmethod
    def regions_by_frame(cls, default_model, shared_directory):
        path = shared_directory / "data/clips/car-detection.mp4"
        first_frame = next(default_model.stream(path, frames=1)).frame
        return [result.regions for result in default_model.stream(path, empty_scene=first_frame)]

    @pytest.mark.parametrize(("start", "stop"), [(0, 51), (115, 181), (245, 301), (355, None)])
    def test_frames_without_a_car_have_no_regions(self, regions_by_frame, start, stop):
        assert not any(regions_by_frame[start:stop])

    def test_four_cars_get_four_ids(self, regions_by_frame):
        assert {region.id for region in itertools.chain(*regions_by_frame)} - {None} == {1, 2, 3, 4}
