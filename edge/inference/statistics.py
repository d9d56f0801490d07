"""One source's state, frame rate, latency, dropped frames, reconnections and reused masks."""

import enum
import time
from collections import deque
from dataclasses import dataclass, field
from typing import NamedTuple

from edge.core.serialization import JsonObject
from edge.inference.result import Result
from edge.sources.base import Notice

WINDOW_SECONDS = 2.0
STALL_TIMEOUT_SECONDS = 2.0  # or three frame intervals, if that is longer


class SourceStatus(enum.Enum):
    """The values of `SourceState`, and the states that no notice reports."""

    CONNECTING = "connecting"
    RUNNING = "running"
    STALLED = "stalled"
    LOST = "lost"
    ENDED = "ended"
    FAILED = "failed"


class _Sample(NamedTuple):
    time: float
    latency: float


@dataclass
class Statistics:
    """One thread updates it, and any thread may read it."""

    name: str
    is_live: bool = False  # a prediction until the first frame
    frame_count: int = 0
    dropped_count: int = 0
    reused_count: int = 0
    reconnection_count: int = 0
    start_time: float = 0.0
    frame_interval_seconds: float = 0.0  # as declared by the source
    notice: Notice | None = None  # received since the last frame
    samples: deque[_Sample] = field(default_factory=lambda: deque(maxlen=240))

    def add(self, result: Result) -> None:
        now = time.monotonic()
        stream_info = result.origin.stream_info
        self.samples.append(_Sample(now, result.latency))
        if not self.frame_count:
            # Reframing delays the first result by its look-ahead, during which later frames are already processed.
            self.start_time = result.origin.arrival_time if result.framing else now
        self.is_live = stream_info.is_live
        self.frame_interval_seconds = float(1 / stream_info.frame_rate)
        if self.notice and self.frame_count:
            self.reconnection_count += 1
        self.notice = None
        self.frame_count += 1
        self.reused_count += result.reused
        self.dropped_count = result.dropped

    @property
    def idle_seconds(self) -> float:
        """The time since the last frame, or 0 before the first."""
        return time.monotonic() - self.samples[-1].time if self.samples else 0

    @property
    def status(self) -> SourceStatus:
        if notice := self.notice:
            return SourceStatus(notice.state.value)
        if not self.samples:
            return SourceStatus.CONNECTING
        is_stalled = self.idle_seconds > max(STALL_TIMEOUT_SECONDS, 3 * self.frame_interval_seconds)
        return SourceStatus.STALLED if is_stalled else SourceStatus.RUNNING

    @property
    def is_running(self) -> bool:
        return self.status is SourceStatus.RUNNING

    def to_json_object(self) -> JsonObject:
        """Return the status, with means over the last WINDOW_SECONDS, and over at least two frames."""
        status = self.status
        notice = self.notice
        samples = list(self.samples.copy())
        window_start_time = time.monotonic() - WINDOW_SECONDS
        window = max([sample for sample in samples if sample.time > window_start_time], samples[-2:], key=len)
        is_running = status is SourceStatus.RUNNING
        return {
            "name": self.name,
            "state": status.value,
            "reason": notice.reason if notice else "",
            "silent_s": self.idle_seconds,
            "frames": self.frame_count,
            "dropped": self.dropped_count,
            "fps": (len(window) - 1) / (window[-1].time - window[0].time or 1) if is_running else 0,
            "latency_ms": 1000 * sum(sample.latency for sample in window) / len(window) if is_running else 0,
        }

    def format_summary(self) -> str:
        duration_seconds = self.samples[-1].time - self.start_time if self.samples else 0
        frame_rate = f" at {(self.frame_count - 1) / duration_seconds:.1f} FPS" if duration_seconds else ""
        counts = f"{self.dropped_count} dropped, {self.reused_count} masks reused"
        return f"{self.name}: {self.frame_count} frames{frame_rate}, {counts}"
