"""Encodes an image in the format of a file suffix."""

import io
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from PIL import Image

from edge.core.errors import InputError
from edge.core.images import has_image_shape
from edge.core.overwrite import ALWAYS_REPLACE, write_atomically
from edge.core.types import PathLike, Pixels
from edge.media.image_metadata import NO_METADATA, ImageMetadata, get_srgb_profile
from edge.media.png import encode_png

ALPHA_SUFFIXES = {".png", ".webp", ".tif", ".tiff"}
_PILLOW_OPTIONS: dict[str, dict[str, Any]] = {
    ".jpg": {"format": "JPEG", "quality": 95},
    ".jpeg": {"format": "JPEG", "quality": 95},
    ".webp": {"format": "WEBP", "lossless": True},
    ".bmp": {"format": "BMP"},
    ".tif": {"format": "TIFF", "compression": "tiff_lzw"},
    ".tiff": {"format": "TIFF", "compression": "tiff_lzw"},
}
MEDIA_TYPES = {".png": "image/png"} | {
    suffix: f"image/{options['format'].lower()}" for suffix, options in _PILLOW_OPTIONS.items()
}
WRITABLE_IMAGE_SUFFIXES = set(MEDIA_TYPES)


def write_picture(path: PathLike, picture: Pixels) -> None:
    """Write a grayscale, BGR or BGRA image in the format of the path's suffix."""
    write_atomically(Path(path), encode_image(picture, Path(path).suffix), ALWAYS_REPLACE)


def encode_image(image: Pixels, suffix: str, metadata: ImageMetadata = NO_METADATA) -> bytes:
    """A color image gets an sRGB profile. A grayscale one is a mask, whose values are not colors."""
    suffix = suffix.lower()
    if suffix not in WRITABLE_IMAGE_SUFFIXES:
        suffixes = ", ".join(sorted(WRITABLE_IMAGE_SUFFIXES))
        raise InputError(f"Cannot write an image with the suffix {suffix!r}. Use one of: {suffixes}.")
    if not (isinstance(image, np.ndarray) and image.dtype == np.uint8):
        actual_type = getattr(image, "dtype", type(image).__name__)
        raise InputError(f"The image to write must be a uint8 array, but is {actual_type}. Scale and convert it.")
    if not has_image_shape(image):
        raise InputError(f"The image to write must have shape HxW, HxWx3 or HxWx4, but has {image.shape}.")
    channels = np.atleast_3d(image).shape[2]
    icc_profile = get_srgb_profile() if channels > 1 else b""
    if suffix == ".png":
        return encode_png(image, metadata, icc_profile)
    keeps_alpha = channels == 4 and suffix in ALPHA_SUFFIXES
    to_rgb = cv2.COLOR_BGRA2RGBA if keeps_alpha else cv2.COLOR_BGR2RGB
    pil_image = Image.fromarray(image.reshape(image.shape[:2]) if channels == 1 else cv2.cvtColor(image, to_rgb))
    metadata_options: dict[str, Any] = {"dpi": metadata.dpi, "exif": metadata.create_exif(), "icc_profile": icc_profile}
    options = _PILLOW_OPTIONS[suffix] | {name: value for name, value in metadata_options.items() if value}
    data = io.BytesIO()
    try:
        pil_image.save(data, **options)
    except (OSError, ValueError) as error:
        raise InputError(f"{suffix} cannot hold an image of shape {image.shape}. Use .png.") from error
    return data.getvalue()
