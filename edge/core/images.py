"""Validation of image arrays, and the only preprocessing that happens outside the graph."""

import cv2
import numpy as np

from edge.core.errors import InputError
from edge.core.types import Pixels, Size

MAX_PIXELS = 128_000_000


def check_image_size(width: int, height: int, name: object) -> None:
    if width * height > MAX_PIXELS:
        raise InputError(f"{name} is {width}x{height}; the limit is {MAX_PIXELS // 10**6} megapixels. Scale it down.")


def has_image_shape(array: Pixels) -> bool:
    """Return whether `array` is a non-empty grayscale, BGR or BGRA image."""
    return array.ndim >= 2 and array.shape[2:] in ((), (1,), (3,), (4,)) and array.size > 0


def ensure_bgr(frame: object) -> Pixels:
    """Validate a grayscale, BGR or BGRA array, and return it as contiguous BGR."""
    if not isinstance(frame, np.ndarray):
        raise InputError(f"frame must be a NumPy array, not {type(frame).__name__}. Load files with read_picture.")
    if frame.dtype != np.uint8:
        raise InputError(f"frame must have dtype uint8, not {frame.dtype}. Scale it to 0..255 and convert it.")
    if not has_image_shape(frame):
        raise InputError(f"frame must have shape HxWx3 (BGR), HxWx4 (BGRA) or HxW (grayscale), not {frame.shape}.")
    check_image_size(frame.shape[1], frame.shape[0], "The frame")
    frame = np.ascontiguousarray(frame)
    channels = np.atleast_3d(frame).shape[2]
    if channels == 3:
        return frame
    return cv2.cvtColor(frame, cv2.COLOR_GRAY2BGR if channels == 1 else cv2.COLOR_BGRA2BGR)


def resize_to_network_input(frame: Pixels, size: Size, out: Pixels | None = None) -> Pixels:
    """Half-pixel bilinear resize with no antialiasing, as in training."""
    return cv2.resize(frame, size, out, interpolation=cv2.INTER_LINEAR)
