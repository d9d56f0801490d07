"""A video's display matrix: the rotation and mirroring that a player applies."""

from typing import Any

import av.filter
import cv2
import numpy as np

from edge.core.types import Floats, Pixels

_IMAGE_SIDE_DATA_TYPES = (15, 31)  # FFmpeg's AV_FRAME_DATA_ICC_PROFILE and AV_FRAME_DATA_EXIF


def read_orientation(decoded: Any) -> Floats:
    """Return the display matrix's rotation and mirroring as a 2x2 matrix, rounded to a multiple of 90 degrees."""
    side_data = _remove_image_side_data(decoded).side_data.get("DISPLAYMATRIX")
    if side_data is None:
        return np.eye(2)
    matrix = np.frombuffer(bytes(side_data), np.int32).reshape(3, 3)[:2, :2]
    is_diagonal = abs(int(matrix[0, 0])) >= abs(int(matrix[0, 1]))
    return np.sign(matrix) * (np.eye(2) if is_diagonal else 1 - np.eye(2))


def apply_orientation(image: Pixels, orientation: Floats) -> Pixels:
    if not orientation[0, 0]:
        image = cv2.transpose(image)
    flip_x, flip_y = orientation.sum(0) < 0
    if flip_x or flip_y:
        image = cv2.flip(image, -1 if flip_x and flip_y else int(flip_x))
    return np.ascontiguousarray(image)


def _remove_image_side_data(decoded: Any) -> Any:
    """In PyAV 17, the last release for Python 3.10, `side_data` raises for EXIF and double-frees a profile's name."""
    graph = av.filter.Graph()
    size = f"{decoded.width}x{decoded.height}"
    source = graph.add("buffer", video_size=size, pix_fmt=decoded.format.name, time_base="1/1")
    filters = [graph.add("sidedata", f"mode=delete:type={data_type}") for data_type in _IMAGE_SIDE_DATA_TYPES]
    graph.link_nodes(source, *filters, graph.add("buffersink"))
    graph.push(decoded)
    return graph.pull()
