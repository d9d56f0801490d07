"""Frame operations for a model on a GPU: chooses between the kernels and OpenCV for each frame."""

import logging
import threading
from typing import TYPE_CHECKING

import numpy as np

from edge.backends.cuda.arrays import DeviceArray
from edge.backends.cuda.interop import import_gpu_frame, is_gpu_array
from edge.backends.cuda.memory import GpuMemory
from edge.core.errors import MissingLibraryError, OutOfMemoryError
from edge.core.types import Box, Pixels, Size
from edge.frame_ops.composition import Composition, OutputChannels
from edge.frame_ops.cpu import CpuFrameOps
from edge.frame_ops.framing import Framing
from edge.media.frame import Frame
from edge.media.image import Array, Image, to_host

if TYPE_CHECKING:
    from edge.frame_ops.kernel_ops import KernelOps

log = logging.getLogger("edge.frames")

MIN_UPLOAD_PIXELS = 1280 * 720  # OpenCV composites a smaller host frame in about the time that its transfers take


def create_checked_kernel_ops(memory: GpuMemory) -> "KernelOps":
    """Compile the kernels, or load them from the cache, and compare their output with OpenCV's."""
    try:
        from edge.frame_ops.kernel_ops import KernelOps
    except ModuleNotFoundError as error:
        remedy = "Run: pip install warp-lang (for CUDA 12, as on JetPack 6, 'warp-lang<1.18')"
        raise MissingLibraryError(f"{error.name} is not installed. {remedy}") from error
    from edge.frame_ops.validation import validate_kernels

    kernel_ops = KernelOps(memory)
    validate_kernels(kernel_ops)
    return kernel_ops


class GpuFrameOps(CpuFrameOps):
    """The kernels are loaded when a frame first needs them. If they fail, frames are downloaded for OpenCV."""

    def __init__(self) -> None:
        self._kernel_ops: KernelOps | None = None  # declared first, so that it is released before its stream
        self._memory = GpuMemory()
        self._is_loaded = False
        self._load_lock = threading.Lock()

    def import_image(self, image: object, copy: bool) -> Array:
        if not is_gpu_array(image):
            return super().import_image(image, copy)
        array = import_gpu_frame(image, self._memory)
        if not copy:
            return array
        is_within_budget = self._memory.has_frame_budget(array.layout.byte_range.length)
        return self._memory.register_frame(self._memory.copy(array)) if is_within_budget else array.download()

    def resize(self, frame: Frame, size: Size, window: Box | None = None) -> Pixels:
        """Resizing a BGR frame in host memory reads fewer bytes than uploading it."""
        if not isinstance(frame.image, np.ndarray) and (kernel_ops := self._get_kernel_ops()):
            return kernel_ops.resize(frame, size, window or Box(0, 0, *frame.size))
        return super().resize(frame, size, window)

    def reframe(self, frame: Frame, framing: Framing, extends_edges: bool = False, prefer_yuv: bool = False) -> Image:
        if not isinstance(frame.image, np.ndarray) and (kernel_ops := self._get_kernel_ops()):
            return kernel_ops.reframe(frame, framing, extends_edges, prefer_yuv)
        return super().reframe(frame, framing, extends_edges)

    def composite(self, frame: Frame, composition: Composition, prefer_yuv: bool = False) -> Image:
        if _should_composite_on_gpu(frame, composition) and (kernel_ops := self._get_kernel_ops()):
            try:
                return kernel_ops.composite(frame, composition, prefer_yuv)
            except OutOfMemoryError:
                if not isinstance(frame.image, np.ndarray):  # the OpenCV fallback needs a frame in host memory
                    raise
        return super().composite(frame, composition)

    def convert_to_bgr(self, frame: Frame) -> Pixels:
        if not isinstance(frame.image, np.ndarray) and self._get_kernel_ops():
            frame.image = self.resize(frame, frame.size)
        frame.uploaded_image = None
        return super().convert_to_bgr(frame)

    def move_to_gpu(self, image: Image) -> DeviceArray:
        if isinstance(image, DeviceArray):
            return image
        array = self._memory.upload(to_host(image))
        self._memory.synchronize()
        return array

    def load_kernels(self) -> GpuMemory | None:
        return self._memory if self._get_kernel_ops() else None

    def _get_kernel_ops(self) -> "KernelOps | None":
        with self._load_lock:
            if not self._is_loaded:
                try:
                    self._kernel_ops = create_checked_kernel_ops(self._memory)
                except Exception as error:  # Warp raises many types, and OpenCV can do the same work
                    log.warning("The CPU resizes and composites frames, which is slower. %s", str(error))
                self._is_loaded = True
        return self._kernel_ops


def _should_composite_on_gpu(frame: Frame, composition: Composition) -> bool:
    """Image files use OpenCV: their codecs dominate the time, and a short job would not amortize loading Warp."""
    if not isinstance(frame.image, np.ndarray):
        return True
    is_large = frame.size.width * frame.size.height >= MIN_UPLOAD_PIXELS
    return is_large and frame.path is None and composition.channels is not OutputChannels.MATTE
