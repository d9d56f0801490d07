"""Encodes audio for an output container, and records the audio of a live source."""

from fractions import Fraction
from typing import Any

import av

from edge.media.frame import Frame

SAMPLE_RATE = 48000
# Audio that drifts further than this from its timestamp is dropped, or is preceded by a gap.
MAX_FILE_DRIFT_SECONDS = 0.1
MAX_LIVE_DRIFT_SECONDS = 0.5
_CHANNEL_LAYOUTS = {1: "mono", 2: "stereo", 3: "3.0", 4: "quad", 5: "5.0", 6: "5.1", 7: "6.1", 8: "7.1"}


class AudioEncoder:
    """One output track. The input's sample rate and channel layout may change between frames."""

    def __init__(self, container: Any, channel_count: int, max_drift_seconds: float) -> None:
        self._container = container
        self._layout = _CHANNEL_LAYOUTS.get(channel_count, "stereo")
        self._max_drift_seconds = max_drift_seconds
        codec = "libopus" if container.format.name == "webm" else "aac"
        self.stream = container.add_stream(codec, SAMPLE_RATE, layout=self._layout)
        self._resampler: av.AudioResampler | None = None
        self._input_format = ""
        self._next_pts: int | None = None  # in samples

    def write(self, audio_frame: av.AudioFrame, timestamp: float) -> None:
        if self._next_pts is None or timestamp - self._next_pts / SAMPLE_RATE > self._max_drift_seconds:
            self._next_pts = round(max(timestamp, 0) * SAMPLE_RATE)
        elif self._next_pts / SAMPLE_RATE - timestamp > self._max_drift_seconds:
            return
        input_format = f"{audio_frame.format.name} {audio_frame.layout.name} {audio_frame.sample_rate}"
        if input_format != self._input_format:
            self._input_format = input_format
            self._resampler = av.AudioResampler("fltp", self._layout, SAMPLE_RATE, frame_size=256)
        self._encode(audio_frame)

    def finish(self) -> None:
        self._encode(None)
        self._container.mux(self.stream.encode(None))

    def _encode(self, audio_frame: av.AudioFrame | None) -> None:
        for resampled_frame in self._resampler.resample(audio_frame) if self._resampler else []:
            resampled_frame.pts = self._next_pts
            resampled_frame.time_base = Fraction(1, SAMPLE_RATE)
            self._next_pts += resampled_frame.samples
            self._container.mux(self.stream.encode(resampled_frame))


class LiveAudioTrack:
    """A live source's audio, timestamped by arrival like its frames. It continues after a reconnection."""

    def __init__(self, first_frame: Frame, container: Any) -> None:
        audio_buffer = first_frame.stream_info.audio_buffer
        assert audio_buffer
        self._encoder = AudioEncoder(container, audio_buffer.channel_count, MAX_LIVE_DRIFT_SECONDS)
        self._last_arrival_time = first_frame.arrival_time

    def write_until(self, frame: Frame) -> None:
        audio_buffer = frame.stream_info.audio_buffer
        start_time = frame.arrival_time - frame.timestamp
        for chunk in audio_buffer.list_chunks_since(self._last_arrival_time) if audio_buffer else []:
            duration = chunk.frame.samples / chunk.frame.sample_rate
            self._encoder.write(chunk.frame, chunk.arrival_time - start_time - duration)
            self._last_arrival_time = chunk.arrival_time

    def finish(self) -> None:
        self._encoder.finish()
