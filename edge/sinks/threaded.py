"""Runs a sink in its own thread, so that writing overlaps the next frame's inference."""

import functools
import logging
import threading
import weakref
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

from edge.core.errors import InputError
from edge.inference.result import Result
from edge.media.frame import Frame
from edge.sinks.base import Sink, check_result
from edge.sinks.queue_policy import BLOCKING_QUEUE_SIZE, FILE_QUEUE_POLICY, QueuePolicy
from edge.sources.base import Notice

log = logging.getLogger("edge.output")

ENQUEUE_TIMEOUT_SECONDS = 0.02  # applies to the first live frame that finds the queue full

Call = Callable[[], None]


class ThreadedSink(Sink):
    """Writes to `sink` in another thread. An error in that thread is raised by the next `write`, or by `close`.

    If the queue is full, a file's frame blocks, and a live source's frame is dropped, counted and reported.
    A sink that is never closed is closed when it is garbage collected, or when Python exits.
    """

    def __init__(self, sink: Sink, name: str, queue_policy: QueuePolicy = FILE_QUEUE_POLICY) -> None:
        self._sink = sink
        self._writer = _WriterThread(sink, name, queue_policy)
        self._finalizer = weakref.finalize(self, self._writer.finish, has_failed=False)

    @property
    def missed(self) -> int:
        """The number of live frames that were dropped."""
        return self._writer.dropped_count

    @property
    def failure(self) -> str | None:
        return self._writer.failure or self._sink.failure

    def write(self, result: Result) -> None:
        check_result(result)
        if not self._finalizer.alive:
            raise InputError(f"The sink for {self._writer.name} is closed. Call write inside its with statement.")
        stream_info = result.origin.stream_info
        if stream_info.is_live and not stream_info.is_pushed:
            self._writer.enqueue_or_drop(self._prepare_write(result), result.origin)
        else:
            self._writer.enqueue_blocking(self._prepare_write(result))

    def handle_notice(self, notice: Notice) -> None:
        self._writer.enqueue(_Task(functools.partial(self._sink.handle_notice, notice), is_frame=False))

    def close(self) -> None:
        if self._finalizer.detach():
            self._writer.finish(has_failed=False)

    def abort(self) -> None:
        if self._finalizer.detach():
            self._writer.finish(has_failed=True)

    def _prepare_write(self, result: Result) -> Call:
        """Return the call that writes `result` in the writer thread."""
        return functools.partial(self._sink.write, result)


@dataclass(frozen=True)
class _Task:
    run: Call
    is_frame: bool = True


class _WriterThread:
    """Separate from `ThreadedSink`, so that the thread does not keep that object from being garbage collected."""

    def __init__(self, sink: Sink, name: str, queue_policy: QueuePolicy) -> None:
        self.name = name
        self.dropped_count = 0
        self._sink = sink
        self._queue_policy = queue_policy
        self._condition = threading.Condition()
        self._queue: deque[_Task] = deque()  # a task stays at the head while it runs
        self._is_live = False
        self._is_lagging = False  # a frame was dropped, and the queue has not been empty since
        self._is_closing = False
        self._has_failed = False
        self._is_closed = False
        self._error: Exception | None = None
        self._thread = threading.Thread(target=self._run, name="edge-sink", daemon=True)
        self._thread.start()

    @property
    def failure(self) -> str | None:
        if self._error:
            return str(self._error)
        return f"{self.name} is dropping frames." if self._is_lagging and self._queue_policy.is_recording else None

    def enqueue(self, task: _Task) -> None:
        with self._condition:
            self._queue.append(task)
            self._condition.notify_all()

    def enqueue_blocking(self, write_frame: Call) -> None:
        with self._condition:
            self._wait_for_capacity(BLOCKING_QUEUE_SIZE, timeout=None)
            self.enqueue(_Task(write_frame))

    def enqueue_or_drop(self, write_frame: Call, frame: Frame) -> None:
        with self._condition:
            self._is_live = True
            self._is_lagging = self._is_lagging and bool(self._queue)
            timeout = 0 if self._is_lagging else ENQUEUE_TIMEOUT_SECONDS
            if self._wait_for_capacity(self._queue_policy.compute_capacity(frame.size), timeout):
                self.enqueue(_Task(write_frame))
                return
            self._is_lagging = True
            self.dropped_count += 1
        if self.dropped_count == 1:
            log.warning("%s is slower than its source, and is dropping frames. Other outputs continue.", self.name)

    def finish(self, has_failed: bool) -> None:
        is_abandoned = not self._wait_until_closed(has_failed)
        if self._error:
            raise self._error
        if not (is_abandoned or self.dropped_count):
            return
        message = f"{self.name} dropped {self.dropped_count} frames."
        if is_abandoned:
            message += f" It made no progress for {self._queue_policy.close_timeout:g} s, and was not finalized."
        if self._queue_policy.is_recording and self._is_live:
            raise InputError(f"{message} Record to a faster disk, or at a lower resolution or frame rate.")
        log.warning("%s", message)

    def _wait_for_capacity(self, capacity: int, timeout: float | None) -> bool:
        has_capacity = self._condition.wait_for(lambda: len(self._queue) < capacity or self._is_closed, timeout)
        if self._error:
            raise self._error
        return has_capacity

    def _wait_until_closed(self, has_failed: bool) -> bool:
        """Return False if the sink stalls for the policy's `close_timeout`. Its queued frames then count as dropped."""
        with self._condition:
            self._is_closing = True
            self._has_failed = has_failed
            self._condition.notify_all()
            is_writer_thread = threading.current_thread() is self._thread  # the garbage collector runs in any thread
            timeout = self._queue_policy.close_timeout if self._is_live or has_failed else None
            while not (self._is_closed or is_writer_thread):
                if not self._condition.wait(timeout):
                    self.dropped_count += sum(task.is_frame for task in self._queue)
                    return False
        return True

    def _run(self) -> None:
        try:
            try:
                self._run_tasks()
            except Exception:
                self._sink.abort()
                raise
            if self._has_failed:
                self._sink.abort()
            else:
                self._sink.close()
        except Exception as error:  # raised again in the caller's thread
            self._error = error
        with self._condition:
            self._is_closed = True
            self._condition.notify_all()

    def _run_tasks(self) -> None:
        while True:
            with self._condition:
                self._condition.wait_for(lambda: self._queue or self._is_closing)
                if not self._queue:
                    return
                task = self._queue[0]
            task.run()
            with self._condition:
                self._queue.popleft()
                self._condition.notify_all()
