"""Monotonic timestamps from a file's start, across PTS resets, wraparound and reordering."""

from collections import deque
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import av

MAX_GAP_SECONDS = 10  # a longer gap is a discontinuity, if the format allows them


@dataclass
class _TrackPosition:
    """In seconds."""

    offset: Fraction
    latest: Fraction
    step: Fraction


class Timeline:
    """It must see every packet of the file, so that all tracks get the same offset at a discontinuity."""

    def __init__(self, container: Any) -> None:
        self._allows_discontinuity = bool(container.format.flags & av.format.Flags.ts_discont.value)
        start = (container.start_time or 0) / av.time_base
        # A 33-bit clock that is about to wrap reads as negative.
        self.start_seconds: float = start if self._allows_discontinuity else max(start, 0)
        self._has_only_dts = container.format.name == "avi"
        self._offset = Fraction(0)  # since the latest discontinuity
        self._positions: dict[int, _TrackPosition] = {}
        self._decoder_delay: float | None = None
        self._timestamp: float | None = None
        self.splice_seconds: deque[float] = deque(maxlen=100)  # the latest discontinuities, as corrected

    def correct_packet_timestamps(self, packet: Any) -> None:
        """Offset the packet's DTS and PTS so that they are continuous across a discontinuity."""
        if not self._allows_discontinuity or packet.dts is None or packet.pts is None:
            return
        time_base = Fraction(packet.time_base.numerator, packet.time_base.denominator)
        time = packet.dts * time_base
        position = self._positions.setdefault(
            packet.stream.index, _TrackPosition(self._offset, time + self._offset, Fraction(0))
        )
        max_latest = max(track.latest for track in self._positions.values())
        if packet.stream.type not in ("video", "audio"):
            position.offset = self._offset
        elif not position.latest <= time + position.offset <= max_latest + MAX_GAP_SECONDS:
            if position.offset == self._offset:  # the first track to reach this discontinuity
                self._offset = position.latest + position.step - time
                self.splice_seconds.append(float(time + self._offset) - self.start_seconds)
            position.offset = self._offset
        position.step = (packet.duration or 0) * time_base or max(time + position.offset - position.latest, Fraction(0))
        position.latest = time + position.offset
        packet.dts += round(position.offset / time_base)
        packet.pts += round(position.offset / time_base)

    def compute_timestamp(self, decoded: Any, interval: float) -> float:
        """Return a strictly increasing time in seconds. `interval` is the nominal frame interval."""
        frame_time = self._estimate_time_from_dts(decoded) if self._has_only_dts else decoded.time
        if frame_time is None:
            self._timestamp = 0.0 if self._timestamp is None else self._timestamp + interval
        elif self._timestamp is None or frame_time - self.start_seconds > self._timestamp:
            self._timestamp = frame_time - self.start_seconds
        else:
            self._timestamp += interval / 4
        return self._timestamp

    def _estimate_time_from_dts(self, decoded: Any) -> float | None:
        """AVI stores no PTS, and FFmpeg's estimate is wrong with B-frames."""
        if decoded.dts is None:
            return None
        time = float(decoded.dts * decoded.time_base)
        if self._decoder_delay is None:
            self._decoder_delay = time - self.start_seconds
        return time - self._decoder_delay
