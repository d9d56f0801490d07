"""Views of a reframed result, on the CPU."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

from edge import View
from edge.core.types import Box, Size
from edge.frame_ops.framing import Framing
from edge.postprocess.segmented_frame import compute_frame_mask
from edge.views import VIEWS
from edge.views.boxes import TARGET_COLOR
from edge.views.rendering import render_view
from tests.support.images import compute_mean_abs_error, load_photo
from tests.support.reframing import make_still_result

SUBJECT_BOX = Box(400, 100, 120, 200)
PRODUCT_OPTIONS = {"crop": "subject", "margin": 0, "output_size": "400x400"}


@pytest.fixture(scope="module")
def image():
    return load_photo("coffee", (640, 480))


@pytest.mark.parametrize("roi", [None, (20, 10, 600, 400)])
@pytest.mark.parametrize("refines_edges", [False, True])
@pytest.mark.parametrize("view_name", ["original", "mask", "overlay", "cutout", "replace"])
def test_cropped_view_equals_crop_of_whole_view(image, view_name, refines_edges, roi):
    result = replace(make_still_result([SUBJECT_BOX], image, roi=roi, crop="9:16"), refines_edges=refines_edges)
    expected = result.framing.box.crop(render_view(replace(result, framing=None), View(view_name)))
    assert compute_mean_abs_error(render_view(result, View(view_name)), expected) < 0.1


def test_original_view_is_exact_copy(image):
    rendered = render_view(make_still_result([SUBJECT_BOX], image), View("original"))
    assert np.array_equal(rendered, image)
    assert not np.shares_memory(rendered, image)


@pytest.mark.parametrize("view_name", VIEWS)
@pytest.mark.parametrize("output_size", [(1, 1), (33, 700)])
def test_every_view_has_output_size(image, view_name, output_size):
    result = make_still_result([SUBJECT_BOX], image, crop="1:1", output_size=output_size)
    assert Size.from_shape(render_view(result, View(view_name)).shape) == output_size


@pytest.mark.parametrize(
    ("view", "expected_color"),
    [(View("replace", "white"), 255), (View("cutout"), 0), (View("mask"), 0), (View("original"), 0)],
    ids=repr,
)
def test_padding_has_background_of_view(image, view, expected_color):
    rendered = render_view(make_still_result([SUBJECT_BOX], image, **PRODUCT_OPTIONS), view)
    assert (rendered[:, :78] == expected_color).all() and (rendered[:, 322:] == expected_color).all()


def test_background_image_fills_padding(image):
    background = load_photo("chelsea", (400, 400))
    rendered = render_view(make_still_result([SUBJECT_BOX], image, **PRODUCT_OPTIONS), View("replace", background))
    assert np.array_equal(rendered[:, :78], background[:, :78])


def test_padding_does_not_darken_blur():
    result = make_still_result([SUBJECT_BOX], np.full((480, 640, 3), 200, np.uint8), output_size="400x400")
    assert render_view(result, View("blur")).min() >= 199


@pytest.mark.parametrize("view_name", ["cutout", "original"])
def test_source_transparency_is_reframed(image, view_name):
    result = make_still_result([SUBJECT_BOX], image, **PRODUCT_OPTIONS)
    result.origin.alpha = np.full((480, 640), 255, np.uint8)
    result.origin.alpha[200:] = 100
    assert render_view(result, View(view_name))[[100, 300], 200, 3].tolist() == [255, 100]


def test_original_view_of_transparent_source_is_bgr_for_opaque_format(image):
    result = make_still_result([SUBJECT_BOX], image)
    result.origin.alpha = np.zeros((480, 640), np.uint8)
    assert np.array_equal(render_view(result, View("original").to_opaque()), image)


def test_boxes_are_drawn_in_output_coordinates():
    boxes = [SUBJECT_BOX, (10, 300, 60, 60)]
    result = make_still_result(boxes, np.zeros((480, 640, 3), np.uint8), crop="1:2", output_size="480x960")
    rendered = render_view(result, View("boxes", opacity=0))
    x, y, width, height = cv2.boundingRect(cv2.inRange(rendered[250:], TARGET_COLOR, TARGET_COLOR))
    assert (x, x + width, 250 + y + height) == pytest.approx((120, 360, 600), abs=3)
    assert not rendered[610:].any()


@pytest.mark.parametrize("output_size", ["300x300", "97x97", "20x20"])
def test_reduction_does_not_alias(output_size):
    noise = np.random.default_rng(0).integers(0, 256, (640, 640, 3), np.uint8)
    result = make_still_result([], noise, output_size=output_size)
    expected = cv2.resize(noise, result.framing.output_size, interpolation=cv2.INTER_AREA)
    assert render_view(result, View("original")).std() < 1.4 * expected.std()


def test_mask_of_large_crop_is_aligned_with_frame_mask():
    result = make_still_result([(900, 300, 400, 500)], np.zeros((1200, 2000, 3), np.uint8))
    result.framing = Framing.from_box(Box(333, 0, 1200, 1200))
    expected = result.framing.box.crop(compute_frame_mask(result))
    assert cv2.absdiff(render_view(result, View("mask")), expected).max() < 16
