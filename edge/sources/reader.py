"""Reads a source in a background thread. A live source keeps only its newest frame; a file drops none."""

import logging
import threading
from collections import deque
from contextlib import closing

from edge.core.errors import InputError, SaliencyError
from edge.frame_ops.base import FrameOps
from edge.media.frame import Frame
from edge.media.playback_clock import PlaybackClock
from edge.sources.base import Notice, Source, SourceState

log = logging.getLogger("edge.source")

MAX_QUEUE_SIZE = 3
INITIAL_BACKOFF_SECONDS = 0.25
MAX_BACKOFF_SECONDS = 2.0


class SourceReader:
    """`condition` guards the public attributes, and is shared by all the readers of one consumer.

    A live source is reconnected indefinitely after its first frame or, with `retry_initial_connection`, from the start.
    """

    def __init__(
        self,
        source: Source,
        frame_ops: FrameOps,
        condition: threading.Condition,
        retry_initial_connection: bool = False,
    ) -> None:
        self._source = source
        self._frame_ops = frame_ops
        self._condition = condition
        self._retry_initial_connection = retry_initial_connection
        self.queue: deque[Frame | Notice] = deque()
        self.dropped_count = 0
        self.error: Exception | None = None  # the final error or, until the first frame, the latest connection error
        self._has_ended = False
        self._stop_event = threading.Event()
        self._thread = threading.Thread(target=self._run_thread, name="edge-source", daemon=True)
        self._thread.start()

    @property
    def is_exhausted(self) -> bool:
        """The queue is empty, and the source has ended or has never connected, so it does not keep a run alive."""
        return (self._has_ended or self.error is not None) and not self.queue

    def stop(self) -> None:
        self._stop_event.set()
        with self._condition:
            self._condition.notify_all()

    def join(self, timeout: float) -> None:
        """A thread that is blocked in a network read exits later, when that read times out."""
        self._thread.join(timeout)

    def _run_thread(self) -> None:
        notice = Notice(SourceState.ENDED)
        failure = None
        try:
            self._read_with_reconnection()
        except Exception as error:  # re-raised in the consumer's thread
            failure = error
            reason = str(error) if isinstance(error, SaliencyError) else type(error).__name__
            notice = Notice(SourceState.FAILED, reason)
            if self._retry_initial_connection:
                log.warning("%s has failed; the other sources continue.", self._source.name)
        with self._condition:
            self.queue.append(notice)
            self.error = failure or self.error
            self._has_ended = True
            self._condition.notify_all()

    def _read_with_reconnection(self) -> None:
        is_live = self._source.is_live
        clock = PlaybackClock()
        start_time = None
        backoff_seconds = INITIAL_BACKOFF_SECONDS
        while not self._stop_event.is_set():
            try:
                with closing(self._source.read_frames(self._frame_ops)) as frames:
                    for frame in frames:
                        is_live = frame.stream_info.is_live
                        if start_time is None:
                            start_time = frame.arrival_time
                        self.error = None
                        if is_live:
                            frame.timestamp = frame.arrival_time - start_time
                            frame.duration = None
                        if backoff_seconds > INITIAL_BACKOFF_SECONDS:
                            log.info("%s has reconnected.", self._source.name)
                            backoff_seconds = INITIAL_BACKOFF_SECONDS
                        if self._source.is_paced:
                            self._stop_event.wait(clock.compute_delay(frame))
                        if not self._enqueue_frame(frame):
                            return
                if not is_live:
                    return
                raise InputError(f"{self._source.name} stopped producing frames. Check its cable or its server.")
            except InputError as error:
                if self._stop_event.is_set():  # a read that was blocked when the stream was closed
                    return
                if not is_live or not (start_time or self._retry_initial_connection):
                    raise
                is_first_failure = backoff_seconds == INITIAL_BACKOFF_SECONDS
                with self._condition:
                    self.error = None if start_time else error
                    if is_first_failure:
                        self.queue.append(Notice(SourceState.LOST, str(error)))
                    self._condition.notify_all()
                if is_first_failure:
                    log.warning("%s Reconnecting.", error)
            self._stop_event.wait(backoff_seconds)
            backoff_seconds = min(2 * backoff_seconds, MAX_BACKOFF_SECONDS)

    def _enqueue_frame(self, frame: Frame) -> bool:
        """Return False if the reader has been stopped."""
        with self._condition:
            if frame.stream_info.is_live:
                notices = [item for item in self.queue if isinstance(item, Notice)]
                self.dropped_count += len(self.queue) - len(notices)
                self.queue = deque(notices[-1:])
            self._condition.wait_for(lambda: len(self.queue) < MAX_QUEUE_SIZE or self._stop_event.is_set())
            self.queue.append(frame)
            self._condition.notify_all()
        return not self._stop_event.is_set()
