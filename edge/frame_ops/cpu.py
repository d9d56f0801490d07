"""Frame operations on OpenCV, for BGR frames in host memory."""

import cv2

from edge.backends.cuda.arrays import DeviceArray
from edge.backends.cuda.interop import is_gpu_array
from edge.core.errors import InputError
from edge.core.images import ensure_bgr
from edge.core.types import Box, Pixels, Size
from edge.frame_ops.base import FrameOps
from edge.frame_ops.composition import Composition
from edge.frame_ops.cpu_composite import composite_bgr
from edge.frame_ops.cpu_reframe import reframe_pixels
from edge.frame_ops.framing import Framing
from edge.media.frame import Frame
from edge.media.image import Array, Image, to_host


class CpuFrameOps(FrameOps):
    def import_image(self, image: object, copy: bool) -> Array:
        if is_gpu_array(image):
            raise InputError("The frame is on a GPU, but the model runs on the CPU. Pass a NumPy array.")
        bgr = ensure_bgr(image)
        return bgr.copy() if copy else bgr

    def resize(self, frame: Frame, size: Size, window: Box | None = None) -> Pixels:
        image = _download_frame(frame)
        return cv2.resize(window.crop(image) if window else image, size, interpolation=cv2.INTER_LINEAR)

    def reframe(self, frame: Frame, framing: Framing, extends_edges: bool = False, prefer_yuv: bool = False) -> Image:
        return reframe_pixels(_download_frame(frame), framing, extends_edges)

    def composite(self, frame: Frame, composition: Composition, prefer_yuv: bool = False) -> Image:
        return composite_bgr(_download_frame(frame), composition)

    def convert_to_bgr(self, frame: Frame) -> Pixels:
        return _download_frame(frame)

    def move_to_gpu(self, image: Image) -> DeviceArray:
        raise InputError("The model runs on the CPU, so it cannot render on a GPU. Use render, or a GPU backend.")


def _download_frame(frame: Frame) -> Pixels:
    """A caller's GPU array reaches OpenCV only if the kernels failed. It is downloaded once."""
    frame.image = to_host(frame.image)
    return frame.image


CPU_FRAME_OPS = CpuFrameOps()
