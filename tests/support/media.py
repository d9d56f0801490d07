"""Generates test videos and results, and reads videos back."""

import time
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np

from edge import Result
from edge.media.frame import Frame, StreamInfo
from edge.sources.registry import parse_source
from tests.support.images import load_photo, make_moving_square_frames, make_square_frame


def write_recording(
    path,
    codec="libx264",
    frames=None,
    audio_tracks=(),
    start_seconds=0,
    pixel_format="yuv420p",
    **settings,
):
    """Write 10 fps video. `audio_tracks` are (codec, layout, language); `settings` are codec context attributes."""
    frames = frames or make_moving_square_frames(10)
    with av.open(path, "w") as container:
        video = container.add_stream(
            codec, 10, width=frames[0].shape[1], height=frames[0].shape[0], pix_fmt=pixel_format
        )
        for name, value in settings.items():
            setattr(video.codec_context, name, value)
        tracks = [container.add_stream(name, 48000, layout=layout, bit_rate=192000) for name, layout, _ in audio_tracks]
        for track, (*_, language) in zip(tracks, audio_tracks, strict=True):
            track.metadata["language"] = language
        for index, image in enumerate(frames):
            frame = av.VideoFrame.from_ndarray(image, format="bgra" if image.shape[2] == 4 else "bgr24")
            frame = frame.reformat(format=pixel_format)
            frame.pts = 10 * start_seconds + index
            frame.time_base = Fraction(1, 10)
            container.mux(video.encode(frame))
            for track in tracks:
                tone = np.tile(
                    np.sin(np.arange(4800, dtype=np.float32) / 20) / 4, (track.codec_context.layout.nb_channels, 1)
                )
                audio_frame = av.AudioFrame.from_ndarray(tone, format="fltp", layout=track.codec_context.layout)
                audio_frame.sample_rate = 48000
                audio_frame.pts = frame.pts * 4800
                audio_frame.time_base = Fraction(1, 48000)
                container.mux(track.encode(audio_frame))
        for stream in (video, *tracks):
            container.mux(stream.encode())
    return Path(path)


def write_video(
    path,
    frames,
    rate=24,
    timestamps_ms=None,
    audio_codec=None,
    pixel_format="yuv420p",
    display_rotation=None,
    options=None,
):
    """Write H.264. `display_rotation` is (degrees counterclockwise, is_mirrored)."""
    with av.open(str(path), "w", options=options or {}) as container:
        video = container.add_stream("libx264", rate, options={"crf": "10", "preset": "veryfast"})
        video.codec_context.height, video.codec_context.width = frames[0].shape[:2]
        video.codec_context.pix_fmt = pixel_format
        time_base = Fraction(1, 1000) if timestamps_ms else 1 / Fraction(rate)
        video.codec_context.time_base = time_base
        if display_rotation:
            video.set_display_rotation(display_rotation[0], hflip=display_rotation[1])
        audio = container.add_stream(audio_codec, 48000, layout="mono") if audio_codec else None
        for index, image in enumerate(frames):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(image), format="bgr24")
            frame.pts = timestamps_ms[index] if timestamps_ms else index
            frame.time_base = time_base
            container.mux(video.encode(frame))
        container.mux(video.encode())
        if audio:
            tone = np.sin(np.arange(int(48000 * len(frames) / rate)) / 20).astype(np.float32)[None] / 4
            frame = av.AudioFrame.from_ndarray(tone, format="fltp", layout="mono")
            frame.sample_rate = 48000
            frame.pts = 0
            container.mux([*audio.encode(frame), *audio.encode()])
    return Path(path)


def remux_packets(source, destination, select_packets=list):
    """Write the packets that `select_packets` returns, in its order."""
    options = {"max_interleave_delta": "1"}
    with av.open(str(source)) as original, av.open(str(destination), "w", container_options=options) as copy:
        streams = [copy.add_stream_from_template(stream, opaque=True) for stream in original.streams]
        for packet in select_packets([packet for packet in original.demux() if packet.size]):
            packet.stream = streams[packet.stream.index]
            copy.mux(packet)
    return Path(destination)


def write_interlaced_video(path, frame_count=6):
    """A white bar moves right by 4 pixels in each field, top field first."""
    fields = np.zeros((2 * frame_count, 64, 96, 3), np.uint8)
    for index, field in enumerate(fields):
        field[:, 4 * index + 8 : 4 * index + 32] = 255
    frames = fields[::2]
    frames[:, 1::2] = fields[1::2, 1::2]
    return write_recording(path, frames=list(frames), options={"x264-params": "tff=1"}, colorspace=1)


def measure_combing(image):
    """Return the mean difference between adjacent rows, which is 0 for vertical bars."""
    return np.abs(np.diff(image.astype(int), axis=0)).mean()


def read_all_frames(path):
    return list(parse_source(path).read_frames())


def read_frame_intervals(path):
    return np.diff([frame.timestamp for frame in read_all_frames(path)])


def measure_audio_duration(path):
    with av.open(str(path)) as container:
        return sum(frame.samples / frame.sample_rate for frame in container.decode(audio=0))


def make_live_result(index):
    frame = Frame(make_square_frame(), index / 30, StreamInfo("camera", is_live=True))
    return Result(frame, make_square_frame()[..., 0], index)


def make_result(frame, index=0, source=0):
    return Result(Frame(frame, 0.0, StreamInfo("test")), (frame[..., 0] > 128).astype("uint8") * 255, index, source)


class FakeVideoCapture:
    """A fake `cv2.VideoCapture` that returns the astronaut image at 100 fps."""

    def __init__(self, *arguments):
        self.settings = {cv2.CAP_PROP_FRAME_WIDTH: 640, cv2.CAP_PROP_FRAME_HEIGHT: 480, cv2.CAP_PROP_FPS: 100}
        self.get = self.settings.get
        self.set = self.settings.__setitem__
        self.image = load_photo(size=(640, 480))

    def isOpened(self):
        return True

    def read(self):
        time.sleep(0.01)
        return True, self.image.copy()

    def release(self):
        pass
