"""Decodes a ground-truth mask file of any color mode and bit depth to one plane, without interpreting its levels."""

from dataclasses import dataclass
from enum import Enum
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from edge.core.errors import InputError
from edge.core.types import Pixels
from edge.media.image_reader import open_image

_VOC_VOID_COLOR = (224, 224, 192)  # Pascal VOC's unlabeled outline around each object
_MAX_GRAY_CHANNEL_DIFFERENCE = 16  # lossy codecs tint gray pixels
_MAX_CLASS_COLOR_COUNT = 16


class Channel(Enum):
    """The part of a file that holds the mask."""

    GRAY = "gray"
    COLOR = "color"  # the maximum of red, green and blue
    ALPHA = "alpha"


@dataclass(frozen=True)
class MaskPlane:
    levels: Pixels  # uint8 or uint16, without the EXIF orientation
    channel: Channel
    is_lossy: bool


def read_mask_plane(path: Path) -> MaskPlane:
    with open_image(path) as image:
        is_lossy = image.format in ("JPEG", "MPO")
        pixels = _decode_pixels(image, path)
    if pixels.ndim == 2:
        return MaskPlane(pixels, Channel.GRAY, is_lossy)
    red, green, blue, *alpha = cv2.split(pixels)
    brightest = np.maximum(np.maximum(red, green), blue)
    if alpha and _is_mask_in_alpha(alpha[0], brightest, path):
        return MaskPlane(alpha[0], Channel.ALPHA, is_lossy)
    darkest = np.minimum(np.minimum(red, green), blue)
    is_gray = (brightest - darkest).max() <= _MAX_GRAY_CHANNEL_DIFFERENCE
    return MaskPlane(brightest, Channel.GRAY if is_gray else Channel.COLOR, is_lossy)


def _decode_pixels(image: Image.Image, path: Path) -> Pixels:
    """Return one plane, three color channels, or those and alpha."""
    if image.mode.startswith("I") or image.mode == "F":
        return _convert_to_uint16(np.asarray(image), path)
    if image.mode in ("RGB", "RGBA") and ";16" in str(getattr(image, "tile", "")):
        return _decode_16_bit_color(path)
    if image.mode == "P" and not any(image.getpalette() or ()):  # an all-black palette, so only the indices differ
        return np.asarray(image)
    if image.mode in ("1", "L") and not image.has_transparency_data:
        return np.asarray(image.convert("L"))
    pixels = np.array(image.convert("RGBA" if image.has_transparency_data else "RGB"))
    if image.mode in ("P", "RGB"):
        pixels[(pixels[..., :3] == _VOC_VOID_COLOR).all(axis=2)] = 0
    return pixels


def _decode_16_bit_color(path: Path) -> Pixels:
    """Pillow keeps only the high byte, which is 0 for a class index."""
    pixels = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_UNCHANGED)
    if pixels is None:
        raise InputError(f"{path} is corrupt or truncated. Copy or save it again.")
    return pixels


def _convert_to_uint16(values: Pixels, path: Path) -> Pixels:
    if not values.min() >= 0:  # also true for NaN
        raise InputError(f"The mask {path} contains the value {values.min()}. Save it with 0 for the background.")
    max_level = np.iinfo(np.uint16).max
    is_probability = values.dtype.kind == "f" and values.max() <= 1
    return np.rint(values * max_level if is_probability else np.minimum(values, max_level)).astype(np.uint16)


def _is_mask_in_alpha(alpha: Pixels, brightness: Pixels, path: Path) -> bool:
    max_alpha = alpha.max()
    if max_alpha == 0:  # an empty mask, unless the writer left the channel unused
        return not _has_labels_on_black(brightness)
    if alpha.min() == max_alpha:
        return False
    if _has_labels_on_black(brightness[alpha == max_alpha]):
        raise InputError(
            f"The mask {path} is ambiguous: its alpha channel and its colors mark different areas. "
            "Save it without alpha, white on black."
        )
    return True


def _has_labels_on_black(brightness: Pixels) -> bool:
    counts = np.bincount(brightness.ravel())
    return bool(counts[0] and 1 < np.count_nonzero(counts) <= _MAX_CLASS_COLOR_COUNT)
