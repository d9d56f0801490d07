"""The base class of sources that are read through `cv2.VideoCapture`."""

from abc import abstractmethod
from collections.abc import Iterator
from contextlib import ExitStack
from fractions import Fraction
from typing import ClassVar

import cv2

from edge.backends.cuda.arrays import DeviceArray
from edge.backends.cuda.memory import GpuMemory
from edge.core.images import ensure_bgr
from edge.core.stdout import extend_stdout_reservation
from edge.frame_ops.base import FrameOps
from edge.frame_ops.cpu import CPU_FRAME_OPS
from edge.media.frame import DEFAULT_FRAME_RATE, Frame, StreamInfo
from edge.media.image import BT601_LIMITED, Image, YuvImage
from edge.sources.base import MAX_FRAME_RATE, FrameGenerator, Source


class CaptureSource(Source):
    supports_nv12: ClassVar[bool] = False

    @abstractmethod
    def open_capture(self, nv12: bool) -> cv2.VideoCapture:
        """Return an open capture, or raise `InputError`. `nv12` is True only if the class `supports_nv12`."""

    def read_frames(self, frame_ops: FrameOps = CPU_FRAME_OPS) -> FrameGenerator:
        # OpenCV's warnings would print the pipeline with its password. 4.13 moved setLogLevel.
        getattr(cv2.utils, "logging", cv2).setLogLevel(0)
        memory = frame_ops.load_kernels() if self.supports_nv12 else None
        with ExitStack() as exit_stack:
            exit_stack.enter_context(extend_stdout_reservation())  # NVIDIA's plugins print until they are released
            capture = self.open_capture(nv12=memory is not None)
            exit_stack.callback(capture.release)
            fps = capture.get(cv2.CAP_PROP_FPS)
            frame_rate = Fraction(fps).limit_denominator(1001) if 0 < fps < MAX_FRAME_RATE else DEFAULT_FRAME_RATE
            stream_info = StreamInfo(self.name, self.is_live, frame_rate)
            images = _read_nv12_images(capture, memory) if memory else _read_bgr_images(capture)
            for index, image in enumerate(images):
                yield Frame(image, float(index / frame_rate), stream_info)


def _read_bgr_images(capture: cv2.VideoCapture) -> Iterator[Image]:
    while True:
        was_read, image = capture.read()
        if not was_read:
            return
        yield ensure_bgr(image)


def _read_nv12_images(capture: cv2.VideoCapture, memory: GpuMemory) -> Iterator[Image]:
    """Once the size is known, OpenCV copies each buffer straight into mapped memory. nvvidconv writes BT.601."""
    device_buffer = mapped_buffer = None
    while True:
        was_read, buffer = capture.read(mapped_buffer)
        if not was_read:
            return
        is_mapped = buffer is mapped_buffer  # OpenCV allocates a new buffer if the size has changed
        image = YuvImage.from_nv12_buffer(device_buffer if device_buffer and is_mapped else buffer, BT601_LIMITED)
        for plane in image.planes:
            if isinstance(plane, DeviceArray):
                memory.register_frame(plane)
        yield image
        device_buffer = mapped_buffer = None
        if memory.cuda.is_integrated and memory.has_frame_budget(buffer.nbytes):
            device_buffer, mapped_buffer = memory.allocate_mapped(buffer.shape)
