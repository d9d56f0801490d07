"""Merges several sources in round-robin order."""

import logging
import os
import threading
import time
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace

from edge.core.errors import InputError
from edge.core.logs import ERROR_PREFIX
from edge.frame_ops.base import FrameOps
from edge.media.frame import Frame
from edge.sources.base import Notice, Source
from edge.sources.reader import SourceReader

log = logging.getLogger("edge.source")

CLOSE_TIMEOUT_SECONDS = 0.7


@dataclass(frozen=True)
class IndexedFrame:
    frame: Frame
    source_index: int
    index: int  # among the frames dequeued from that source
    dropped_count: int  # cumulative, for that source


class SourceMultiplexer:
    """A stalled source never delays another. `frame_limit` applies to each source."""

    def __init__(self, sources: Sequence[Source], frame_ops: FrameOps, frame_limit: int | None = None) -> None:
        _reject_repeated_pipes(sources)
        self._condition = threading.Condition()
        retry_initial_connection = len(sources) > 1
        self._readers = [
            SourceReader(source, frame_ops, self._condition, retry_initial_connection) for source in sources
        ]
        self._frame_limit = frame_limit
        self._active_indices = list(range(len(sources)))  # below frame_limit; the least recently dequeued first
        self._frame_counts = [0] * len(sources)
        self._is_exhausted = False

    @property
    def is_exhausted(self) -> bool:
        """Every active reader is exhausted. Once True, this stays True."""
        with self._condition:
            readers = (self._readers[index] for index in self._active_indices)
            self._is_exhausted = self._is_exhausted or all(reader.is_exhausted for reader in readers)
            return self._is_exhausted

    def has_queued_item(self, excluded_indices: Collection[int] = ()) -> bool:
        return self._find_next_source_index(excluded_indices) is not None

    def dequeue_item(self, excluded_indices: Collection[int] = ()) -> IndexedFrame | Notice | None:
        """Return the oldest item of the next source that has one, without blocking."""
        with self._condition:
            source_index = self._find_next_source_index(excluded_indices)
            if source_index is None:
                return None
            reader = self._readers[source_index]
            item = reader.queue.popleft()
            self._condition.notify_all()
            if isinstance(item, Notice):
                return replace(item, source=source_index)
            indexed_frame = IndexedFrame(item, source_index, self._frame_counts[source_index], reader.dropped_count)
        self._active_indices.remove(source_index)
        self._frame_counts[source_index] += 1
        if self._frame_counts[source_index] == self._frame_limit:
            reader.stop()
        else:
            self._active_indices.append(source_index)
        return indexed_frame

    def stop_source(self, source_index: int) -> None:
        """Stop reading a source. None of its queued frames or notices is delivered."""
        self._readers[source_index].stop()
        if source_index in self._active_indices:
            self._active_indices.remove(source_index)

    def wait_for(self, predicate: Callable[[], bool], timeout: float | None) -> bool:
        """`predicate` is evaluated whenever a reader's state changes, and after `notify_waiters`."""
        with self._condition:
            return self._condition.wait_for(predicate, timeout)

    def notify_waiters(self) -> None:
        with self._condition:
            self._condition.notify_all()

    def raise_failures(self) -> None:
        """Raise the error of the first failed source, and log those of the others."""
        errors = [error for index in sorted(self._active_indices) if (error := self._readers[index].error)]
        for error in errors[1:]:
            log.error("%s%s", ERROR_PREFIX, error)
        if errors:
            raise errors[0]

    def close(self) -> None:
        for reader in self._readers:
            reader.stop()
        deadline = time.monotonic() + CLOSE_TIMEOUT_SECONDS
        for reader in self._readers:
            reader.join(max(deadline - time.monotonic(), 0))

    def _find_next_source_index(self, excluded_indices: Collection[int]) -> int | None:
        ready = (
            index for index in self._active_indices if self._readers[index].queue and index not in excluded_indices
        )
        return None if self._is_exhausted else next(ready, None)


def _reject_repeated_pipes(sources: Sequence[Source]) -> None:
    """Each reader would get only a part of the data."""
    pipes = [source for source in sources if source.is_pipe]
    paths = [os.path.realpath(pipe.location) for pipe in pipes]
    for pipe, path in zip(pipes, paths, strict=True):
        if paths.count(path) > 1:
            raise InputError(f"{pipe.name} is given {paths.count(path)} times, but it is a pipe. Give it once.")
