"""Properties of the input that an image output preserves."""

import io
import subprocess
import sys
from fractions import Fraction

import numpy as np
import pytest
from PIL import ExifTags, Image, ImageCms

from edge import read_picture, write_picture
from tests.support.images import make_square_frame
from tests.support.media import write_recording


@pytest.mark.parametrize("suffix", ["png", "jpg", "tif"])
def test_dpi_is_preserved(invoke_run, suffix):
    Image.new("RGB", (64, 64)).save("a.jpg", dpi=(300, 300))
    invoke_run("a.jpg", "-o", f"out.{suffix}")
    with Image.open(f"out.{suffix}") as image:
        assert tuple(map(float, image.info["dpi"])) == pytest.approx((300, 300), abs=0.1)


def test_non_square_pixels_are_resampled(invoke_run):
    invoke_run(write_recording("a.mp4", sample_aspect_ratio=Fraction(2)), "-o", "out.png")
    assert read_picture("out.png").shape == (120, 320, 3)


AUTHOR = "Studio Größe".encode()
COPYRIGHT = "© 2027".encode("latin-1")
SUFFIXES_WITH_METADATA = ["png", "jpg", "webp", "tif"]


def write_tagged_photo(path):
    exif = Image.Exif()
    exif.update({ExifTags.Base.Artist: AUTHOR, ExifTags.Base.Copyright: COPYRIGHT, ExifTags.Base.Orientation: 6})
    exif[ExifTags.IFD.GPSInfo] = {ExifTags.GPS.GPSLatitudeRef: "N", ExifTags.GPS.GPSLatitude: (48.0, 51.0, 30.0)}
    Image.fromarray(make_square_frame()).save(path, exif=exif)
    return path


def read_exif(path):
    with Image.open(path) as image:
        return dict(image.getexif())


@pytest.mark.parametrize("input_suffix", ["jpg", "png"])
@pytest.mark.parametrize("suffix", SUFFIXES_WITH_METADATA)
def test_authorship_is_preserved_byte_for_byte(invoke_run, input_suffix, suffix):
    invoke_run(write_tagged_photo(f"a.{input_suffix}"), "--view", "cutout", "-o", f"out.{suffix}")
    exif = read_exif(f"out.{suffix}")
    assert exif[ExifTags.Base.Artist].encode("latin-1") == AUTHOR
    assert exif[ExifTags.Base.Copyright].encode("latin-1") == COPYRIGHT


@pytest.mark.parametrize("tag", [ExifTags.IFD.GPSInfo, ExifTags.Base.Orientation], ids=["gps", "orientation"])
@pytest.mark.parametrize("suffix", SUFFIXES_WITH_METADATA)
def test_other_exif_fields_are_removed(invoke_run, suffix, tag):
    invoke_run(write_tagged_photo("a.jpg"), "-o", f"out.{suffix}")
    assert tag in read_exif("a.jpg")
    assert tag not in read_exif(f"out.{suffix}")


@pytest.mark.parametrize("suffix", SUFFIXES_WITH_METADATA)
def test_color_output_has_an_srgb_profile(suffix):
    write_picture(f"out.{suffix}", make_square_frame())
    with Image.open(f"out.{suffix}") as image:
        assert ImageCms.getProfileDescription(io.BytesIO(image.info["icc_profile"])).startswith("sRGB")


def test_mask_has_no_color_profile():
    write_picture("out.png", make_square_frame()[..., 0])
    with Image.open("out.png") as image:
        assert "icc_profile" not in image.info


def test_profile_does_not_hold_the_current_date():
    write_picture("out.png", make_square_frame())
    with Image.open("out.png") as image:
        creation_year = int.from_bytes(image.info["icc_profile"][24:26], "big")
    assert creation_year < 2001


def test_image_on_standard_output_is_the_png_file(invoke_run, tiny_model_path):
    argv = [write_tagged_photo("a.jpg"), "--view", "cutout"]
    invoke_run(*argv, "-o", "expected.png")
    command = [sys.executable, "-m", "edge.run_camera", *argv, "-o", "-", "--model", tiny_model_path]
    data = subprocess.run([*command, "--backend", "onnxruntime"], stdout=subprocess.PIPE, check=True).stdout
    with Image.open(io.BytesIO(data)) as actual, Image.open("expected.png") as expected:
        assert (actual.format, actual.mode) == ("PNG", "RGBA")
        assert np.array_equal(actual, expected)
