"""A ring buffer of a live stream's audio, so that a recording keeps it when video frames are dropped."""

import contextlib
import time
from collections import deque
from dataclasses import dataclass

import av

MAX_CHUNK_COUNT = 500  # about ten seconds


@dataclass(frozen=True)
class AudioChunk:
    frame: av.AudioFrame
    arrival_time: float


class AudioBuffer:
    """Supports one writer thread and any number of reader threads."""

    def __init__(self, stream: av.AudioStream) -> None:
        self.stream_index = stream.index
        self.channel_count = stream.codec_context.channels
        self._chunks: deque[AudioChunk] = deque(maxlen=MAX_CHUNK_COUNT)

    def add_packet(self, packet: av.Packet) -> None:
        with contextlib.suppress(av.FFmpegError):  # corrupt audio must not stop the video
            for frame in packet.decode():
                frame.pts = None
                self._chunks.append(AudioChunk(frame, time.monotonic()))

    def list_chunks_since(self, start_time: float) -> list[AudioChunk]:
        return [chunk for chunk in self._chunks.copy() if chunk.arrival_time > start_time]
