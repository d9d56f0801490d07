"""Reads a live stream's packets, and times out when they no longer give frames."""

import time
from collections.abc import Iterator
from typing import Any

from edge.core.errors import InputError
from edge.media import urls
from edge.media.audio_buffer import AudioBuffer

FIRST_FRAME_TIMEOUT_SECONDS = 20.0  # decoding begins at a keyframe, which some cameras send every 12 s
MAX_COUNTED_WAIT_SECONDS = 1.0  # HLS arrives in bursts; a longer silence is left to the read timeout


class LiveDemuxer:
    """FFmpeg's read timeout is restarted by any packet, including audio and video that cannot be decoded."""

    def __init__(self, container: Any, video_stream: Any, name: str, read_audio: bool) -> None:
        self._container = container
        self._video_index = video_stream.index
        self._name = name
        audio_streams = [stream for stream in container.streams.audio if stream.codec_context is not None]
        self.audio_buffer = AudioBuffer(audio_streams[0]) if read_audio and audio_streams else None
        self._timeout_seconds = FIRST_FRAME_TIMEOUT_SECONDS
        self._seconds_without_frame = 0.0

    def iter_video_packets(self) -> Iterator[Any]:
        previous_time = time.monotonic()
        for packet in self._container.demux():
            now = time.monotonic()
            self._seconds_without_frame += min(now - previous_time, MAX_COUNTED_WAIT_SECONDS)
            previous_time = now
            if packet.stream.index == self._video_index:
                yield packet
            elif self.audio_buffer and packet.stream.index == self.audio_buffer.stream_index:
                self.audio_buffer.add_packet(packet)
            if self._seconds_without_frame > self._timeout_seconds:
                raise InputError(
                    f"{self._name} is connected, but has sent no decodable frame for {self._timeout_seconds:g} s. "
                    "Check the camera's video encoder."
                )

    def restart_timeout(self) -> None:
        """Call it for each decoded frame."""
        self._timeout_seconds = urls.READ_TIMEOUT_SECONDS
        self._seconds_without_frame = 0.0
