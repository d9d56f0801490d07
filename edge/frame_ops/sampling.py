"""Reads a sparse set of a frame's pixels, in a layout that OpenCV's functions accept."""

from typing import NamedTuple

import cv2
import numpy as np

from edge.core.types import Floats, Pixels, Size

_ROW_LENGTH = 4096  # OpenCV takes a list of points as an image, whose sides have a limit


class Positions(NamedTuple):
    """Pixel centers, in 0..1."""

    x: Floats
    y: Floats


def find_levels(matte: Pixels, min_level: int, max_level: int) -> Pixels:
    """Return flat indices as a 2D array, in which some repeat to fill the last row.

    Few pixels match, so it is three times faster to test groups of eight first.
    """
    groups = np.zeros((-(-matte.size // 8), 8), np.uint8)
    flags = groups.ravel()[: matte.size].reshape(matte.shape)
    cv2.inRange(matte, min_level, max_level, flags)  # type: ignore[call-overload]
    group_indices = np.flatnonzero(groups.view(np.uint64) != 0)
    offsets = np.flatnonzero(groups.take(group_indices, axis=0) != 0)
    indices = group_indices.take(offsets >> 3) * 8 + (offsets & 7)
    return np.resize(indices.astype(np.int32), (-(-indices.size // _ROW_LENGTH), _ROW_LENGTH))


def gather_pixels(image: Pixels, indices: Pixels) -> Pixels:
    """Gathering whole pixels is several times faster than indexing three bytes."""
    return np.ascontiguousarray(image).view(np.dtype((np.void, 3))).take(indices)[..., None].view(np.uint8)


def compute_positions(indices: Pixels, frame_size: Size) -> Positions:
    rows = indices // frame_size.width
    columns = indices - rows * frame_size.width
    x = (columns.astype(np.float32) + 0.5) / frame_size.width
    y = (rows.astype(np.float32) + 0.5) / frame_size.height
    return Positions(x, y)


def sample_layer(layer: Pixels | Floats, positions: Positions) -> Pixels | Floats:
    """Return `layer` as if it were stretched bilinearly to the frame."""
    width, height = Size.from_shape(layer.shape)
    x = positions.x * width - 0.5
    y = positions.y * height - 0.5
    return cv2.remap(layer, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
