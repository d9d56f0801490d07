import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge import View
from edge.postprocess.matte import compute_matte
from tests.support.images import load_photo
from tests.support.scenes import make_disc_alpha, quantize_alpha


@pytest.fixture
def noisy_mask():
    """A disc with a small uncertain hole, a small separate component and a low probability everywhere else."""
    mask = np.maximum(quantize_alpha(make_disc_alpha()), 40)
    mask[235:245, 315:325] = 120
    mask[20:25, 20:25] = 255
    return mask


def render_cutout_alpha(mask):
    return View("cutout").render(np.zeros((*mask.shape, 3), np.uint8), mask)[..., 3]


def test_matte_removes_mask_noise(noisy_mask):
    assert np.array_equal(render_cutout_alpha(noisy_mask), quantize_alpha(make_disc_alpha()))


def test_mask_view_bypasses_matte(noisy_mask):
    assert np.array_equal(View("mask").render(load_photo(size=(640, 480)), noisy_mask), noisy_mask)


def test_large_hole_is_not_filled():
    assert render_cutout_alpha(quantize_alpha(make_disc_alpha() - make_disc_alpha(60)))[240, 320] == 0


def test_hole_filling_is_continuous_in_hole_size():
    disc = make_disc_alpha(200)
    masks = (quantize_alpha(disc - 0.55 * make_disc_alpha(radius)) for radius in range(10, 40))
    levels = [int(compute_matte(mask, 0.5, 0.001)[240, 320]) for mask in masks]
    assert (levels[0], levels[-1]) == (255, 115)
    assert np.abs(np.diff(levels)).max() < 64


def compute_hole_level(hole_level, radius=12):
    mask = quantize_alpha(make_disc_alpha(200))
    mask[make_disc_alpha(radius) > 0] = hole_level
    return int(compute_matte(mask, 0.5, 0.001)[240, 320])


@given(st.integers(0, 32), st.integers(3, 40))
def test_confident_background_in_a_hole_is_not_filled(hole_level, radius):
    assert compute_hole_level(hole_level, radius) == hole_level


def test_hole_filling_is_continuous_in_hole_level():
    levels = [compute_hole_level(hole_level) for hole_level in range(192)]
    assert levels[-1] == 255
    assert np.abs(np.diff(levels)).max() <= 10
