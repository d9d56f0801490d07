"""Executes a framing with OpenCV."""

import math
from dataclasses import replace

import cv2
import numpy as np

from edge.core.types import Box, Pixels, Size
from edge.frame_ops.framing import Framing

MAX_WARPED_MATTE_PIXELS = 1 << 20  # several times the density of a network's mask


def reframe_pixels(image: Pixels, framing: Framing, extends_edges: bool = False) -> Pixels:
    """Return a new array. The padding is 0 or, with `extends_edges`, repeats the nearest pixel."""
    x, y, width, height = framing.placement
    sample_count = framing.supersampling
    interpolation = cv2.INTER_CUBIC if framing.is_enlarged else cv2.INTER_LINEAR
    sample_size = Size(width * sample_count, height * sample_count)
    content = cv2.resize(framing.box.crop(image), sample_size, interpolation=interpolation)
    while content.shape[1] > width:  # OpenCV averages many times faster by a factor of 2 than by any other
        content = cv2.resize(content, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    if not framing.has_padding:
        return content
    right = framing.output_size.width - x - width
    bottom = framing.output_size.height - y - height
    border_type = cv2.BORDER_REPLICATE if extends_edges else cv2.BORDER_CONSTANT
    return cv2.copyMakeBorder(content, y, bottom, x, right, border_type, value=0)


def reframe_matte(matte: Pixels, frame_size: Size, framing: Framing) -> Pixels:
    """Return a matte to stretch over the framing's output. `matte` covers the frame, and may have any size."""
    if matte.shape == frame_size.shape:
        return reframe_pixels(matte, framing)
    cropped = _crop_matte(matte, frame_size, framing.box)
    if not framing.has_padding and min(framing.scale) >= 1:
        return cropped
    return reframe_pixels(cropped, replace(framing, box=Box(0, 0, *Size.from_shape(cropped.shape))))


def _crop_matte(matte: Pixels, frame_size: Size, box: Box) -> Pixels:
    """Sample `box` of the stretched matte. The box's edges generally fall inside the matte's pixels."""
    density = min(1, math.sqrt(MAX_WARPED_MATTE_PIXELS / (box.width * box.height)))
    size = Size(*(math.ceil(side * density) for side in box.size))
    matte_scale = np.divide(Size.from_shape(matte.shape), frame_size)
    step = matte_scale * box.size / size
    offset = matte_scale * (box.x, box.y) + step / 2 - 0.5
    transform = np.column_stack([np.diag(step), offset])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(matte, transform, size, flags=flags, borderMode=cv2.BORDER_REPLICATE)
