import cv2

from tests.support.images import make_moving_square_frames, make_square_frame
from tests.support.media import write_video


def test_size_with_image_source_logs_warning(invoke_run):
    cv2.imwrite("a.png", make_square_frame())
    assert "--size is ignored" in invoke_run("a.png", "--size", "640x480")[1]


def test_size_with_video_source_logs_warning(invoke_run):
    write_video("a.mp4", make_moving_square_frames(2))
    assert "is ignored for a.mp4" in invoke_run("a.mp4", "--size", "640x480")[1]
