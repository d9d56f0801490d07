"""Converts the image types that `Saliency.predict` accepts to a frame."""

import io
import os
from pathlib import Path
from typing import BinaryIO, TypeGuard

import numpy as np
import PIL.Image

from edge.backends.cuda.interop import is_gpu_array
from edge.core.errors import InputError
from edge.core.types import GpuArray, Pixels
from edge.frame_ops.base import FrameOps
from edge.media.frame import Frame, StreamInfo
from edge.media.image_reader import EncodedImage, decode_image

ImageArgument = EncodedImage | PIL.Image.Image | Pixels | GpuArray

_DEFAULT_NAME = "the image"
_MAX_PATH_LENGTH = 300  # of a missing file, for an error message to quote it


def load_still_frame(image: ImageArgument, frame_ops: FrameOps) -> Frame:
    """An array is copied, because its result is rendered later."""
    if isinstance(image, str) and len(image) > _MAX_PATH_LENGTH and not os.path.exists(image):
        raise InputError(f"image is a string of {len(image)} characters, not a path. If it is Base64, decode it first.")
    if isinstance(image, str | os.PathLike):
        stream_info = StreamInfo(os.fspath(image), frame_count=1)
        return Frame.from_decoded_image(decode_image(image), 0.0, stream_info, Path(image))
    if isinstance(image, np.ndarray) or is_gpu_array(image):
        return Frame(frame_ops.import_image(image, copy=True), 0.0, StreamInfo(_DEFAULT_NAME, frame_count=1))
    if is_in_memory_image(image):
        return Frame.from_decoded_image(decode_image(image), 0.0, StreamInfo(_get_image_name(image), frame_count=1))
    raise InputError(
        f"image must be a path, bytes, a binary file, a PIL image or an array, not {type(image).__name__}. "
        "For several images, call predict for each."
    )


def is_in_memory_image(value: object) -> TypeGuard[bytes | BinaryIO | PIL.Image.Image]:
    is_binary_file = hasattr(value, "read") and hasattr(value, "seek") and not isinstance(value, io.TextIOBase)
    return is_binary_file or isinstance(value, bytes | bytearray | memoryview | PIL.Image.Image)


def _get_image_name(image: object) -> str:
    """Return the path of an open file or a PIL image, which protects it from being overwritten by its result."""
    name = getattr(image, "filename", None) or getattr(image, "name", None)
    return name if isinstance(name, str) and name else _DEFAULT_NAME
