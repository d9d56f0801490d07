import json

import cv2
import pytest

from edge import InputError
from edge.postprocess.options import DetectionOptions
from tests.support.images import load_photo, make_square_frame
from tests.support.media import write_video
from tests.support.scenes import make_room_frame


class TestPerSourceOptions:
    @pytest.fixture(scope="class")
    @classmethod
    def results(cls, brightness_model):
        """By the option that the source overrides. The subject is larger than the lamp, and less bright."""
        frame = make_room_frame()
        frame[120:200, 40:100] = 160
        results = brightness_model.stream(
            *[[frame]] * 4,
            roi=[None, (200, 0, 120, 120), None, None],
            min_area=[None, None, 4000, None],
            threshold=[None, None, None, 0.99],
        )
        return {(None, "roi", "min_area", "threshold")[result.source]: result for result in results}

    def test_source_without_override_has_both_regions(self, results):
        assert len(results[None].regions) == 2

    def test_min_area_keeps_larger_region(self, results):
        assert [region.box[0] for region in results["min_area"].regions] == [pytest.approx(40, abs=6)]

    def test_threshold_keeps_more_probable_region(self, results):
        assert [region.box[0] for region in results["threshold"].regions] == [pytest.approx(230, abs=6)]

    def test_roi_region_is_in_frame_coordinates(self, results):
        assert [region.box for region in results["roi"].regions] == [pytest.approx((230, 30, 60, 50), abs=2)]

    def test_mask_is_zero_outside_roi(self, results):
        assert results["roi"].mask.shape == (240, 320)
        assert not results["roi"].mask[:, :200].any()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"roi": (0, 0, 0, 5)}, r"roi=\(0, 0, 0, 5\) is not a region of interest"),
        ({"roi": (500, 0, 5, 5)}, "outside the 160x120 frame"),
        ({"threshold": 128}, "threshold=128 .* between 0 and 1"),
        ({"min_area": -1}, "min_area=-1"),
        ({"min_area": [1, 2]}, "min_area has 2 values .* one for each"),
        ({"empty_scene": load_photo(size=(100, 100))}, "different aspect ratio"),
    ],
)
def test_invalid_option_is_rejected(brightness_model, options, message):
    with pytest.raises(InputError, match=message):
        list(brightness_model.stream([make_square_frame()], **options))


@pytest.mark.parametrize("value", [None, 0.5])
def test_unknown_override_is_rejected(value):
    with pytest.raises(TypeError, match="treshold"):
        DetectionOptions().expand_per_source(2, treshold=value)


def test_command_accepts_one_option_value_per_source(invoke_run):
    path = write_video("a.mp4", [make_room_frame(has_subject=True)] * 4)
    cv2.imwrite("empty.png", make_room_frame())
    assert invoke_run(path, path, "--empty-scene", "none", "--empty-scene", "empty.png", "--json", "out.jsonl")[0] == 0
    with open("out.jsonl") as lines:
        assert {(record["source"], len(record["regions"])) for record in map(json.loads, lines)} == {(0, 2), (1, 1)}
