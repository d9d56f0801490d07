"""Encodes the video track of an output file or stream."""

import math
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import av
import cv2

from edge.core.images import ensure_bgr
from edge.core.types import Pixels, Size
from edge.inference.result import Result
from edge.media import nvenc
from edge.media.frame import Frame, StreamInfo
from edge.media.hardware_codecs import CODEC_ERRORS, describe_error
from edge.media.image import Image, YuvImage, to_host
from edge.media.yuv_buffer import create_yuv_frame
from edge.sinks.letterbox import apply_letterbox
from edge.views import View

_X264 = "libx264"
# No look-ahead and no B-frames: each frame is muxed at once, so SIGKILL loses few frames and closing is fast.
X264_OPTIONS = {"preset": "superfast", "tune": "zerolatency", "crf": "20"}
_VP9_OPTIONS = {"deadline": "realtime", "cpu-used": "8", "crf": "24", "b": "0", "lag-in-frames": "0", "row-mt": "1"}
_BT601_MATRIX = 6  # what OpenCV and the kernels convert to
_BT709 = 1  # sRGB's primaries, and the transfer function that players assume for it
_LIMITED_RANGE = 1
_MAX_TIME_BASE = Fraction(1, 1000)


@dataclass(frozen=True)
class _Encoding:
    codec: str
    options: dict[str, str]
    pixel_format: str
    nvenc_input: nvenc.NvencInput | None = None


def _select_software_encoding(muxer: str, image: Image) -> _Encoding:
    has_alpha = image.shape[2:] == (4,)
    if muxer == "webm":
        return _Encoding("libvpx-vp9", _VP9_OPTIONS, "yuva420p" if has_alpha else "yuv420p")
    if has_alpha:
        return _Encoding("png", {"compression_level": "1"}, "rgba")
    return _Encoding(_X264, X264_OPTIONS, "nv12" if isinstance(image, YuvImage) else "yuv420p")


def _round_up_to_even(size: Size) -> Size:
    return Size(size.width + size.width % 2, size.height + size.height % 2)


def _select_time_base(muxer: str, stream_info: StreamInfo) -> Fraction:
    """Subdivide a coarse time base, which could not hold the timestamps of a later stream with a higher frame rate."""
    if muxer == "avi":
        return 1 / stream_info.frame_rate
    return stream_info.time_base / math.ceil(stream_info.time_base / _MAX_TIME_BASE)


def open_video_track(
    open_container: Callable[[], Any], first_result: Result, image: Image, keyframe_interval_seconds: float
) -> "VideoTrack":
    """Open a container and its track, and encode `image`. Nothing is muxed, so more tracks can still be added.

    NVENC can refuse a session although its probe passed. A track cannot be removed, so the container is opened again.
    """
    container = open_container()
    encoding = _select_software_encoding(container.format.name, image)
    size = _round_up_to_even(Size.from_shape(image.shape))
    if encoding.codec == _X264 and (nvenc_input := nvenc.open_nvenc_input(first_result.frame_ops, size)):
        hardware_encoding = _Encoding(nvenc.CODEC, nvenc.OPTIONS, nvenc_input.pixel_format, nvenc_input)
        try:
            return VideoTrack(container, hardware_encoding, first_result, image, keyframe_interval_seconds)
        except CODEC_ERRORS as error:
            nvenc.report_failure(f"it refused a session ({describe_error(error)}) GeForce cards limit their number.")
            container.close()
            container = open_container()
    return VideoTrack(container, encoding, first_result, image, keyframe_interval_seconds)


class VideoTrack:
    """The first image sets the track's size. Later images of another size are letterboxed."""

    def __init__(
        self, container: Any, encoding: _Encoding, first_result: Result, image: Image, keyframe_interval_seconds: float
    ) -> None:
        stream_info = first_result.origin.stream_info
        self.container = container
        self._encoding = encoding
        self._image_size = Size.from_shape(image.shape)
        # H.264 in 4:2:0 requires even dimensions, and many players support no other subsampling.
        is_h264 = encoding.codec in (_X264, nvenc.CODEC)
        self._size = _round_up_to_even(self._image_size) if is_h264 else self._image_size
        self._pts = -1
        self._time_base = _select_time_base(container.format.name, stream_info)
        self._durations: deque[int] = deque()
        self._packets: deque[Any] = deque()  # encoded, and not muxed yet
        self._stream = container.add_stream(encoding.codec, stream_info.frame_rate, options=encoding.options)
        self._stream.time_base = self._time_base
        context = self._stream.codec_context
        context.width, context.height = self._size
        context.pix_fmt = encoding.pixel_format
        context.time_base = self._time_base
        context.gop_size = max(1, round(stream_info.frame_rate * keyframe_interval_seconds))
        if encoding.pixel_format != "rgba":
            context.colorspace = _BT601_MATRIX
            context.color_range = _LIMITED_RANGE
            context.color_primaries = _BT709
            context.color_trc = _BT709
        if first_result.output_pixel_aspect:
            context.sample_aspect_ratio = first_result.output_pixel_aspect
        self.encode(first_result.origin, image)

    def render(self, result: Result, view: View) -> Image:
        """Return an image for `encode`. Only an image that needs no resizing or padding may be YUV."""
        return result.render_image(view, prefer_yuv=result.output_size == self._image_size == self._size)

    def encode(self, frame: Frame, image: Image) -> None:
        if not Size.from_shape(image.shape) == self._image_size == self._size:
            image = self._fit_image(to_host(image))
        nvenc_input = self._encoding.nvenc_input
        video_frame = nvenc_input.create_frame(image) if nvenc_input else self._create_host_frame(image)
        self._pts = max(self._to_time_base_units(frame.timestamp), self._pts + 1)
        video_frame.pts = self._pts
        video_frame.time_base = self._time_base
        self._durations.append(max(1, self._to_time_base_units(frame.duration or 1 / frame.stream_info.frame_rate)))
        self._packets += self._stream.encode(video_frame)

    def mux_packets(self) -> None:
        while self._packets:
            packet = self._packets.popleft()
            packet.duration = self._durations.popleft()
            self.container.mux(packet)

    def finish(self) -> None:
        self._packets += self._stream.encode(None)
        self.mux_packets()

    def _fit_image(self, pixels: Pixels) -> Pixels:
        bottom = self._size.height - self._image_size.height
        right = self._size.width - self._image_size.width
        return cv2.copyMakeBorder(apply_letterbox(pixels, self._image_size), 0, bottom, 0, right, cv2.BORDER_REPLICATE)

    def _create_host_frame(self, image: Image) -> Any:
        """PyAV converts a frame to the track's pixel format where they differ."""
        if isinstance(image, YuvImage):
            return create_yuv_frame(image.download_nv12_buffer(), "nv12")
        pixels = to_host(image)
        if pixels.shape[2:] == (4,):
            return av.VideoFrame.from_ndarray(pixels, format="bgra")
        if self._size.width % 2 or self._size.height % 2:
            return av.VideoFrame.from_ndarray(ensure_bgr(pixels), format="bgr24")
        # Several times faster than FFmpeg's conversion, but only for even dimensions.
        return create_yuv_frame(cv2.cvtColor(ensure_bgr(pixels), cv2.COLOR_BGR2YUV_I420), "yuv420p")

    def _to_time_base_units(self, seconds: float | Fraction) -> int:
        return round(seconds / self._time_base)
