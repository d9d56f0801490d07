"""`Saliency.predict`, and the methods of its result."""

import io
import json
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import ExifTags, Image

from edge import InputError, View, read_picture, write_picture
from edge.inference.result import NOTEBOOK_MAX_SIDE
from tests.support.images import make_moving_square_frames, make_square_frame
from tests.support.pages import write_pages


@pytest.fixture
def image_path():
    frame = make_square_frame()
    frame[:10, :, 0] = 90  # a blue stripe, which distinguishes BGR from RGB
    write_picture("photo.png", frame)
    return Path("photo.png")


@pytest.mark.parametrize(
    "convert",
    [
        pytest.param(str, id="text"),
        pytest.param(Path.read_bytes, id="bytes"),
        pytest.param(lambda path: bytearray(path.read_bytes()), id="bytearray"),
        pytest.param(lambda path: io.BytesIO(path.read_bytes()), id="file"),
        pytest.param(lambda path: Image.open(io.BytesIO(path.read_bytes())), id="pil"),
        pytest.param(read_picture, id="array"),
    ],
)
def test_every_image_type_gives_the_result_of_its_file(brightness_model, image_path, convert):
    expected = brightness_model.predict(image_path)
    result = brightness_model.predict(convert(image_path))
    assert result.target == expected.target
    assert result.target.centroid == pytest.approx((39.5, 49.5), abs=1)
    assert np.array_equal(result.frame, expected.frame)


def test_pil_image_is_rotated_by_its_exif_orientation(brightness_model):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    Image.fromarray(make_square_frame()).save("rotated.jpg", exif=exif)
    with Image.open("rotated.jpg") as image:
        assert brightness_model.predict(image).size == (120, 160)


def test_result_does_not_change_with_the_callers_array(brightness_model):
    frame = make_square_frame()
    result = brightness_model.predict(frame)
    frame[:] = 0
    assert np.array_equal(result.frame, make_square_frame())


def test_options_apply_to_one_call(brightness_model):
    assert brightness_model.predict(make_square_frame(), min_area=0.5).target is None
    assert brightness_model.predict(make_square_frame()).target


@pytest.mark.parametrize(
    ("image", "message_pattern"),
    [
        pytest.param(b"\xff\xd8\xff" + bytes(100_000), "image", id="corrupt"),
        pytest.param("/9j/" * 50_000, "Base64", id="base64"),
        (b"", "empty"),
        ("missing.jpg", "missing.jpg"),
        (None, "NoneType"),
        ([make_square_frame()], "list"),
        (io.StringIO("text"), "binary file"),
        (np.zeros((8, 8, 3)), "float64"),
    ],
)
def test_invalid_image_error_is_short_and_names_the_cause(brightness_model, image, message_pattern):
    with pytest.raises(InputError, match=message_pattern) as error_info:
        brightness_model.predict(image)
    assert len(str(error_info.value)) < 200


@pytest.mark.parametrize("image", [b"\xff\xd8", io.BytesIO(b"\xff\xd8"), Image.new("RGB", (8, 8))])
def test_stream_of_an_in_memory_image_recommends_predict(brightness_model, image):
    with pytest.raises(InputError, match="predict"):
        next(brightness_model.stream(image))


@pytest.mark.parametrize("convert_path", [str, Path.read_bytes])
def test_multi_page_file_is_rejected(brightness_model, convert_path):
    write_pages("scan.tif", 3)
    with pytest.raises(InputError, match="has several pages"):
        brightness_model.predict(convert_path(Path("scan.tif")))


def test_to_json_is_the_commands_line(brightness_model, image_path, invoke_run):
    invoke_run(image_path, "--json", "out.jsonl")
    line = brightness_model.predict(image_path).to_json()
    timing = {"time": 0, "latency": 0}
    assert "\n" not in line
    assert json.loads(line) | timing == json.loads(Path("out.jsonl").read_text()) | timing


@pytest.mark.parametrize("suffix", [".png", ".jpg"])
def test_saved_image_is_the_commands_output(brightness_model, image_path, invoke_run, suffix):
    invoke_run(image_path, "--view", "cutout", "-o", f"command{suffix}")
    brightness_model.predict(image_path).save(f"api{suffix}", view=View("cutout"))
    actual, expected = (cv2.imread(f"{name}{suffix}", cv2.IMREAD_UNCHANGED) for name in ("api", "command"))
    assert np.array_equal(actual, expected)


@pytest.mark.parametrize("is_open_file", [False, True])
def test_save_does_not_overwrite_the_input(brightness_model, image_path, is_open_file):
    with image_path.open("rb") as file:
        result = brightness_model.predict(file if is_open_file else image_path)
    with pytest.raises(InputError, match="is an input"):
        result.save(image_path)


def test_save_rejects_a_video_suffix(brightness_model, image_path):
    with pytest.raises(InputError, match=r"\.png"):
        brightness_model.predict(image_path).save("out.mp4")


def test_notebook_image_is_scaled_down(brightness_model):
    result = brightness_model.predict(make_square_frame(size=(2 * NOTEBOOK_MAX_SIDE, 200)))
    assert Image.open(io.BytesIO(result._repr_png_())).size == (NOTEBOOK_MAX_SIDE, 100)


def test_repr_of_an_image_result_has_its_file_and_target(brightness_model, image_path):
    result = brightness_model.predict(image_path)
    assert repr(result).startswith(f"<Result: photo.png, 160x120, regions: 1, target: id 1 at {result.target.box}")


def test_repr_of_a_video_result_has_its_position(brightness_model):
    _, result = brightness_model.stream(make_moving_square_frames(2), rate=10)
    assert "frame 1 at 0.100 s" in repr(result)


def test_repr_of_a_model_has_its_description(brightness_model):
    assert "FP32 with ONNX Runtime" in repr(brightness_model)
