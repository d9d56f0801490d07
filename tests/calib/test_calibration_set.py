import pytest

from calib.calibration_set import CalibrationSet
from edge.core.types import Size
from edge.sources.registry import parse_source
from tests.support.images import make_square_frame
from tests.support.media import write_video


def test_video_is_sampled_at_equal_intervals():
    write_video("in.mp4", [make_square_frame(x) for x in range(120)])
    images = CalibrationSet(parse_source("in.mp4"), Size(160, 160), max_image_count=10, duration_seconds=60)
    left_edges = [int((image[60, :, 0] > 128).argmax()) for image in images]
    assert left_edges == pytest.approx(range(0, 120, 12), abs=1)
