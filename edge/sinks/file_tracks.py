"""Writes the audio and subtitle tracks of files beside their frames."""

import logging
from collections.abc import Callable
from typing import Any

from edge.media.frame import Frame, StreamInfo
from edge.media.tracks import PacketReader, Track
from edge.sinks.track_writers import TrackWriter, create_track_writer

log = logging.getLogger("edge.output")


class FileTracks:
    """The first file sets the output's tracks. Those of a later file continue them in order.

    Args:
        container: The output, whose header must not have been written yet.
        stream_info: Of the first file.
        open_sidecar: Returns a Matroska container for the subtitles that `container` cannot store, or None.
    """

    def __init__(self, container: Any, stream_info: StreamInfo, open_sidecar: Callable[[], Any | None]) -> None:
        self.omitted_track_names: list[str] = []  # of later files
        self.audio_end_time = 0.0  # in the output
        self._reader = PacketReader()
        self._current_writers: dict[int, TrackWriter] = {}  # by the index of the current file's track
        is_directory = stream_info.directory is not None  # its other videos may have other codecs
        for track in _list_decodable_tracks(stream_info):
            writer = create_track_writer(container, track, is_directory)
            if writer is None and (sidecar := open_sidecar()):
                writer = create_track_writer(sidecar, track, is_directory)
            if writer:
                self._current_writers[track.index] = writer
            else:
                log.warning(
                    "%s is omitted: the output cannot store it. Write .mkv.", _describe_track(track, stream_info)
                )
        self._writers = list(self._current_writers.values())

    def start_stream(self, stream_info: StreamInfo) -> None:
        self._reader = PacketReader()
        self._current_writers = {}
        if stream_info.audio_buffer:
            self.omitted_track_names.append(f"The audio of {stream_info.name}")
        unused_writers = self._writers.copy()
        for track in _list_decodable_tracks(stream_info):
            if writer := next((writer for writer in unused_writers if writer.set_input_track(track)), None):
                unused_writers.remove(writer)
                self._current_writers[track.index] = writer
            else:
                self.omitted_track_names.append(_describe_track(track, stream_info))

    def write_until(self, frame: Frame, offset: float) -> None:
        """Write the packets that start before `frame` ends, with `offset` seconds added to their timestamps."""
        for track_packet in self._reader.read_until(frame.packet_batch):
            if writer := self._current_writers.get(track_packet.track_index):
                packet = track_packet.to_av_packet()
                offset_pts = round(offset / track_packet.time_base)
                packet.pts += offset_pts
                packet.dts += offset_pts
                if writer.stream.type == "audio":
                    self.audio_end_time = max(self.audio_end_time, offset + track_packet.start_seconds)
                writer.write(packet)
        for writer in self._writers:
            writer.flush_until(frame.timestamp)

    def finish(self) -> None:
        for writer in self._writers:
            writer.finish()


def _describe_track(track: Track, stream_info: StreamInfo) -> str:
    return f"The {track.type} track {track.index} of {stream_info.name}"


def _list_decodable_tracks(stream_info: StreamInfo) -> list[Track]:
    for track in stream_info.tracks:
        if track.template is None:
            log.warning("%s is omitted, because FFmpeg has no decoder for it.", _describe_track(track, stream_info))
    return [track for track in stream_info.tracks if track.template is not None]
