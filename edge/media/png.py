"""Encodes PNG with ISA-L's deflate. With zlib's, as in OpenCV and Pillow, it takes a third of a directory job."""

import struct

import cv2
import numpy as np
from isal import isal_zlib

from edge.core.types import Pixels
from edge.media.image_metadata import ImageMetadata

HEADER_BYTES = 33  # the signature and the IHDR chunk
END_CHUNK = b"\0\0\0\0IEND\xaeB`\x82"
_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_COLOR_TYPES = {1: 0, 3: 2, 4: 6}  # by channel count
_TO_RGB = {3: cv2.COLOR_BGR2RGB, 4: cv2.COLOR_BGRA2RGBA}
_METERS_PER_INCH = 0.0254
_UP_FILTER = 2  # each row is stored as its difference from the one above
_STRIP_BYTES = 1 << 18
_CHUNK_BYTES = 1 << 20  # some readers reject very large chunks


def encode_png(image: Pixels, metadata: ImageMetadata, icc_profile: bytes) -> bytes:
    """`image` is uint8 grayscale, BGR or BGRA."""
    height, width, channels = np.atleast_3d(image).shape
    data = _compress_rows(image)
    header = encode_chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, 8, _COLOR_TYPES[channels], 0, 0, 0))
    if icc_profile:
        header += encode_chunk(b"iCCP", b"ICC profile\0\0" + isal_zlib.compress(icc_profile))
    if exif := metadata.create_exif():
        header += encode_chunk(b"eXIf", exif.tobytes().removeprefix(b"Exif\0\0"))
    if dpi := metadata.dpi:
        header += encode_chunk(b"pHYs", struct.pack(">IIB", *(round(value / _METERS_PER_INCH) for value in dpi), 1))
    body = [encode_chunk(b"IDAT", data[start : start + _CHUNK_BYTES]) for start in range(0, len(data), _CHUNK_BYTES)]
    return b"".join([_SIGNATURE, header, *body, END_CHUNK])


def _compress_rows(image: Pixels) -> bytes:
    """Convert, filter and compress one strip at a time, which stays in the CPU's cache."""
    height, width, channels = np.atleast_3d(image).shape
    row_bytes = width * channels
    strip_height = min(height, max(1, _STRIP_BYTES // row_bytes))
    filtered = np.full((strip_height, 1 + row_bytes), _UP_FILTER, np.uint8)
    previous_row: Pixels = np.zeros(row_bytes, np.uint8)
    compressor = isal_zlib.compressobj(1)
    blocks = []
    for top in range(0, height, strip_height):
        strip = image[top : top + strip_height]
        rows = (cv2.cvtColor(strip, _TO_RGB[channels]) if channels in _TO_RGB else strip).reshape(-1, row_bytes)
        filtered_rows = filtered[: len(rows)]
        np.subtract(rows[0], previous_row, out=filtered_rows[0, 1:])
        np.subtract(rows[1:], rows[:-1], out=filtered_rows[1:, 1:])
        blocks.append(compressor.compress(filtered_rows.data))
        previous_row = rows[-1]
    return b"".join([*blocks, compressor.flush()])


def encode_chunk(chunk_type: bytes, data: bytes) -> bytes:
    checksum = isal_zlib.crc32(data, isal_zlib.crc32(chunk_type))
    return b"".join([struct.pack(">I", len(data)), chunk_type, data, struct.pack(">I", checksum)])
