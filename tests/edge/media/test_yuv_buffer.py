import numpy as np
import pytest

from edge.media.yuv_buffer import create_yuv_frame


@pytest.mark.parametrize("pixel_format", ["nv12", "yuv420p"])
@pytest.mark.parametrize("height", [8, 10])
def test_frame_has_the_pixels_of_the_buffer(pixel_format, height):
    buffer = np.random.default_rng(0).integers(0, 256, (height * 3 // 2, 18), np.uint8)
    assert np.array_equal(create_yuv_frame(buffer, pixel_format).to_ndarray(), buffer)
