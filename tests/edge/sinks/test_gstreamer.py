import shutil

import pytest

from edge.sinks.gstreamer import GST_LAUNCH
from tests.support.images import compute_mean_abs_error, load_photo
from tests.support.media import read_all_frames, write_video

pytestmark = pytest.mark.skipif(not shutil.which(GST_LAUNCH), reason="GStreamer is not installed")


@pytest.fixture(scope="module")
def video_path(tmp_path_factory):
    """Its rows are not a multiple of 4 bytes long, so they need padding."""
    return write_video(tmp_path_factory.mktemp("video") / "a.mp4", [load_photo(size=(162, 120))] * 3)


def test_pipeline_receives_the_rendered_frames(invoke_run, brightness_model, video_path):
    pipeline = 'appsrc ! videoconvert ! pngenc ! multifilesink location="a b;%d.png"'
    assert invoke_run(video_path, "-o", pipeline)[0] == 0
    expected = list(brightness_model.stream(video_path))[2].render("overlay")
    assert compute_mean_abs_error(read_all_frames("a b;2.png")[0].image, expected) < 1


def test_unknown_element_is_reported(invoke_run, video_path):
    status, output = invoke_run(video_path, "-o", "appsrc ! nosuchsink")
    assert status == 1
    assert "nosuchsink" in output
