import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from edge.model.expected_masks import ExpectedMasks


@given(st.integers(1, 40), st.integers(1, 40), st.booleans())
def test_json_round_trip_error_is_far_below_every_tolerance(height, width, fits_fp16):
    expected = ExpectedMasks.from_masks(np.random.default_rng(0).random((5, height, width), np.float32), fits_fp16)
    actual = ExpectedMasks.from_json(expected.to_json(), "a file")
    assert (actual.input_size, actual.fits_fp16) == ((width, height), fits_fp16)
    assert np.abs(actual.masks - expected.masks).max() < 1e-5
