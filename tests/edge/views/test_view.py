import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge import InputError, View
from edge.frame_ops.composition import CUTOUT_CURVE, DEFAULT_CURVE
from edge.frame_ops.cpu_composite import composite_bgr
from edge.postprocess.matte import compute_matte
from edge.postprocess.options import DEFAULT_MIN_AREA_FRACTION
from edge.views.base import FrameSampler
from edge.views.overlay import Overlay
from tests.support.images import compute_mean_abs_error, load_photo
from tests.support.scenes import make_disc_alpha, quantize_alpha

RED = np.array([0, 0, 255])
GREEN = np.array([0, 200, 0])
EMPTY_MASK = np.zeros((120, 160), np.uint8)


@pytest.fixture(scope="module")
def frame():
    return load_photo(size=(640, 480))


@pytest.fixture(scope="module")
def disc_mask():
    return quantize_alpha(make_disc_alpha())


@pytest.fixture(scope="module")
def left_half_mask():
    mask = np.zeros((480, 640), np.uint8)
    mask[:, :320] = 255
    return mask


@given(st.integers(1, 700), st.integers(1, 500), st.integers(0, 99))
def test_views_match_floating_point_blend(height, width, seed):
    random = np.random.default_rng(seed)
    frame, background = random.integers(0, 256, (2, height, width, 3), np.uint8)
    mask = cv2.resize(random.choice(np.uint8([0, 0, 0, 90, 255]), (5, 5)), (width, height))
    matte = compute_matte(mask, 0.5, DEFAULT_MIN_AREA_FRACTION)[..., None]
    alpha = DEFAULT_CURVE.create_lookup_table()[matte] / 255
    assert np.abs(View("overlay").render(frame, mask) - (alpha / 2 * Overlay.tint + (1 - alpha / 2) * frame)).max() <= 1
    alpha = CUTOUT_CURVE.create_lookup_table()[matte] / 255
    subject = View("cutout").render(frame, mask)
    assert np.array_equal(subject[..., 3:], (alpha * 255).round())
    expected = alpha * subject[..., :3] + (1 - alpha) * background
    assert np.abs(View("replace", background).render(frame, mask) - expected).max() <= 1


def make_random_scene(seed):
    """Return a noise frame, and a smooth mask in which much of the subject is uncertain."""
    random = np.random.default_rng(seed)
    frame = random.integers(0, 256, (150, 200, 3), np.uint8)
    return frame, cv2.resize(random.choice(np.uint8([0, 150, 200, 230, 248, 255]), (12, 16)), (200, 150))


@given(st.integers(0, 999))
def test_opaque_pixels_are_the_source_pixels(seed):
    frame, mask = make_random_scene(seed)
    cutout = View("cutout").render(frame, mask)
    is_opaque = cutout[..., 3] == 255
    assert is_opaque.any()
    assert np.array_equal(cutout[is_opaque, :3], frame[is_opaque])
    assert np.array_equal(View("replace").render(frame, mask)[is_opaque], frame[is_opaque])


@given(st.integers(0, 999))
def test_foreground_estimate_tends_to_the_source_as_alpha_tends_to_one(seed):
    frame, mask = make_random_scene(seed)
    cutout = View("cutout").render(frame, mask)
    errors = cv2.absdiff(cutout[..., :3], frame).max(axis=2)
    transparency = 255 - cutout[..., 3].astype(int)
    assert (errors <= 5 * transparency).all()


@given(st.integers(0, 999), st.floats(1, 5), st.booleans())
def test_cutout_has_no_fringe_of_the_original_background(seed, mask_sigma, is_in_focus):
    subject_color, background_color = np.random.default_rng(seed).integers(0, 256, (2, 3))
    alpha = make_disc_alpha(sigma=0 if is_in_focus else mask_sigma)[..., None]
    frame = (alpha * subject_color + (1 - alpha) * background_color).round().astype(np.uint8)
    cutout = View("cutout").render(frame, quantize_alpha(make_disc_alpha(sigma=mask_sigma)))
    visible_pixels = cutout[cutout[..., 3] > 0]
    visible_errors = np.abs(visible_pixels[:, :3] - subject_color) * (visible_pixels[:, 3:] / 255)
    assert (visible_errors <= np.abs(background_color - subject_color) / 20 + 1).all()


def test_cutout_keeps_only_subject_pixels(frame, left_half_mask):
    image = View("cutout").render(frame, left_half_mask)
    assert np.array_equal(image[:, :320], cv2.cvtColor(frame[:, :320], cv2.COLOR_BGR2BGRA))
    assert not image[:, 320:].any()


def test_blur_affects_only_background(frame, left_half_mask):
    image = View("blur").render(frame, left_half_mask)
    assert np.array_equal(image[:, :320], frame[:, :320])
    assert cv2.Laplacian(image[:, 320:], cv2.CV_32F).std() < cv2.Laplacian(frame[:, 320:], cv2.CV_32F).std() / 5


def test_background_accepts_color():
    assert View("replace", "#102030").render(load_photo(), EMPTY_MASK)[0, 0].tolist() == [0x30, 0x20, 0x10]


def test_background_accepts_image_file():
    cv2.imwrite("background.png", load_photo("coffee", (320, 240)))
    image = View("replace", "background.png").render(load_photo(), EMPTY_MASK)
    assert compute_mean_abs_error(image, load_photo("coffee")) < 3


@pytest.mark.parametrize("mask_sigma", [2, 5])
@pytest.mark.parametrize("is_in_focus", [True, False])
class TestRedDiscOnGreen:
    @pytest.fixture
    def alpha(self, mask_sigma, is_in_focus):
        return make_disc_alpha(sigma=0 if is_in_focus else mask_sigma)

    @pytest.fixture
    def frame(self, alpha):
        return (alpha[..., None] * RED + (1 - alpha[..., None]) * GREEN).round().astype(np.uint8)

    @pytest.fixture
    def mask(self, mask_sigma):
        return quantize_alpha(make_disc_alpha(sigma=mask_sigma))

    def test_blur_has_no_halo(self, alpha, frame, mask):
        assert np.abs(View("blur").render(frame, mask).astype(int) - frame)[alpha < 0.03].max() <= 8

    def test_replace_has_no_color_fringe(self, frame, mask):
        assert View("replace", "black").render(frame, mask)[..., 1].max() <= 200 / 20


def test_opaque_overlay_has_tint_color(frame, disc_mask):
    assert View("overlay", tint="red", opacity=1).render(frame, disc_mask)[240, 320].tolist() == [0, 0, 255]


def test_blur_strength_reduces_background_contrast(frame, disc_mask):
    contrasts = [View("blur", strength=strength).render(frame, disc_mask)[:100].std() for strength in (0.3, 1, 5)]
    assert contrasts[0] > contrasts[1] > contrasts[2]


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("mask", {"tint": "red"}, "does not accept tint='red'"),
        ("overlay", {"tint": "absent"}, "tint='absent' is not a color"),
        ("overlay", {"opacity": 2}, "opacity=2"),
        ("blur", {"strength": 0}, "strength=0"),
        ("replace", {"background": "absent.png"}, "background='absent.png' is neither a file nor a color"),
        ("absent", {}, "'absent' is not a view name"),
    ],
)
def test_invalid_option_is_rejected(name, options, message):
    with pytest.raises(InputError, match=message):
        View(name, **options)


@pytest.mark.parametrize(("x", "y"), [(0, 200), (620, 200), (300, 0), (300, 460), (620, 0)])
def test_box_label_is_inside_the_frame(x, y):
    def count_label_pixels(left, top):
        """The frame is white, so only the label's text is dark."""
        mask = np.zeros((480, 640), np.uint8)
        mask[top : top + 20, left : left + 20] = 255
        return (View("boxes", opacity=0).render(np.full((480, 640, 3), 255, np.uint8), mask)[..., 2] < 128).sum()

    assert count_label_pixels(x, y) == count_label_pixels(300, 200) > 0


def test_boxes_view_draws_bounding_box(disc_mask):
    is_drawn = View("boxes", opacity=0).render(np.zeros((480, 640, 3), np.uint8), disc_mask).any(axis=2)
    assert is_drawn[358:362, 201:440].any(axis=0).all()
    assert not is_drawn[365:].any()


@pytest.mark.parametrize("view", [View("overlay", opacity=0.3), View("blur")], ids=repr)
def test_wide_frame_matches_floating_point_blend(view):
    frame = np.random.default_rng(0).integers(0, 256, (300, 2000, 3), np.uint8)
    matte = cv2.resize(np.uint8([[0, 255, 255, 255, 0, 255, 255]] * 2 + [[0, 0, 255, 255, 0, 0, 100]]), (2000, 300))
    composition = view.renderer.compose(FrameSampler((2000, 300), lambda size: cv2.resize(frame, size)), matte)
    layers = composition.foreground, composition.background
    foreground, background = (frame if layer is None else cv2.resize(layer, (2000, 300)) for layer in layers)
    alpha = composition.opacity * DEFAULT_CURVE.create_lookup_table()[matte][..., None] / 255
    assert np.abs(composite_bgr(frame, composition) - (alpha * foreground + (1 - alpha) * background)).max() <= 1


@pytest.mark.parametrize(
    ("mask", "message"),
    [
        (np.zeros((120, 160)), "mask must have dtype uint8, not float64"),
        (np.zeros((120, 160), bool), "mask must have dtype uint8, not bool"),
        (np.zeros((120, 160, 3), np.uint8), r"mask must have shape HxW, not \(120, 160, 3\)"),
        (np.zeros((0, 0), np.uint8), "mask must have shape HxW"),
        (None, "mask must be a NumPy array, not NoneType"),
    ],
)
def test_invalid_mask_raises_input_error(frame, mask, message):
    with pytest.raises(InputError, match=message):
        View().render(frame, mask)


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (np.zeros((120, 160, 3)), "frame must have dtype uint8, not float64"),
        (np.zeros((120, 160, 4), np.uint8), r"frame must have shape HxWx3 \(BGR\), not \(120, 160, 4\)"),
        (np.zeros((120, 160), np.uint8), "frame must have shape HxWx3"),
        ("photo.jpg", "frame must be a NumPy array, not str"),
    ],
)
def test_invalid_frame_raises_input_error(frame, message):
    with pytest.raises(InputError, match=message):
        View().render(frame, EMPTY_MASK)


@pytest.mark.parametrize(
    ("view", "expected"),
    [
        (View(), "View('overlay')"),
        (View("blur", strength=2), "View('blur', strength=2)"),
        (View("replace", "white"), "View('replace', background='white')"),
        (View("replace", np.zeros((4, 6, 3), np.uint8)), "View('replace', background=<6x4 image>)"),
    ],
)
def test_repr_shows_explicit_options(view, expected):
    assert repr(view) == expected
