"""Reads a file or pipe in one pass: video packets for the decoder, and audio and subtitle packets for the sinks."""

import math
from collections import deque
from collections.abc import Iterator
from typing import Any

import av

from edge.core.errors import InputError
from edge.media.integrity import IntegrityChecker
from edge.media.timeline import Timeline
from edge.media.tracks import PacketBatch, Track, TrackPacket

MAX_PENDING_BYTES = 1 << 30  # of audio and subtitles that are stored apart from their frames
MAX_READ_AHEAD_SECONDS = 2  # muxers store audio up to about a second after its frame
MAX_READ_AHEAD_PACKETS = 300  # for video without timestamps


class FileDemuxer:
    def __init__(
        self, container: Any, video_stream: Any, timeline: Timeline, checker: IntegrityChecker, read_audio: bool
    ) -> None:
        self._timeline = timeline
        audio_streams = container.streams.audio if read_audio else ()
        self.tracks = tuple(map(Track.from_stream, (*audio_streams, *container.streams.subtitles)))
        self._video_index = video_stream.index
        self._video_time_base = video_stream.time_base
        self._checker = checker
        self._packets = container.demux()
        self._video_packets: deque[Any] = deque()
        self._video_seconds = -math.inf  # the DTS of the newest video packet
        self._pending_packets: dict[int, deque[TrackPacket]] = {
            track.index: deque() for track in self.tracks if track.template
        }
        self._pending_byte_count = 0
        self._last_batch = PacketBatch(-1, ())

    def iter_video_packets(self) -> Iterator[Any]:
        """The last packet is empty, and drains the decoder."""
        while self._video_packets or self._read_packet():
            if self._video_packets:
                yield self._video_packets.popleft()

    def peek_video_packet(self) -> Any:
        """Call it before `iter_video_packets`, which always has at least its last packet."""
        while not self._video_packets and self._read_packet():
            pass
        return self._video_packets[0]

    def take_batch(self, end_seconds: float) -> PacketBatch | None:
        """Return the audio and subtitle packets that start before `end_seconds`. Call it once for each frame."""
        if not self._pending_packets:
            return None
        while self._should_read_ahead(end_seconds) and self._read_packet():
            pass
        packets = []
        for pending in self._pending_packets.values():
            while pending and pending[0].start_seconds < end_seconds:
                packets.append(pending.popleft())
        self._pending_byte_count -= sum(len(packet.data) for packet in packets)
        batch = PacketBatch(self._last_batch.frame_index + 1, tuple(packets))
        self._last_batch.next_batch = batch
        self._last_batch = batch
        return batch

    def _should_read_ahead(self, end_seconds: float) -> bool:
        """A run that stops early then still has the audio of its last frames."""
        if self._video_seconds > end_seconds + MAX_READ_AHEAD_SECONDS:
            return False
        if len(self._video_packets) >= MAX_READ_AHEAD_PACKETS:
            return False
        queues = (
            self._pending_packets[track.index] for track in self.tracks if track.type == "audio" and track.template
        )
        return any(not pending or pending[-1].start_seconds < end_seconds for pending in queues)

    def _read_packet(self) -> bool:
        """Return False at the end of the file. A read error ends it, so that the earlier frames are still delivered."""
        try:
            packet = next(self._packets, None)
        except av.FFmpegError as error:
            self._checker.record_read_error(error)
            drain_packet = av.Packet()
            drain_packet.time_base = self._video_time_base
            self._video_packets.append(drain_packet)
            return True
        if packet is None:
            return False
        self._timeline.correct_packet_timestamps(packet)
        self._checker.check_packet(packet)
        stream_index = packet.stream.index
        if stream_index == self._video_index:
            self._video_packets.append(packet)
            if packet.dts is not None:
                self._video_seconds = float(packet.dts * packet.time_base) - self._timeline.start_seconds
        elif stream_index in self._pending_packets and packet.size and packet.pts is not None:
            self._add_pending_packet(TrackPacket.from_av_packet(packet, self._timeline.start_seconds))
        return True

    def _add_pending_packet(self, packet: TrackPacket) -> None:
        self._pending_packets[packet.track_index].append(packet)
        self._pending_byte_count += len(packet.data)
        if self._pending_byte_count > MAX_PENDING_BYTES:
            raise InputError(
                f"{self._checker.name} has over {MAX_PENDING_BYTES >> 20} MB of audio that is not interleaved with its "
                "video. Use --no-audio, or remux it: ffmpeg -i IN -c copy -shortest -max_interleave_delta 0 OUT"
            )
