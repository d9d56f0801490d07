from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge.core.types import Box, Size
from edge.frame_ops.framing import intersect_boxes
from tests.support.reframing import make_blank_image, make_still_result

SIZES = st.builds(Size, st.integers(1, 900), st.integers(1, 900))


def find_framing(boxes, size=(640, 320), **options):
    return make_still_result(boxes, make_blank_image(Size(*size)), **options).framing


def test_subject_is_centered():
    assert find_framing([(400, 100, 100, 100)], crop="1:1").box == (290, 0, 320, 320)


def test_image_with_no_subject_gives_center():
    assert find_framing([], crop="1:1").box == (160, 0, 320, 320)


def test_subjects_that_fit_together_are_both_kept():
    assert find_framing([(200, 100, 100, 100), (440, 100, 60, 60)], crop="1:1").box == (190, 0, 320, 320)


def test_subjects_that_do_not_fit_together_give_the_target():
    assert find_framing([(20, 100, 90, 90), (400, 100, 100, 100)], crop="1:1").box == (290, 0, 320, 320)


def test_tall_subject_keeps_its_top_although_its_base_is_larger():
    box = find_framing([(140, 100, 40, 200), (20, 300, 280, 340)], size=(320, 640), crop="1:1").box
    assert 85 <= box.y < 100


def test_wide_subject_keeps_its_top():
    box = find_framing([(20, 200, 600, 100), (540, 40, 20, 160)], crop="1:1").box
    assert box.x < 540 < 560 < box.x + box.width


def test_wide_subject_in_region_of_interest_is_located_in_frame_coordinates():
    result = make_still_result([(0, 100, 600, 4), (380, 0, 200, 300)], roi=(200, 80, 640, 320), crop="9:16")
    assert 510 <= result.framing.box.x <= 580


def test_thin_connection_between_subjects_is_not_framed():
    boxes = [(50, 100, 150, 300), (200, 240, 400, 4), (600, 100, 140, 300)]
    box = make_still_result(boxes, crop="9:16").framing.box
    assert box.x <= 52 and box.x + box.width >= 200


def test_aspect_ratio_accounts_for_pixel_aspect():
    framing = find_framing([], crop="1:1", pixel_aspect=Fraction(2))
    assert (framing.output_size, framing.pixel_aspect) == ((160, 320), 2)


def test_output_size_has_square_pixels():
    framing = find_framing([], output_size="400x400", pixel_aspect=Fraction(2))
    assert (framing.placement, framing.pixel_aspect) == ((0, 150, 400, 100), None)


def test_rounding_of_output_size_adds_no_padding():
    assert not find_framing([], crop="16:9", output_size="854x480").has_padding


def test_trim_encloses_every_subject_with_margin():
    boxes = [(100, 100, 100, 100), (400, 120, 60, 100), (620, 2, 12, 12)]
    assert find_framing(boxes, crop="subject", margin=10).box == (90, 90, 380, 140)


def test_trim_with_no_subject_keeps_whole_image():
    assert find_framing([], crop="subject").box == (0, 0, 640, 320)


def test_trimmed_subject_at_edge_of_image_is_centered_in_output():
    framing = find_framing([(0, 100, 80, 30)], crop="subject", margin=10, output_size="1000x1000")
    assert (framing.box, framing.placement) == ((0, 90, 90, 50), (100, 250, 900, 500))


@given(
    size=SIZES,
    output_size=st.none() | SIZES,
    crop=st.sampled_from([None, "subject", "1:1", "9:16", "100:1", "1:100"]),
    corners=st.tuples(*[st.floats(0, 1)] * 4),
)
def test_any_framing_lies_within_frame_and_output(size, output_size, crop, corners):
    x, y, width, height = (fraction * side for fraction, side in zip(corners, size * 2, strict=True))
    framing = find_framing([(x, y, width, height)], size, crop=crop, output_size=output_size)
    assert intersect_boxes(framing.box, Box(0, 0, *size)) == framing.box
    assert intersect_boxes(framing.placement, Box(0, 0, *framing.output_size)) == framing.placement
    assert framing.output_size == (output_size or framing.box.size)


@pytest.mark.parametrize("crop", [None, "subject", "9:16"])
@pytest.mark.parametrize("output_size", ["1000x1000", "1600x400", "300x900"])
def test_subject_is_never_stretched(crop, output_size):
    scale_x, scale_y = find_framing([(100, 60, 300, 120)], crop=crop, output_size=output_size).scale
    assert scale_x == pytest.approx(scale_y, rel=0.01)
