"""Direct calls and the constructor's arguments."""

from pathlib import Path

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge import BackendError, InputError, Saliency
from tests.support.images import load_photo, make_square_frame


@given(st.integers(1, 300), st.integers(1, 300), st.sampled_from([(), (1,), (3,), (4,)]))
def test_mask_has_the_frame_size(brightness_model, height, width, channels):
    mask = brightness_model(np.full((height, width, *channels), 250, np.uint8))
    assert (mask.shape, mask.dtype) == ((height, width), np.uint8)
    assert mask[height // 2, width // 2] > 200


def test_frame_layout_does_not_change_the_mask(brightness_model):
    frame = make_square_frame()
    double_width_frame = np.repeat(frame, 2, 1)
    for variant in (
        frame[..., 0],
        cv2.cvtColor(frame, cv2.COLOR_BGR2BGRA),
        double_width_frame[:, ::2],
        np.asfortranarray(frame),
    ):
        assert np.array_equal(brightness_model(variant), brightness_model(frame))


@pytest.mark.slow
def test_next_call_does_not_overwrite_the_mask(ras_model):
    first_mask = ras_model(load_photo(size=(320, 320)))
    first_copy = first_mask.copy()
    ras_model(load_photo("coffee", (320, 320)))
    assert np.array_equal(first_mask, first_copy)


@pytest.mark.parametrize(
    ("frame", "message_pattern"),
    [
        (np.zeros((8, 8, 3), np.float32), "float32"),
        (np.zeros((3, 8, 8), np.uint8), r"\(3, 8, 8\)"),
        (np.zeros((0, 8, 3), np.uint8), r"\(0, 8, 3\)"),
        (np.broadcast_to(np.uint8(0), (20000, 20000)), "megapixels"),
        (None, "NoneType"),
    ],
)
def test_invalid_frame_error_names_the_value(brightness_model, frame, message_pattern):
    with pytest.raises(InputError, match=message_pattern):
        brightness_model(frame)


@pytest.mark.parametrize(
    ("arguments", "message_pattern"),
    [
        ({"model": "u2net"}, "ras-fast, ras, picanet"),
        ({"model": "picanet", "input_size": (256, 256)}, "global attention"),
        ({"input_size": (300, 200)}, "nearest is 288x192"),
        ({"input_size": (32000, 320)}, "to 2048"),
        ({"input_size": 320}, "not a size"),
        ({"model": "ras-vgg16"}, "--weights"),
        ({"model": "absent.onnx"}, "no file"),
        ({"model": "text.onnx", "backend": "cpu"}, "not an ONNX file"),
        ({"model": "text.engine", "backend": "cpu"}, "only on TensorRT"),
        ({"backend": "vulkan"}, "tensorrt, cuda"),
        ({"precision": "int4"}, "int8"),
        ({"backend": "onnxruntime", "precision": "bf16"}, "does not run BF16"),
        ({"precision": "fp16", "ranges": "text.onnx"}, "for INT8"),
        ({"batch_size": 0}, "batch size"),
    ],
)
def test_invalid_argument_is_rejected(arguments, message_pattern):
    for name in ("text.onnx", "text.engine"):
        Path(name).write_text("not a model")
    with pytest.raises((InputError, BackendError), match=message_pattern):
        Saliency(**arguments)


def test_onnx_file_rejects_another_input_size(tiny_model_path):
    with pytest.raises(InputError, match=r"80x80.*again with --input-size 96x64"):
        Saliency(tiny_model_path, "cpu", input_size=(96, 64))


def test_batch_rejects_a_single_frame(brightness_model):
    with pytest.raises(InputError, match=r"frames .* shape \(120, 160, 3\)"):
        brightness_model.batch(make_square_frame())


def test_stream_rejects_a_frame_limit_of_zero(brightness_model):
    with pytest.raises(InputError, match="at least 1"):
        next(brightness_model.stream("demo", frames=0))


def test_stream_rejects_an_unknown_keyword(brightness_model):
    with pytest.raises(TypeError, match="treshold"):
        next(brightness_model.stream("demo", treshold=None))


def test_closed_model_rejects_a_stream(tiny_model_path):
    saliency = Saliency(tiny_model_path, "onnxruntime", threads=2)
    saliency.close()
    with pytest.raises(BackendError, match="closed"):
        next(saliency.stream("demo"))
