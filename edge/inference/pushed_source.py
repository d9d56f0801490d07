"""Processes frames that the caller pushes one at a time, typically from a callback."""

import math
import threading
import time

from edge.backends.pool import SessionPool
from edge.core.errors import InputError
from edge.core.types import GpuArray, Pixels
from edge.frame_ops.base import FrameOps
from edge.inference.frame_processor import FrameProcessor
from edge.inference.result import Result
from edge.media.frame import DEFAULT_FRAME_RATE, Frame, StreamInfo
from edge.sources.base import MAX_FRAME_RATE


class PushedSource:
    """One camera's smoothing and tracking state, created by `Saliency.pushed_source`. It is thread-safe."""

    def __init__(
        self, processor: FrameProcessor, frame_ops: FrameOps, pool: SessionPool, stream_info: StreamInfo
    ) -> None:
        self._processor = processor
        self._frame_ops = frame_ops
        self._pool = pool
        self._stream_info = stream_info
        self._lock = threading.Lock()
        self._frame_count = 0
        self._clock = _MonotonicClock()

    def push(self, frame: Pixels | GpuArray, timestamp: float | None = None) -> Result:
        """Return the frame's result, with the same processing as in `Saliency.stream`.

        Args:
            frame: uint8 BGR, BGRA or grayscale, in host or GPU memory. It is copied, so its buffer may be reused.
            timestamp: The capture time in seconds on any clock; the default is now. Results start at 0,
                and a timestamp that steps back counts as one frame interval.
        """
        arrival_time = time.monotonic()
        if timestamp is not None and not math.isfinite(timestamp):
            raise InputError(f"timestamp must be a finite number of seconds, but is {timestamp}.")
        image = self._frame_ops.import_image(frame, copy=True)
        with self._lock:
            capture_time = arrival_time if timestamp is None else timestamp
            if self._clock.is_step_back(capture_time):
                self._processor.mark_clock_discontinuity()
            elapsed_seconds = self._clock.advance(capture_time)
            origin = Frame(image, elapsed_seconds, self._stream_info, arrival_time=arrival_time)
            (result,) = self._processor.process([origin], self._pool, first_index=self._frame_count)
            (result,) = self._processor.reframe_result(result)
            self._frame_count += 1
        return result


class _MonotonicClock:
    """Maps the caller's timestamps to seconds since the first, which never decrease."""

    def __init__(self) -> None:
        self._timestamp: float | None = None  # the caller's latest
        self._origin = 0.0  # the caller's timestamp that maps to 0
        self._frame_interval_seconds = float(1 / DEFAULT_FRAME_RATE)

    def is_step_back(self, timestamp: float) -> bool:
        return self._timestamp is not None and timestamp < self._timestamp

    def advance(self, timestamp: float) -> float:
        if self._timestamp is None:
            self._origin = timestamp
        elif timestamp < self._timestamp:
            previous_elapsed_seconds = self._timestamp - self._origin
            self._origin = timestamp - previous_elapsed_seconds - self._frame_interval_seconds
        elif timestamp > self._timestamp:
            self._frame_interval_seconds = max(timestamp - self._timestamp, 1 / MAX_FRAME_RATE)
        self._timestamp = timestamp
        return timestamp - self._origin
