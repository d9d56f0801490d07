import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge import Saliency, write_picture
from edge.frame_ops.composition import DEFAULT_CURVE
from edge.postprocess.refinement import refine_matte
from tests.support.images import compute_mean_abs_error, load_photo
from tests.support.scenes import add_noise

SIZE = (1280, 960)
CORNERS = np.array([[300, 200], [950, 260], [1050, 700], [600, 820], [240, 600]])


def make_product_alpha():
    return cv2.fillPoly(np.zeros(SIZE[::-1], np.uint8), [CORNERS], 255, cv2.LINE_AA)


def make_product_photo(subject_color=(230, 225, 210), background_color=(40, 50, 30)):
    alpha = make_product_alpha()[..., None] / 255
    return add_noise(alpha * subject_color + (1 - alpha) * background_color, 2)


def make_coarse_matte(shift=0):
    """Return the product's outline as a network gives it: small, soft and wavy."""
    y, x = np.mgrid[:320, :320].astype(np.float32)
    matte = cv2.GaussianBlur(cv2.resize(make_product_alpha(), (320, 320), interpolation=cv2.INTER_AREA), (0, 0), 1.2)
    return cv2.remap(matte, x + np.sin(y / 3) + shift, y + np.sin(x / 3), cv2.INTER_LINEAR)


@pytest.mark.parametrize("shift", [-1, 0, 1])
@pytest.mark.parametrize("colors", [((30, 30, 160), (235, 235, 235)), ((200, 180, 60), (90, 100, 110))])
def test_hard_edge_is_recovered_within_two_pixels(colors, shift):
    expected = make_product_alpha()
    is_on_edge = cv2.morphologyEx(expected, cv2.MORPH_GRADIENT, np.ones((5, 5), np.uint8)) > 0
    errors = cv2.absdiff(refine_matte(make_product_photo(*colors), make_coarse_matte(shift)), expected)
    assert (errors[~is_on_edge] > 32).sum() < 0.01 * is_on_edge.sum()


def test_matte_decides_where_the_image_has_no_edge():
    matte = make_coarse_matte()
    expected = DEFAULT_CURVE.create_lookup_table()[cv2.resize(matte, SIZE)]
    actual = refine_matte(make_product_photo((120, 120, 120), (120, 120, 120)), matte)
    assert cv2.absdiff(actual, expected).max() < 64


def test_pixels_outside_the_band_ignore_their_color():
    matte = make_coarse_matte()
    alpha = refine_matte(load_photo(size=SIZE), matte)
    kernel = np.ones((81, 81), np.uint8)
    assert (alpha[cv2.erode(make_product_alpha(), kernel) == 255] == 255).all()
    assert not alpha[cv2.dilate(make_product_alpha(), kernel) == 0].any()


@given(st.integers(1, 500), st.integers(1, 500), st.sampled_from([0, 255]), st.integers(0, 99))
def test_uniform_matte_is_unchanged_at_any_size(width, height, level, seed):
    image = np.random.default_rng(seed).integers(0, 256, (height, width, 3), np.uint8)
    assert np.array_equal(refine_matte(image, np.full((320, 320), level, np.uint8)), np.full((height, width), level))


def compute_alpha_error(cutout):
    return compute_mean_abs_error(cutout[..., 3], make_product_alpha())


@pytest.mark.parametrize("options", [{}, {"edges": "guided"}, {"roi": (200, 150, 900, 720)}], ids=str)
def test_still_image_is_refined(tiny_model_path, options):
    with (
        Saliency(tiny_model_path, "onnxruntime", **options) as refining_model,
        Saliency(tiny_model_path, "onnxruntime", **options | {"edges": "bilinear"}) as bilinear_model,
    ):
        refined_error = compute_alpha_error(refining_model.render(make_product_photo(), "cutout"))
        assert refined_error < 0.5 * compute_alpha_error(bilinear_model.render(make_product_photo(), "cutout"))


def test_image_file_gives_the_cutout_of_its_array(brightness_model):
    write_picture("product.png", make_product_photo())
    (result,) = brightness_model.stream("product.png")
    assert np.array_equal(result.render("cutout"), brightness_model.render(make_product_photo(), "cutout"))


@pytest.mark.parametrize("name", ["astronaut", "chelsea", "coffee"])
def test_opaque_pixels_of_a_refined_cutout_are_the_source_pixels(default_model, name):
    image = load_photo(name, (800, 600))
    cutout = default_model.render(image, "cutout")
    is_opaque = cutout[..., 3] == 255
    assert is_opaque.mean() > 0.1
    assert np.array_equal(cutout[is_opaque, :3], image[is_opaque])
    assert np.array_equal(default_model.render(image, "replace")[is_opaque], image[is_opaque])
