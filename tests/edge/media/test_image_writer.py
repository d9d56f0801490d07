import io

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from edge import InputError, write_picture
from edge.media.image_writer import encode_image


@given(st.integers(1, 70), st.integers(1, 70), st.sampled_from([(), (1,), (3,), (4,)]))
def test_png_round_trips_through_other_decoders(height, width, channel_shape):
    expected = np.random.default_rng(0).integers(0, 256, (height, 2 * width, *channel_shape), np.uint8)[:, ::2]
    data = encode_image(expected, ".png")
    Image.open(io.BytesIO(data)).verify()
    actual = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED)
    assert np.array_equal(np.atleast_3d(actual), np.atleast_3d(expected))


@pytest.mark.parametrize("shape", [(700, 900), (300, 700, 3), (3, 70_000, 4)])
def test_png_of_several_strips_round_trips(shape):
    expected = np.random.default_rng(0).integers(0, 256, shape, np.uint8)
    data = encode_image(expected, ".png")
    assert np.array_equal(cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED), expected)


@pytest.mark.parametrize("array", [np.zeros((4, 4, 3)), np.zeros((4, 4, 2), np.uint8), np.zeros((0, 4), np.uint8)])
def test_invalid_array_is_rejected(array):
    with pytest.raises(InputError, match="image to write"):
        write_picture("a.png", array)
