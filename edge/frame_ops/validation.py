"""Compares the kernels' output with OpenCV's on the device that will run them."""

import cv2
import numpy as np

from edge.core.errors import AccuracyError
from edge.core.types import Box, Pixels, Size
from edge.frame_ops.composition import CUTOUT_CURVE, Composition, EdgeColors, OutputChannels
from edge.frame_ops.cpu import CPU_FRAME_OPS
from edge.frame_ops.framing import Framing
from edge.frame_ops.kernel_ops import KernelOps
from edge.media.frame import Frame, StreamInfo
from edge.media.image import BT601_LIMITED, Image, YuvImage, convert_bgr_to_nv12, to_host

MAX_MEAN_ERROR = 1.0  # in gray levels
OUTLIER_ERROR = 16
MAX_OUTLIER_FRACTION = 0.005
_FRAME_SIZE = Size(318, 240)
_WINDOW = Box(31, 20, 250, 201)
_RESIZED_SIZE = Size(96, 64)
_FRAMINGS = {
    "reduction": Framing(_WINDOW, _RESIZED_SIZE, placement=Box(8, 0, 80, 64)),
    "enlargement": Framing(Box(31, 20, 60, 40), _RESIZED_SIZE, placement=Box(0, 0, *_RESIZED_SIZE)),
}
_STREAM_INFO = StreamInfo("the kernel check")


def validate_kernels(kernel_ops: KernelOps) -> None:
    """Raise AccuracyError unless every operation type matches, on a BGR frame and on an NV12 frame."""
    random = np.random.default_rng(0)
    bgr = cv2.resize(random.integers(30, 226, (4, 5, 3), np.uint8), _FRAME_SIZE)
    bgr_frame = Frame(bgr, 0.0, _STREAM_INFO)
    nv12_frame = Frame(YuvImage.from_nv12_buffer(convert_bgr_to_nv12(bgr), BT601_LIMITED), 0.0, _STREAM_INFO)
    expected = CPU_FRAME_OPS.resize(bgr_frame, _RESIZED_SIZE, _WINDOW)
    _require_match("resize of BGR", kernel_ops.resize(bgr_frame, _RESIZED_SIZE, _WINDOW), expected)
    _require_match("resize of NV12", kernel_ops.resize(nv12_frame, _RESIZED_SIZE, _WINDOW), expected)
    for name, framing in _FRAMINGS.items():
        expected = to_host(CPU_FRAME_OPS.reframe(bgr_frame, framing))
        actual = kernel_ops.reframe(bgr_frame, framing, extends_edges=False, prefer_yuv=False)
        _require_match(f"{name} in BGR", actual, expected)
        actual = kernel_ops.reframe(nv12_frame, framing, extends_edges=False, prefer_yuv=True)
        _require_match(f"{name} in NV12", actual, convert_bgr_to_nv12(expected))
    for name, composition in _create_compositions(random).items():
        expected = to_host(CPU_FRAME_OPS.composite(bgr_frame, composition))
        _require_match(f"{name} in BGR", kernel_ops.composite(bgr_frame, composition, prefer_yuv=False), expected)
        if composition.channels is OutputChannels.BGR:
            actual = kernel_ops.composite(nv12_frame, composition, prefer_yuv=True)
            _require_match(f"{name} in NV12", actual, convert_bgr_to_nv12(expected))


def _create_compositions(random: np.random.Generator) -> dict[str, Composition]:
    matte = cv2.resize(random.choice(np.array([0, 0, 160, 255, 255], np.uint8), (5, 6)), _RESIZED_SIZE)
    color, background, *edge_layers = (random.integers(0, 256, (side, side, 3), np.uint8) for side in (1, 3, 4, 5))
    edge_colors = EdgeColors(*edge_layers)
    return {
        "mask": Composition(matte, OutputChannels.MATTE),
        "tint": Composition(matte, foreground=color, opacity=0.5),
        "background": Composition(matte, background=background, edge_colors=edge_colors),
        "cutout": Composition(matte, OutputChannels.BGRA, edge_colors=edge_colors, alpha_curve=CUTOUT_CURVE),
    }


def _require_match(operation: str, actual: Image, expected: Pixels) -> None:
    pixels = actual.download_nv12_buffer() if isinstance(actual, YuvImage) else to_host(actual)
    errors = cv2.absdiff(pixels, expected)
    mean_error = errors.mean()
    outlier_fraction = (errors > OUTLIER_ERROR).mean()
    if mean_error > MAX_MEAN_ERROR or outlier_fraction > MAX_OUTLIER_FRACTION:
        raise AccuracyError(
            f"The GPU's {operation} differs from OpenCV's by {mean_error:.1f} gray levels on average, "
            f"and by more than {OUTLIER_ERROR} in {outlier_fraction:.1%} of the values."
        )
