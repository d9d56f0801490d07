import argparse
from dataclasses import dataclass

import pytest

from edge import InputError
from edge.core.options import declare_option
from edge.views import VIEWS, add_view_arguments, create_view
from edge.views.mask import Mask


@dataclass
class CustomRenderer(Mask):
    gain: float = declare_option(1.0, "for --view custom", type=float)


def parse_view(*argv, is_cropped=False):
    parser = argparse.ArgumentParser()
    add_view_arguments(parser)
    return create_view(parser.parse_args(argv), is_cropped)


@pytest.mark.parametrize(
    ("argv", "expected"),
    [
        ([], "overlay"),
        (["--tint", "red"], "overlay"),
        (["--blur-strength", "2"], "blur"),
        (["--background", "red"], "replace"),
        (["--background", ""], "overlay"),
    ],
)
def test_options_imply_view(argv, expected):
    assert parse_view(*argv).name == expected


@pytest.mark.parametrize(
    ("argv", "expected"), [([], "original"), (["--tint", "red"], "overlay"), (["--background", "red"], "replace")]
)
def test_crop_is_not_tinted_by_default(argv, expected):
    assert parse_view(*argv, is_cropped=True).name == expected


@pytest.mark.parametrize("option", ["--tint", "--background"])
def test_color_level_above_255_raises_input_error(option):
    with pytest.raises(InputError, match="color"):
        parse_view(option, "rgb(999,0,0)")


def test_omitted_option_has_default_of_selected_view():
    assert parse_view("--view", "boxes").renderer.opacity == 0.25


def test_option_of_another_view_is_rejected():
    with pytest.raises(InputError, match="--view blur does not accept background='red'"):
        parse_view("--view", "blur", "--background", "red")


def test_options_of_different_views_are_rejected():
    with pytest.raises(InputError, match="No view accepts tint='red', strength=2"):
        parse_view("--tint", "red", "--blur-strength", "2")


def test_registered_renderer_adds_its_options(monkeypatch):
    monkeypatch.setitem(VIEWS, "custom", f"{__name__}:CustomRenderer")
    assert parse_view("--gain", "3").renderer == CustomRenderer(gain=3)
