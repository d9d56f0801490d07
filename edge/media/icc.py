"""Converts an image from its embedded ICC profile to sRGB."""

import functools
import io

import numpy as np
from PIL import Image, ImageCms

MAX_SRGB_ERROR = 1  # levels of 255; the sRGB profiles of different vendors differ by rounding
_MODES_BY_COLOR_SPACE = {"RGB ": "RGB", "GRAY": "L"}
_GRID_LEVELS = np.arange(0, 256, 51, dtype=np.uint8)


def convert_to_srgb(image: Image.Image, profile: bytes) -> Image.Image:
    """Return `image`, which is RGB or RGBA, in the same mode. A corrupt profile is ignored, as image viewers do."""
    transform = _build_transform(profile)
    if transform is None:
        return image
    converted = transform.apply(image.convert(transform.input_mode))
    if image.mode == "RGBA":
        converted.putalpha(image.getchannel("A"))
    return converted


def convert_cmyk_to_srgb(image: Image.Image, profile: bytes) -> Image.Image:
    """Raise `ImageCms.PyCMSError` if `profile` is corrupt."""
    srgb = ImageCms.createProfile("sRGB")
    return ImageCms.profileToProfile(image, io.BytesIO(profile), srgb, outputMode="RGB") or image


def is_gray_profile(profile: bytes) -> bool:
    return profile[16:20] == b"GRAY"


@functools.lru_cache(maxsize=8)
def _build_transform(profile: bytes) -> ImageCms.ImageCmsTransform | None:
    """Return None if `profile` is unusable or is equivalent to sRGB, whatever its name."""
    try:
        source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
        mode = _MODES_BY_COLOR_SPACE[source.profile.xcolor_space]
        # Without its one-pixel cache, a transform is thread-safe.
        transform = ImageCms.buildTransform(
            source, ImageCms.createProfile("sRGB"), mode, "RGB", flags=ImageCms.Flags.NOCACHE
        )
    except (ImageCms.PyCMSError, OSError, KeyError, ValueError):
        return None
    test_colors = _create_test_colors().convert(mode)
    error = np.asarray(transform.apply(test_colors), int) - np.asarray(test_colors.convert("RGB"))
    return transform if np.abs(error).max() > MAX_SRGB_ERROR else None


def _create_test_colors() -> Image.Image:
    """Return every gray level, and a grid over the RGB cube."""
    grays = np.repeat(np.arange(256, dtype=np.uint8), 3).reshape(-1, 3)
    grid = np.stack(np.meshgrid(_GRID_LEVELS, _GRID_LEVELS, _GRID_LEVELS), axis=-1).reshape(-1, 3)
    return Image.fromarray(np.concatenate([grays, grid])[None])
