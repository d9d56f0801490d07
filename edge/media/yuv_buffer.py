"""Passes a contiguous 4:2:0 image to PyAV."""

from typing import Any, Literal

import av

from edge.core.types import Pixels


def create_yuv_frame(buffer: Pixels, pixel_format: Literal["nv12", "yuv420p"]) -> Any:
    """`buffer` has the shape (height * 3 / 2, width). The frame shares its memory where that is possible."""
    height = len(buffer) * 2 // 3
    if height % 4:  # without a copy, PyAV 17 rounds this height down, and reads the chroma from the wrong offset
        return av.VideoFrame.from_ndarray(buffer, pixel_format)
    return av.VideoFrame.from_numpy_buffer(buffer, pixel_format)
