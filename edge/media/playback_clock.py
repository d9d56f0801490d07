"""Paces a file's frames in real time."""

import time

from edge.media.frame import Frame

MAX_DELAY_SECONDS = 5.0  # a longer gap between timestamps is skipped
MAX_LAG_SECONDS = 0.1  # a later frame restarts the clock, so that the next ones are not played faster to catch up


class PlaybackClock:
    """Use one instance per source."""

    def __init__(self) -> None:
        self._start_time: float | None = None

    def compute_delay(self, frame: Frame) -> float:
        """Return the seconds until `frame` is due."""
        if frame.stream_info.is_live:
            return 0.0
        now = time.monotonic()
        delay = None if self._start_time is None else self._start_time + frame.timestamp - now
        if delay is None or not -MAX_LAG_SECONDS <= delay <= MAX_DELAY_SECONDS:
            self._start_time = now - frame.timestamp
            return 0.0
        return max(delay, 0)
