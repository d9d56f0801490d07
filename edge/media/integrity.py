"""Detects that frames of a video file are missing, which FFmpeg mostly reports only in its log."""

import logging
from collections import deque
from typing import Any

import av

from edge.core.errors import InputError
from edge.media.container import read_duration
from edge.media.frame import Frame
from edge.media.timeline import Timeline

log = logging.getLogger("edge.source")

MAX_REPEAT_COUNT = 2  # a longer gap is an error
_FORMATS_WITH_DURATION = ("mov", "matroska", "avi", "flv")
_CONTIGUOUS_FORMATS = ("matroska", "flv")  # their demuxers skip to the next valid header without an error
_SILENT_DECODERS = ("h264", "hevc")  # they discard a frame without an error if its reference is missing
_MAX_HEADER_BYTES = 128  # between two packets of those formats
_TRUNCATION_TOLERANCE_SECONDS = 0.5
_GAP_MARGIN = 0.8  # frame intervals on each side of a gap; 3:2 pulldown and second fields stay within it
_MAX_CAUSE_DISTANCE_SECONDS = 1.0  # between a gap and the damage or splice that explains it


class IntegrityChecker:
    """It is shown every packet and frame of one file, and `find_error` then gives the result.

    A gap between timestamps is normal at a variable frame rate, so it counts as a loss only if it is near damage.
    """

    def __init__(self, container: Any, video_stream: Any, timeline: Timeline, name: str) -> None:
        self.name = name
        self._container = container
        self._video_stream = video_stream
        self._timeline = timeline
        self._is_contiguous = container.format.name.startswith(_CONTIGUOUS_FORMATS)
        has_pts = container.format.name != "avi"
        self._may_discard_silently = has_pts and video_stream.codec_context.name in _SILENT_DECODERS
        self._read_error: av.FFmpegError | None = None
        self._end_seconds = 0.0  # of the packets so far
        self._packet_offset: int | None = None  # in bytes, of the latest packet
        self._end_offset = 0
        self._is_last_packet_corrupt = False
        self._video_packet_count = 0
        self._starts_with_keyframe = False
        self._damage_seconds: deque[float] = deque(maxlen=1000)  # covers the packets that are read ahead
        self._expected_seconds: deque[float] = deque(maxlen=1000)  # of packets that must give a frame
        self._timestamp: float | None = None  # of the newest frame
        self._concealed_count = 0
        self._repeat_count = 0
        self._unrepaired_count = 0  # of undecodable packets that no repeated frame has replaced
        self._first_loss_seconds: float | None = None

    def check_packet(self, packet: Any) -> None:
        if not packet.size:
            return
        is_video = packet.stream_index == self._video_stream.index
        if is_video:
            if not self._video_packet_count:
                self._starts_with_keyframe = packet.is_keyframe
            self._video_packet_count += 1
        has_skipped_bytes = self._is_contiguous and self._advance_offset(packet) > _MAX_HEADER_BYTES
        if packet.pts is None:
            return
        seconds_per_tick = float(packet.time_base)
        seconds = packet.pts * seconds_per_tick
        self._end_seconds = max(self._end_seconds, seconds + (packet.duration or 0) * seconds_per_tick)
        self._is_last_packet_corrupt = packet.is_corrupt
        if has_skipped_bytes or packet.is_corrupt:
            self._damage_seconds.append(seconds - self._timeline.start_seconds)
        if is_video and self._may_discard_silently and not packet.is_discard:
            self._expected_seconds.append(seconds - self._timeline.start_seconds)

    def check_frame(self, decoded: Any, frame: Frame) -> int:
        """Return how many times to repeat the previous frame, in place of frames that are missing before this one."""
        if decoded.is_corrupt:
            self._concealed_count += 1
            self._damage_seconds.append(frame.timestamp)
            if decoded.pts is None:  # a raw stream, in which no gap would show
                self._record_loss()
        missing_count = self._count_missing_frames(frame)
        if missing_count > MAX_REPEAT_COUNT:
            self._record_loss()
            missing_count = 0
        self._repeat_count += missing_count
        self._unrepaired_count = max(self._unrepaired_count - missing_count, 0)
        self._timestamp = frame.timestamp
        return missing_count

    def record_read_error(self, error: av.FFmpegError) -> None:
        self._read_error = error

    def record_decoding_error(self) -> None:
        """A recording that was cut from a stream begins with packets that no player can show. They are no loss."""
        if self._timestamp is not None or self._starts_with_keyframe:
            self._unrepaired_count += 1
            self._damage_seconds.append(self._timestamp or 0.0)

    def find_error(self) -> Exception | None:
        """Return why the frames were not the whole video, if they were not."""
        if self._read_error:
            return self._read_error
        duration = read_duration(self._container) or 0
        if self._is_truncated(duration):
            return InputError(
                f"{self.name} is truncated: it ends at {self._end_seconds:.1f} s of {duration:.1f} s. Copy it again."
            )
        if self._timestamp is None:
            return InputError(f"{self.name} has no decodable frames. Copy or export it again.")
        if self._first_loss_seconds is not None:
            return self._make_loss_error(f"frames are missing, first near {self._first_loss_seconds:.1f} s")
        if missing_count := self._unrepaired_count + self._count_unread_packets():
            return self._make_loss_error(f"{missing_count} of its frames cannot be read")
        if self._concealed_count or self._repeat_count:
            message = "%s has damaged frames: %d were concealed by the decoder, and %d replaced by the previous frame."
            log.warning(message, self.name, self._concealed_count, self._repeat_count)
        return None

    def _advance_offset(self, packet: Any) -> int:
        """Return the number of bytes between `packet` and the previous one."""
        if packet.pos is None:
            return 0
        skipped_count = 0 if self._packet_offset is None else packet.pos - self._end_offset
        size = packet.size + sum(side_data.data_size for side_data in packet.iter_sidedata())
        is_laced = packet.pos == self._packet_offset  # the packets of one Matroska block share its position
        self._end_offset = (self._end_offset if is_laced else packet.pos) + size
        self._packet_offset = packet.pos
        return int(skipped_count)

    def _count_missing_frames(self, frame: Frame) -> int:
        if self._timestamp is None:
            return 0
        interval = 1 / float(frame.stream_info.frame_rate)
        start = self._timestamp + _GAP_MARGIN * interval
        end = frame.timestamp - _GAP_MARGIN * interval
        if start >= end or not self._is_gap_caused_by_damage(start, end):
            return 0
        return round((frame.timestamp - self._timestamp) / interval) - 1

    def _is_gap_caused_by_damage(self, start: float, end: float) -> bool:
        def is_near_gap(time: float) -> bool:
            return start - _MAX_CAUSE_DISTANCE_SECONDS < time < end + _MAX_CAUSE_DISTANCE_SECONDS

        if any(map(is_near_gap, self._timeline.splice_seconds)):  # joined MPEG-TS files have continuity errors there
            return False
        has_undecoded_packet = any(start < time < end for time in self._expected_seconds)
        return has_undecoded_packet or any(map(is_near_gap, self._damage_seconds))

    def _record_loss(self) -> None:
        if self._first_loss_seconds is None:
            self._first_loss_seconds = self._timestamp or 0.0

    def _count_unread_packets(self) -> int:
        """AVI's timestamps count the packets that were read, so a loss leaves no gap."""
        if self._container.format.name != "avi":
            return 0
        return max(len(self._video_stream.index_entries) - self._video_packet_count, 0)

    def _is_truncated(self, duration: float) -> bool:
        if not self._container.format.name.startswith(_FORMATS_WITH_DURATION):
            return False
        tolerance = max(_TRUNCATION_TOLERANCE_SECONDS, 2 / (self._video_stream.average_rate or 1))
        return self._is_last_packet_corrupt or bool(self._end_seconds < duration - tolerance)

    def _make_loss_error(self, loss: str) -> InputError:
        remedy = "Copy it again, or fill the gaps with: ffmpeg -i IN -fps_mode cfr OUT"
        return InputError(f"{self.name} is damaged: {loss}. {remedy}")
