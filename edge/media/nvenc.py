"""Passes frames in GPU memory to NVENC, after validating it on a test image."""

import logging
import threading
from fractions import Fraction
from typing import Any, Protocol

import av
import cv2
import numpy as np

from edge.backends.cuda.arrays import DeviceArray
from edge.backends.cuda.memory import GpuMemory
from edge.core.images import ensure_bgr
from edge.core.types import Pixels, Size
from edge.media import hardware_codecs
from edge.media.image import BT601_LIMITED, NV12_PITCH_ALIGNMENT, Image, YuvImage, convert_bgr_to_nv12, to_host
from edge.media.yuv_buffer import create_yuv_frame

CODEC = "h264_nvenc"
OPTIONS = {"preset": "p3", "tune": "ll", "rc": "vbr", "cq": "20", "b": "0", "bf": "0", "delay": "0"}
MAX_MEAN_ERROR = 3.0  # gray levels, for a smooth test image
# Before 18.1, PyAV downloads a GPU frame for the encoder, and cannot share our CUDA context.
ACCEPTS_GPU_FRAMES = hasattr(av.video.frame.CudaContext, "current_ctx")
_NO_ENCODER_MESSAGES = ("unsupported device", "No capable devices found")
_probe_results: dict[Size, bool] = {}
_probe_lock = threading.Lock()


class GpuMemoryProvider(Protocol):
    """The part of `FrameOps`, which is in a higher layer, that NVENC needs."""

    def load_kernels(self) -> GpuMemory | None: ...


class NvencInput:
    """Converts rendered images, which must have the size `size`, to the frames of one encoder."""

    def __init__(self, memory: GpuMemory, size: Size) -> None:
        self.size = size
        self.pixel_format = "cuda" if ACCEPTS_GPU_FRAMES else "nv12"
        self._memory = memory
        self._context = av.video.frame.CudaContext(primary_ctx=False, current_ctx=True) if ACCEPTS_GPU_FRAMES else None

    def create_frame(self, image: Image) -> Any:
        if self._context is None:
            return create_yuv_frame(self._convert_on_host(image), "nv12")
        if not (isinstance(image, YuvImage) and image.is_on_gpu):
            image = self._upload(self._convert_on_host(image))
        luma, chroma = image.planes  # FFmpeg passes only the first plane's address and pitch
        assert isinstance(luma, DeviceArray)
        planes = luma.create_view(self.size.shape, luma.layout.strides[:2]), chroma
        with self._memory.cuda.activate():
            return av.VideoFrame.from_dlpack(planes, "nv12", cuda_context=self._context)

    def _convert_on_host(self, image: Image) -> Pixels:
        """Return an NV12 buffer."""
        if isinstance(image, YuvImage):
            return image.download_nv12_buffer()
        return convert_bgr_to_nv12(ensure_bgr(to_host(image)))

    def _upload(self, buffer: Pixels) -> YuvImage:
        width = buffer.shape[1]
        padded = cv2.copyMakeBorder(buffer, 0, 0, 0, -width % NV12_PITCH_ALIGNMENT, cv2.BORDER_CONSTANT)
        array = self._memory.upload(padded)
        self._memory.synchronize()
        return YuvImage.from_nv12_buffer(array.create_view(buffer.shape, array.layout.strides), BT601_LIMITED)


def open_nvenc_input(frame_ops: GpuMemoryProvider, size: Size) -> NvencInput | None:
    """Return None if the CPU must encode. NVENC is probed once for each size."""
    memory = frame_ops.load_kernels() if hardware_codecs.should_use_hardware_codec(size) else None
    if memory is None:
        return None
    with _probe_lock:
        if size not in _probe_results:
            try:
                _encode_test_image(NvencInput(memory, size))
                _probe_results[size] = True
            except hardware_codecs.CODEC_ERRORS as error:
                report_failure(
                    hardware_codecs.diagnose_failure(error, lambda: _encode_test_image(NvencInput(memory, size)))
                )
                _probe_results[size] = False
    return NvencInput(memory, size) if _probe_results[size] else None


def report_failure(reason: str) -> None:
    if any(message in reason for message in _NO_ENCODER_MESSAGES):  # as on an A100, an H100 or an Orin Nano
        hardware_codecs.report_fallback(
            f"The CPU encodes video, because this GPU offers no NVENC: {reason}", logging.INFO
        )
    else:
        hardware_codecs.report_fallback(f"The CPU encodes video, because NVENC failed: {reason}")


def _encode_test_image(nvenc_input: NvencInput) -> None:
    """Raise unless the CPU decodes the encoded image to the same pixels."""
    image = cv2.resize(np.random.default_rng(0).integers(0, 256, (3, 4, 3), np.uint8), nvenc_input.size)
    encoder = av.CodecContext.create(CODEC, "w")
    encoder.width, encoder.height = nvenc_input.size
    encoder.pix_fmt = nvenc_input.pixel_format
    encoder.framerate = Fraction(30)
    encoder.time_base = Fraction(1, 30)
    encoder.options = dict(OPTIONS)
    decoder = av.CodecContext.create("h264", "r")
    packets = [*encoder.encode(nvenc_input.create_frame(image)), *encoder.encode(None), None]
    decoded = [frame.to_ndarray(format="nv12") for packet in packets for frame in decoder.decode(packet)]
    if len(decoded) != 1 or cv2.absdiff(decoded[0], convert_bgr_to_nv12(image)).mean() > MAX_MEAN_ERROR:
        raise ValueError("its output does not decode to the input image.")
