import cv2
import numpy as np
import pytest

from tests.support.images import make_square_frame
from tests.support.media import read_all_frames, write_recording


@pytest.fixture(params=["image", "video"])
def transparent_input(request):
    """A file with one transparent and one semi-transparent patch inside the salient square."""
    image = np.dstack([make_square_frame(), np.full((120, 160), 255, np.uint8)])
    image[45:55, 35:45] = (0, 255, 0, 0)
    image[35:40, 25:30] = (200, 220, 240, 128)
    if request.param == "video":
        return write_recording("a.mov", "png", [image], pixel_format="rgba")
    cv2.imwrite("a.png", image)
    return "a.png"


def test_input_is_composited_on_white(transparent_input):
    assert read_all_frames(transparent_input)[0].image[50, 40].tolist() == [255, 255, 255]


def test_cutout_restores_input_alpha(invoke_run, transparent_input):
    invoke_run(transparent_input, "-o", "out.png", "--view", "cutout")
    cutout = cv2.imread("out.png", cv2.IMREAD_UNCHANGED)
    assert not cutout[45:55, 35:45].any()
    assert cutout[37, 27].tolist() == pytest.approx([200, 220, 240, 128], abs=2)
