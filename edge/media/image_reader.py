"""Decodes still images of any EXIF orientation, color mode and bit depth."""

import contextlib
import functools
import io
import itertools
import os
import struct
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import cv2
import numpy as np
from PIL import ExifTags, Image, ImageCms, ImageOps, ImageSequence, UnidentifiedImageError

from edge.core.errors import InputError
from edge.core.images import MAX_PIXELS
from edge.core.types import PathLike, Pixels
from edge.media import icc
from edge.media.image_metadata import ImageMetadata
from edge.media.tiff_file import TiffPageFile
from edge.media.transparency import composite_on_white

IMAGE_SUFFIXES = {".jpg", ".jpeg", ".jfif", ".png", ".webp", ".avif", ".bmp", ".tif", ".tiff", ".ppm", ".pgm"}
IMAGE_SUFFIXES |= {".gif", ".apng", ".heic", ".heif"}
MAX_PAGE_COUNT = 2000
_ANIMATION_SUFFIXES = {".gif", ".webp", ".png", ".apng", ".avif"}
_MULTI_PAGE_SUFFIXES = {".tif", ".tiff"}
_FORMATS = ("JPEG", "PNG", "WEBP", "AVIF", "BMP", "TIFF", "PPM", "GIF")
_HEIF_BRANDS = (b"ftyphei", b"ftyphev", b"ftypmif", b"ftypmsf")
_THUMBNAIL_OR_MASK_FLAGS = 0b101  # of TIFF's NewSubfileType
_PADDED_MODES = {"RGB": "RGBX", "RGBA": "RGBA"}  # Pillow's own layouts, which it copies without repacking
_STRIP_PIXELS = 1 << 16  # fits the L2 cache
_GRAY_MODES = ("1", "L", "LA")
_DECODING_ERRORS = (OSError, SyntaxError, ValueError, EOFError, IndexError, KeyError, TypeError, struct.error)

EncodedImage = PathLike | bytes | bytearray | memoryview | BinaryIO

warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)  # _check_size is the limit


class ImageTooLargeError(InputError):
    """An image has more pixels than the limit."""


@dataclass(frozen=True)
class DecodedImage:
    image: Pixels
    alpha: Pixels | None
    metadata: ImageMetadata


def read_picture(path: PathLike) -> Pixels:
    """Return the image as uint8 BGR in sRGB, with its EXIF orientation applied and composited on white."""
    return decode_image(path, page=1).image


def decode_image(
    source: EncodedImage | Image.Image,
    name: str | None = None,
    *,
    page: int | None = None,
    max_pixels: int = MAX_PIXELS,
) -> DecodedImage:
    """`name` is for error messages. `page` counts from 1, and is required for a TIFF that has several.

    A PIL image is not modified, and a file is not closed.
    """
    name = name or _describe_source(source)
    if isinstance(source, Image.Image):
        with _translate_errors(name, max_pixels):
            _check_size(source, name, max_pixels)
            return convert_pil_image(ImageOps.exif_transpose(source), name)
    if page and page > 1 and isinstance(source, str | os.PathLike):
        with _translate_errors(name, max_pixels):
            if page <= len(offsets := _find_page_offsets(source)):
                with TiffPageFile(source, offsets[page - 1]) as file:
                    return decode_image(file, name, page=1, max_pixels=max_pixels)
    with open_image(source, name, max_pixels) as image:
        if image.format == "TIFF":
            if page is None:
                _require_single_page(image, name)
            _seek_page(image, page or 1, name)
            _check_size(image, name, max_pixels)
        image.load()
        ImageOps.exif_transpose(image, in_place=True)
        return convert_pil_image(image, name)


def convert_pil_image(image: Image.Image, name: PathLike) -> DecodedImage:
    metadata = ImageMetadata.from_image(image)
    profile = image.info.get("icc_profile")
    image = _convert_to_8_bits(image)
    if image.mode == "CMYK" and profile:
        image = _convert_cmyk_to_srgb(image, profile, name)
        profile = None
    if profile and icc.is_gray_profile(profile) and image.mode not in _GRAY_MODES:  # left over from a conversion
        profile = None
    mode = "RGBA" if image.has_transparency_data else "RGB"
    image = image if image.mode == mode else image.convert(mode)
    if profile:
        image = icc.convert_to_srgb(image, profile)
    return DecodedImage(*composite_on_white(_copy_to_bgr_array(image)), metadata)


def is_animated(path: Path) -> bool:
    """Return False for an unreadable file, whose error is reported when it is decoded as an image."""
    if path.suffix.lower() in _ANIMATION_SUFFIXES:
        with contextlib.suppress(InputError), open_image(path) as image:
            return bool(getattr(image, "is_animated", False)) and image.format not in ("MPO", "TIFF", "HEIF")
    return False


def count_pages(path: PathLike) -> int:
    """Return the number of pages in a TIFF file, and 1 for any other file.

    A page that is unreadable or is past `MAX_PAGE_COUNT` is counted as the last, so that decoding it reports the error.
    """
    if Path(path).suffix.lower() not in _MULTI_PAGE_SUFFIXES:
        return 1
    page_count = 0
    try:
        with open_image(path) as image:
            if image.format == "TIFF":
                for _ in itertools.islice(_iter_pages(image), MAX_PAGE_COUNT + 1):
                    page_count += 1
    except InputError:
        page_count += 1
    return max(page_count, 1)


@contextlib.contextmanager
def open_image(source: EncodedImage, name: str | None = None, max_pixels: int = MAX_PIXELS) -> Iterator[Image.Image]:
    """Yield the image before decoding. Decoding errors inside the block are raised as `InputError`."""
    name = name or _describe_source(source)
    with _translate_errors(name, max_pixels), _open_seekable(source, name) as file:
        formats = _select_formats(file.read(12))
        with Image.open(file, formats=formats) as image:
            _check_size(image, name, max_pixels)
            yield image


def _describe_source(source: object) -> str:
    return os.fsdecode(source) if isinstance(source, str | os.PathLike) else "The image"


def _open_seekable(source: EncodedImage, name: str) -> BinaryIO:
    if isinstance(source, str | os.PathLike):
        return open(source, "rb") if os.path.isfile(source) else io.BytesIO(Path(source).read_bytes())
    if isinstance(source, TiffPageFile):
        return source
    if isinstance(source, bytes | bytearray | memoryview):
        return io.BytesIO(source)
    if isinstance(source, io.TextIOBase):
        raise InputError(f'{name} is a file in text mode. Open it with the mode "rb".')
    if not hasattr(source, "read"):
        raise InputError(f"{name} must be a path, bytes, a binary file or a PIL image, not {type(source).__name__}.")
    return io.BytesIO(source.read())


@contextlib.contextmanager
def _translate_errors(name: str, max_pixels: int) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Image.DecompressionBombError as error:
        raise ImageTooLargeError(f"{name} is too large; {_describe_limit(max_pixels)}") from error
    except UnidentifiedImageError as error:
        raise InputError(f"{name} is empty or is not a supported image. Save it again as JPEG or PNG.") from error
    except (FileNotFoundError, PermissionError, IsADirectoryError) as error:
        raise InputError(f"Cannot read {name}: {error.strerror}. Check the path.") from error
    except _DECODING_ERRORS as error:
        raise InputError(f"{name} is corrupt or truncated ({error}). Copy or save it again.") from error


def _check_size(image: Image.Image, name: str, max_pixels: int) -> None:
    if image.width * image.height > max_pixels:
        raise ImageTooLargeError(f"{name} is {image.width}x{image.height}; {_describe_limit(max_pixels)}")
    if not image.width or not image.height:
        raise InputError(f"{name} is {image.width}x{image.height}. Use an image that has pixels.")


def _describe_limit(max_pixels: int) -> str:
    return f"the limit is {max_pixels / 10**6:g} megapixels. Scale it down."


def _select_formats(header: bytes) -> tuple[str, ...]:
    if not header.startswith(_HEIF_BRANDS, 4):
        return _FORMATS
    import pillow_heif  # other formats load faster without it

    pillow_heif.register_heif_opener()
    return ("HEIF", *_FORMATS)


def _iter_pages(tiff: Image.Image) -> Iterator[Image.Image]:
    """Seek to each page in turn. Thumbnails, pyramid levels and transparency masks are not pages."""
    for subfile in ImageSequence.Iterator(tiff):
        if not subfile.getexif().get(ExifTags.Base.NewSubfileType, 0) & _THUMBNAIL_OR_MASK_FLAGS:
            yield subfile


def _find_page_offsets(path: PathLike) -> tuple[int, ...]:
    """Pages are a linked list. Its offsets are cached, so that decoding each page in turn takes linear time."""
    status = os.stat(path)
    return _read_page_offsets(os.path.abspath(path), (status.st_ino, status.st_size, status.st_mtime_ns))


@functools.lru_cache(maxsize=16)
def _read_page_offsets(path: str, file_version: tuple[int, ...]) -> tuple[int, ...]:
    """Stop before a page that is unreadable. `file_version` only invalidates the cache."""
    offsets = []
    with contextlib.suppress(InputError), open_image(path) as image:
        if image.format == "TIFF":
            for page in itertools.islice(_iter_pages(image), MAX_PAGE_COUNT):
                offsets.append(page.tag_v2.offset)  # type: ignore[attr-defined]
    return tuple(offsets)


def _require_single_page(tiff: Image.Image, name: str) -> None:
    if len(list(itertools.islice(_iter_pages(tiff), 2))) > 1:
        raise InputError(f"{name} has several pages, but one image is expected. Use run or stream on the .tif file.")


def _seek_page(tiff: Image.Image, page: int, name: str) -> None:
    if page > MAX_PAGE_COUNT:
        raise InputError(f"{name} has more pages than the limit of {MAX_PAGE_COUNT}. Split it into several files.")
    if next(itertools.islice(_iter_pages(tiff), page - 1, None), None) is None:
        raise InputError(f"{name} has no full-resolution page {page}. Save it again as JPEG or PNG.")


def _convert_to_8_bits(image: Image.Image) -> Image.Image:
    if image.mode.startswith("I") or image.mode == "F":  # Pillow would clip these, not scale them
        scale = 255 if image.mode == "F" else 255 / 65535
        return Image.fromarray(np.clip(np.rint(np.asarray(image) * scale), 0, 255).astype(np.uint8))
    return image


def _convert_cmyk_to_srgb(image: Image.Image, profile: bytes, name: PathLike) -> Image.Image:
    try:
        return icc.convert_cmyk_to_srgb(image, profile)
    except ImageCms.PyCMSError as error:
        raise InputError(f"{name} has a corrupt color profile ({error}). Save it again as RGB.") from error


def _copy_to_bgr_array(image: Image.Image) -> Pixels:
    """Return BGR for an RGB image, and BGRA for an RGBA one.

    `np.asarray(image)` makes two full-size temporary copies, whose page faults cost as much as decoding a JPEG.
    """
    pixels = np.empty((image.height, image.width, len(image.mode)), np.uint8)
    conversion = cv2.COLOR_RGBA2BGRA if image.mode == "RGBA" else cv2.COLOR_RGBA2BGR
    strip_height = max(_STRIP_PIXELS // image.width, 1)
    for top in range(0, image.height, strip_height):
        strip = pixels[top : top + strip_height]
        data = image.crop((0, top, image.width, top + len(strip))).tobytes("raw", _PADDED_MODES[image.mode])
        cv2.cvtColor(np.frombuffer(data, np.uint8).reshape(len(strip), -1, 4), conversion, strip)
    return pixels
