import pickle
from fractions import Fraction

import numpy as np
import pytest

from edge import InputError
from edge.postprocess.reframing.options import ReframingOptions


@pytest.mark.parametrize("crop", ["9:16", "9/16", "4.5:8", "0.5625", (9, 16), [1080, 1920], 9 / 16, Fraction(9, 16)])
def test_aspect_ratio_notations_are_equivalent(crop):
    assert ReframingOptions(crop).crop == Fraction(9, 16)


@pytest.mark.parametrize(("margin", "expected_pixels"), [(None, 10), ("10%", 20), ("0.1", 20), (0, 0), ("30", 30)])
def test_margin_is_pixels_or_fraction_of_longer_side(margin, expected_pixels):
    assert ReframingOptions("subject", margin).get_margin_pixels((100, 200)) == expected_pixels


@pytest.mark.parametrize("output_size", ["1080x1920", (1080, 1920), np.array([1080, 1920])])
def test_output_size_notations_are_equivalent(output_size):
    assert ReframingOptions(output_size=output_size).output_size == (1080, 1920)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *[("crop", crop) for crop in ("", "0:1", "1:0", "-9:16", "9x16", "1:101", True, np.nan, (1, 2, 3), ("a", 1))],
        *[("margin", margin) for margin in ("wide", -1, "nan", "inf", 10_001, True, (1, 2))],
        *[("output_size", size) for size in ("0x10", "big", "12", 100, (1.5, 2), (1, 16_385), (16_000, 16_000))],
    ],
)
def test_invalid_value_raises_error_that_names_its_option(name, value):
    with pytest.raises(InputError, match=name):
        ReframingOptions(**{"crop": "subject", name: value})


def test_margin_requires_subject_crop():
    with pytest.raises(InputError, match="only to crop='subject'"):
        ReframingOptions("1:1", margin=0.1)


def test_overriding_subject_crop_with_ratio_discards_margin():
    options = ReframingOptions("subject", 0.1, (64, 64)).apply_overrides(crop="1:1", margin=None, output_size=None)
    assert options == ReframingOptions("1:1", None, (64, 64))


def test_options_round_trip_through_fields_and_pickle():
    options = ReframingOptions("2.39:1", output_size="640x268")
    assert ReframingOptions(**vars(options)) == pickle.loads(pickle.dumps(options)) == options
