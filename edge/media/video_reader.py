"""Decodes video files, pipes and network streams with PyAV, as a player displays them and with their timestamps."""

import math
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, suppress
from dataclasses import replace
from fractions import Fraction
from typing import Any

import av
import numpy as np

from edge.backends.cuda.memory import GpuMemory
from edge.core.errors import InputError
from edge.core.images import check_image_size
from edge.core.types import Floats
from edge.media import urls
from edge.media.color import ColorConverter, get_yuv_image
from edge.media.container import make_file_error, make_url_error, open_file, open_url, read_duration
from edge.media.deinterlace import deinterlace_frames
from edge.media.file_demuxer import FileDemuxer
from edge.media.frame import DEFAULT_FRAME_RATE, Frame, StreamInfo
from edge.media.image import Image
from edge.media.image_reader import open_image
from edge.media.integrity import IntegrityChecker
from edge.media.live_demuxer import LiveDemuxer
from edge.media.nvdec import open_decoder
from edge.media.orientation import apply_orientation, read_orientation
from edge.media.timeline import Timeline
from edge.media.transparency import composite_on_white

_ALPHA_DECODERS = {"vp8": "libvpx", "vp9": "libvpx-vp9"}  # FFmpeg's native decoders ignore WebM's alpha


def read_video_frames(
    path: str, memory: GpuMemory | None, audio: bool | None = None, name: str | None = None
) -> Iterator[Frame]:
    """Read a file or a pipe, with its audio unless `audio` is False. `name` replaces `path` in messages.

    With `memory`, NVDEC is tried, and frames keep their YUV planes where possible. Otherwise they are BGR.
    """
    name = name or path
    try:
        with open_file(path) as container:
            yield from _read_file(container, name, memory, read_audio=audio is not False)
    except av.FFmpegError as error:
        raise make_file_error(name, error) from None


def read_url_frames(url: str, memory: GpuMemory | None, audio: bool | None = None) -> Iterator[Frame]:
    """An HTTP URL of a complete video is read like a file. A live stream's audio is read only if `audio` is True."""
    name = urls.redact_url(url)
    try:
        with open_url(url, read_audio=bool(audio)) as container:
            if container.duration and url.lower().startswith("http"):
                yield from _read_file(container, name, memory, read_audio=audio is not False)
            else:
                yield from _read_live_stream(container, name, memory, read_audio=bool(audio))
    except av.FFmpegError as error:
        raise make_url_error(url, error) from None


def _read_live_stream(container: Any, name: str, memory: GpuMemory | None, read_audio: bool) -> Iterator[Frame]:
    stream = _select_video_stream(container, name)
    stream.codec_context.thread_type = "SLICE"  # frame threading adds latency
    demuxer = LiveDemuxer(container, stream, name, read_audio)
    stream_info = StreamInfo(name, True, _read_frame_rate(stream), audio_buffer=demuxer.audio_buffer)
    builder = _FrameBuilder(stream, stream_info, Timeline(container), memory)
    with closing(_decode_packets(demuxer.iter_video_packets(), stream, memory)) as decoded_frames:
        for decoded in deinterlace_frames(decoded_frames):
            yield builder.build_frame(decoded)
            demuxer.restart_timeout()


def _read_file(container: Any, name: str, memory: GpuMemory | None, read_audio: bool) -> Iterator[Frame]:
    """Frames are delayed by one, to set each duration from the next timestamp and to mark the last frame.

    A damaged or truncated file yields its decodable frames, of which none `is_last`, and then raises.
    """
    stream = _select_video_stream(container, name)
    stream.codec_context.thread_type = "AUTO"
    timeline = Timeline(container)
    checker = IntegrityChecker(container, stream, timeline, name)
    demuxer = FileDemuxer(container, stream, timeline, checker, read_audio)
    duration = read_duration(container)
    stream_info = StreamInfo(
        name,
        frame_rate=_read_frame_rate(stream),
        duration=duration,
        frame_count=stream.frames if duration and stream.frames else None,
        time_base=Fraction(stream.time_base.numerator, stream.time_base.denominator),
        tracks=demuxer.tracks,
    )
    icc_profile = _read_icc_profile(demuxer.peek_video_packet()) if container.format.name.endswith("_pipe") else None
    builder = _FrameBuilder(stream, stream_info, timeline, memory, icc_profile)
    previous_frame = None
    packets = demuxer.iter_video_packets()
    with closing(_decode_packets(packets, stream, memory, checker.record_decoding_error)) as decoded_frames:
        for decoded in deinterlace_frames(decoded_frames):
            frame = builder.build_frame(decoded)
            repeat_count = checker.check_frame(decoded, frame)
            if previous_frame:
                for output_frame in _fill_interval(previous_frame, frame.timestamp, repeat_count):
                    end_seconds = output_frame.timestamp + (output_frame.duration or 0)
                    output_frame.packet_batch = demuxer.take_batch(end_seconds)
                    yield output_frame
            previous_frame = frame
    error = checker.find_error()
    if previous_frame:
        previous_frame.is_last = error is None
        previous_frame.packet_batch = demuxer.take_batch(math.inf)
        yield previous_frame
    if error:
        raise error


def _fill_interval(frame: Frame, end_seconds: float, repeat_count: int) -> list[Frame]:
    """Return `frame` and its repeats, with equal durations that end at `end_seconds`."""
    frame.duration = duration = (end_seconds - frame.timestamp) / (repeat_count + 1)
    frames = [frame]
    for _ in range(repeat_count):
        image = frame.image.copy() if isinstance(frame.image, np.ndarray) else frame.image  # a caller may draw on it
        frames.append(replace(frame, image=image, timestamp=frames[-1].timestamp + duration))
    return frames


def _select_video_stream(container: Any, name: str) -> Any:
    stream = container.streams.best("video")
    if stream is None or stream.codec_context is None:
        raise InputError(f"{name} has no decodable video stream. Use a video, such as H.264 in MP4.")
    check_image_size(stream.codec_context.width, stream.codec_context.height, name)
    return stream


def _decode_packets(
    packets: Iterator[Any], stream: Any, memory: GpuMemory | None, on_error: Callable[[], None] | None = None
) -> Generator[Any, None, None]:
    """Skip the packets that cannot be decoded, and call `on_error` for each."""
    has_alpha = "1" in (stream.metadata.get("alpha_mode"), stream.metadata.get("ALPHA_MODE"))
    alpha_codec = _ALPHA_DECODERS.get(stream.codec_context.name) if has_alpha else None
    decoder = av.CodecContext.create(alpha_codec, "r") if alpha_codec else open_decoder(stream.codec_context, memory)
    try:
        for packet in packets:
            if not packet.size and packet.pts is not None:  # Theora repeats the previous frame this way
                continue
            try:
                yield from decoder.decode(packet)
            except av.error.MemoryError:
                raise
            except av.FFmpegError:
                if on_error:
                    on_error()
    finally:
        stream.codec_context.flush_buffers()  # lets the decoder's threads finish before it is freed


class _FrameBuilder:
    """Converts the decoded frames of one stream. The first one gives the orientation of all."""

    def __init__(
        self,
        stream: Any,
        stream_info: StreamInfo,
        timeline: Timeline,
        memory: GpuMemory | None,
        icc_profile: bytes | None = None,
    ) -> None:
        self._stream = stream
        self._stream_info = stream_info
        self._timeline = timeline
        self._yuv_memory = None if icc_profile else memory
        self._converter = ColorConverter(icc_profile)
        self._orientation: Floats | None = None

    def build_frame(self, decoded: Any) -> Frame:
        if self._orientation is None:
            self._orientation = read_orientation(decoded)
            pixel_aspect = _read_pixel_aspect(self._stream, self._orientation)
            self._stream_info = replace(self._stream_info, pixel_aspect=pixel_aspect)
            if not np.array_equal(self._orientation, np.eye(2)):
                self._yuv_memory = None
        image: Image | None = get_yuv_image(decoded, self._yuv_memory) if self._yuv_memory else None
        alpha = None
        if image is None:
            pixels = apply_orientation(self._converter.convert_frame(decoded), self._orientation)
            image, alpha = composite_on_white(pixels)
        timestamp = self._timeline.compute_timestamp(decoded, float(1 / self._stream_info.frame_rate))
        duration = float(decoded.duration * self._stream.time_base) or None
        return Frame(image, timestamp, self._stream_info, duration, alpha=alpha)


def _read_icc_profile(image_packet: Any) -> bytes | None:
    """Each packet of FFmpeg's `*_pipe` formats is an image file."""
    with suppress(InputError), open_image(bytes(image_packet)) as image:
        return image.info.get("icc_profile")
    return None


def _read_frame_rate(stream: Any) -> Fraction:
    rate = stream.guessed_rate or stream.average_rate
    return Fraction(rate.numerator, rate.denominator) if rate and rate < 1000 else DEFAULT_FRAME_RATE


def _read_pixel_aspect(stream: Any, orientation: Floats) -> Fraction | None:
    aspect = stream.sample_aspect_ratio or stream.codec_context.sample_aspect_ratio
    return Fraction(aspect.numerator, aspect.denominator) ** (1 if orientation[0, 0] else -1) if aspect else None
