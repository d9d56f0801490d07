import contextlib
import io
import struct
import zlib
from pathlib import Path

import cv2
import numpy as np
import pillow_heif
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageCms, TiffImagePlugin

from edge import InputError, read_picture
from edge.media import image_reader
from edge.media.image_metadata import get_srgb_profile
from edge.media.image_reader import ImageTooLargeError, count_pages, decode_image
from tests.support.images import compute_mean_abs_error, load_photo, make_gamma_profile, make_square_frame

TRANSPOSE_BY_ORIENTATION = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_90,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_270,
}


@pytest.fixture(scope="module")
def photo():
    return load_photo()


def convert_to_pil(image):
    return Image.fromarray(image[..., ::-1])


def make_display_p3_profile():
    """Return LittleCMS's sRGB profile with Display P3's primaries and another description."""
    data = bytearray(ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes())
    primaries = {b"rXYZ": (0.5151, 0.2412, -0.001), b"gXYZ": (0.292, 0.6922, 0.0419), b"bXYZ": (0.1571, 0.0666, 0.7841)}
    for tag, xyz in primaries.items():
        (offset,) = struct.unpack_from(">I", data, data.index(tag) + 4)
        struct.pack_into(">3i", data, offset + 8, *(round(value * 65536) for value in xyz))
    return bytes(data).replace("sRGB".encode("utf-16-be"), "P3  ".encode("utf-16-be"))


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "tif"])
@pytest.mark.parametrize("orientation", TRANSPOSE_BY_ORIENTATION)
def test_exif_orientation_is_applied_once(photo, orientation, suffix):
    exif = Image.Exif()
    exif[0x0112] = orientation
    options = {} if suffix == "tif" else {"quality": 98}
    convert_to_pil(photo).transpose(TRANSPOSE_BY_ORIENTATION[orientation]).save(f"a.{suffix}", exif=exif, **options)
    assert compute_mean_abs_error(read_picture(f"a.{suffix}"), photo) < 4


@pytest.mark.parametrize(("mode", "suffix"), [("CMYK", "jpg"), ("CMYK", "tif"), ("P", "png"), ("RGBA", "png")])
def test_color_mode_is_converted_to_bgr(photo, mode, suffix):
    image = convert_to_pil(photo)
    (image.quantize() if mode == "P" else image.convert(mode)).save(f"a.{suffix}")
    assert compute_mean_abs_error(read_picture(f"a.{suffix}"), photo) < 5


@pytest.mark.parametrize("suffix", ["png", "tif"])
@pytest.mark.parametrize("channel_count", [1, 3])
def test_16_bit_values_are_scaled(suffix, channel_count):
    ramp = np.tile(np.arange(256, dtype=np.uint16)[:, None], (4, 1, channel_count))
    cv2.imwrite(f"a.{suffix}", ramp * 257)
    assert np.array_equal(read_picture(f"a.{suffix}")[0, :, 0], np.arange(256))


@pytest.mark.parametrize("suffix", ["png", "jpg", "tif"])
def test_icc_profile_is_converted_to_srgb(invoke_run, suffix):
    Image.new("RGB", (64, 64), (186, 71, 50)).save("a.jpg", icc_profile=make_display_p3_profile(), quality=98)
    invoke_run("a.jpg", "-o", f"out.{suffix}", "--opacity", 0)
    assert read_picture(f"out.{suffix}")[9, 9].tolist() == pytest.approx([40, 60, 200], abs=3)


def test_heic_is_decoded(photo):
    pillow_heif.from_pillow(convert_to_pil(photo)).save("a.heic", quality=95)
    assert compute_mean_abs_error(read_picture("a.heic"), photo) < 5


def test_fully_transparent_image_is_white(photo):
    cv2.imwrite("a.png", np.dstack([photo, np.zeros((120, 160), np.uint8)]))
    assert read_picture("a.png").min() == 255


@pytest.mark.parametrize("side", [12000, 60000])
def test_oversized_image_is_rejected_from_header(side):
    data = bytearray(cv2.imencode(".png", make_square_frame())[1])
    data[16:24] = struct.pack(">II", side, side)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    Path("huge.png").write_bytes(data)
    with pytest.raises(InputError, match="128 megapixels"):
        read_picture("huge.png")


@pytest.mark.parametrize(
    ("mode", "color_space"), [("RGB", b"RGB "), ("RGBA", b"RGB "), ("L", b"GRAY"), ("LA", b"GRAY")]
)
def test_linear_profile_named_srgb_is_applied(mode, color_space):
    Image.new("L", (8, 8), 55).convert(mode).save("a.png", icc_profile=make_gamma_profile(1, color_space))
    assert read_picture("a.png")[0, 0].tolist() == pytest.approx([128] * 3, abs=1)


def test_profile_of_16_bit_gray_image_is_applied():
    Image.new("I;16", (8, 8), 55 * 257).save("a.png", icc_profile=make_gamma_profile(1, b"GRAY"))
    assert read_picture("a.png")[0, 0].tolist() == pytest.approx([128] * 3, abs=1)


def test_profile_conversion_preserves_alpha():
    Image.new("RGBA", (8, 8), (55, 55, 55, 77)).save("a.png", icc_profile=make_gamma_profile(1))
    assert (decode_image("a.png").alpha == 77).all()


@pytest.mark.parametrize("profile", [get_srgb_profile(), b"corrupt", make_gamma_profile(1, b"GRAY")], ids=range(3))
def test_srgb_corrupt_or_mismatched_profile_leaves_pixels_unchanged(photo, profile):
    convert_to_pil(photo).save("a.png", icc_profile=profile)
    assert np.array_equal(read_picture("a.png"), photo)


@pytest.mark.parametrize("wrap", [bytes, bytearray, memoryview, io.BytesIO, lambda data: Image.open(io.BytesIO(data))])
def test_image_in_memory_is_decoded_like_its_file(photo, wrap):
    exif = Image.Exif()
    exif[0x0112] = 6
    convert_to_pil(photo).save("a.jpg", exif=exif, icc_profile=make_display_p3_profile())
    assert np.array_equal(decode_image(wrap(Path("a.jpg").read_bytes())).image, read_picture("a.jpg"))


def test_decoding_does_not_modify_pil_image_or_close_file(photo):
    exif = Image.Exif()
    exif[0x0112] = 6
    convert_to_pil(photo).save("a.jpg", exif=exif)
    with open("a.jpg", "rb") as file, Image.open("a.jpg") as image:
        decode_image(file)
        decode_image(image)
        assert (file.closed, image.size, image.getexif()[0x0112]) == (False, (160, 120), 6)


@pytest.mark.parametrize("shape", [(1, 1, 3), (701, 333, 3), (2, 70001, 3)])
def test_decoded_pixels_are_exact_and_writable(shape):
    pixels = np.random.default_rng(0).integers(0, 256, shape, np.uint8)
    decoded = decode_image(convert_to_pil(pixels)).image
    assert np.array_equal(decoded, pixels)
    assert decoded.flags.writeable


def test_max_pixels_is_checked_before_decoding(photo):
    truncated = cv2.imencode(".jpg", photo)[1].tobytes()[:1000]
    with pytest.raises(ImageTooLargeError, match=r"The body is 160x120; the limit is 0\.01 megapixels"):
        decode_image(truncated, "The body", max_pixels=10000)


@pytest.mark.parametrize(
    ("source", "message"),
    [(b"", "is empty"), (b"text" * 9999, "not a supported"), (io.StringIO(), "text mode"), (5, "not int")],
    ids=range(4),
)
def test_invalid_source_has_short_error(source, message):
    with pytest.raises(InputError, match=f"^The image .{{0,80}}{message}.{{0,80}}$"):
        decode_image(source)


@pytest.mark.filterwarnings("ignore::UserWarning")
@given(st.sampled_from([".jpg", ".png", ".tif", ".webp", ".bmp"]), st.integers(0, 200), st.binary(max_size=8))
def test_corrupt_image_raises_only_input_error(suffix, offset, replacement):
    data = bytearray(cv2.imencode(suffix, make_square_frame()[::8, ::8])[1])
    data[offset : offset + len(replacement)] = replacement
    with contextlib.suppress(InputError):
        assert decode_image(data, max_pixels=10**6).image.shape[2] == 3


def write_tiff(path, gray_levels, thumbnail_indices=()):
    data = io.BytesIO()
    with TiffImagePlugin.AppendingTiffWriter(data) as file:
        for index, level in enumerate(gray_levels):
            subfile_type = {254: int(index in thumbnail_indices)}
            Image.new("L", (8 + index, 8), level).save(file, "TIFF", tiffinfo=subfile_type)
            file.newFrame()
    Path(path).write_bytes(data.getvalue())


def test_tiff_pages_exclude_thumbnails():
    write_tiff("a.tif", [10, 20, 30, 40], thumbnail_indices=(0, 2))
    assert count_pages("a.tif") == 2
    assert [decode_image("a.tif", page=page).image[0, 0, 0] for page in (1, 2)] == [20, 40]
    assert read_picture("a.tif")[0, 0, 0] == 20


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_last_page_of_truncated_tiff_is_an_error():
    write_tiff("a.tif", [10, 20, 30])
    data = Path("a.tif").read_bytes()
    Path("a.tif").write_bytes(data[: len(data) * 2 // 3])
    assert count_pages("a.tif") == 3
    with pytest.raises(InputError, match="truncated"):
        decode_image("a.tif", page=3)


def test_tiff_page_past_limit_is_an_error(monkeypatch):
    monkeypatch.setattr(image_reader, "MAX_PAGE_COUNT", 2)
    write_tiff("a.tif", [10, 20, 30, 40, 50])
    with pytest.raises(InputError, match="more pages than the limit of 2"):
        decode_image("a.tif", page=count_pages("a.tif"))
