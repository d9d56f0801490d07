"""Batches the frames of several sources, runs inference concurrently, and yields the results in order."""

import logging
from collections import deque
from collections.abc import Generator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass

from edge.backends.pool import SessionPool
from edge.core.errors import InputError
from edge.frame_ops.base import FrameOps
from edge.inference.frame_processor import FrameProcessor, Inference, PreprocessedFrame, run_inference
from edge.inference.result import Result
from edge.inference.source_processor import SourceProcessor
from edge.sources.base import Notice, SourceState
from edge.sources.multiplexer import IndexedFrame, SourceMultiplexer

log = logging.getLogger("edge.source")

BATCH_TIMEOUT_SECONDS = 0.1  # for a partial batch of file frames to fill


@dataclass
class _PendingFrame:
    indexed_frame: IndexedFrame
    processor: FrameProcessor
    preprocessed: PreprocessedFrame
    batch_index: int | None  # None if the frame is unchanged, and needs no inference
    batch: Future[list[Inference]] | None = None  # None until it is submitted

    @property
    def is_done(self) -> bool:
        return self.batch_index is None or (self.batch is not None and self.batch.done())


class FrameScheduler:
    """A live source has at most one pending frame, so that the next frame dequeued is always its newest."""

    def __init__(
        self,
        processors: Sequence[SourceProcessor],
        frame_ops: FrameOps,
        pool: SessionPool,
        batch_size: int,
    ) -> None:
        self._sources = [processor.source for processor in processors]
        self._processors = processors
        self._frame_ops = frame_ops
        self._pool = pool
        self._batch_size = batch_size
        self._pending_items: deque[_PendingFrame | Notice] = deque()
        self._unsubmitted_frames: list[_PendingFrame] = []
        self._submitted_batches: list[Future[list[Inference]]] = []
        self._source_errors: list[InputError] = []  # of the sources whose frames could not be preprocessed
        # One batch for each session and one that is filling, plus capacity for unchanged frames between them.
        self._max_pending_count = (pool.size + 1) * batch_size + 2 * pool.size

    def run(self, frame_limit: int | None) -> Generator[Result | Notice, None, None]:
        """`frame_limit` applies to each source."""
        with (
            closing(SourceMultiplexer(self._sources, self._frame_ops, frame_limit)) as self._multiplexer,
            ThreadPoolExecutor(self._pool.size, "edge-network") as self._executor,
        ):
            try:
                while self._pending_items or not self._multiplexer.is_exhausted:
                    self._dequeue_ready_frames()
                    if not self._is_oldest_item_done():
                        self._wait_for_progress()
                        continue
                    oldest_item = self._pending_items.popleft()
                    if isinstance(oldest_item, Notice):
                        yield from self._processors[oldest_item.source].flush()
                        yield oldest_item
                    else:
                        yield from self._postprocess_frame(oldest_item)
            finally:
                self._executor.shutdown(cancel_futures=True)
        for processor in self._processors:  # a source that reaches `frame_limit` has no notice
            yield from processor.flush()
        self._multiplexer.raise_failures()
        if self._source_errors:
            raise self._source_errors[0]
        for processor in self._processors:
            processor.raise_if_files_were_skipped()

    def _dequeue_ready_frames(self) -> None:
        while self._has_capacity() and (item := self._multiplexer.dequeue_item(self._get_pending_live_sources())):
            if isinstance(item, Notice):
                self._pending_items.append(item)
            else:
                self._preprocess_frame(item)
            if len(self._unsubmitted_frames) == self._batch_size:
                self._submit_batch()
        if self._is_blocked_by_partial_batch() or self._multiplexer.is_exhausted or self._should_submit_live_frames():
            self._submit_batch()

    def _is_blocked_by_partial_batch(self) -> bool:
        if self._has_capacity() or not self._unsubmitted_frames:
            return False
        return self._unsubmitted_frames[0] is self._pending_items[0]

    def _should_submit_live_frames(self) -> bool:
        """While every session is busy, live frames accumulate into one batch with no added latency."""
        if not (self._unsubmitted_frames and self._get_pending_live_sources()):
            return False
        return sum(not batch.done() for batch in self._submitted_batches) < self._pool.size

    def _wait_for_progress(self) -> None:
        is_filling_batch = self._unsubmitted_frames and self._has_capacity()
        if not self._multiplexer.wait_for(self._can_make_progress, BATCH_TIMEOUT_SECONDS if is_filling_batch else None):
            self._submit_batch()

    def _can_make_progress(self) -> bool:
        if self._is_oldest_item_done() or self._should_submit_live_frames():
            return True
        if self._has_capacity() and self._multiplexer.has_queued_item(self._get_pending_live_sources()):
            return True
        return self._multiplexer.is_exhausted and (bool(self._unsubmitted_frames) or not self._pending_items)

    def _has_capacity(self) -> bool:
        return len(self._pending_items) < self._max_pending_count

    def _is_oldest_item_done(self) -> bool:
        oldest_item = self._pending_items[0] if self._pending_items else None
        return oldest_item is not None and (isinstance(oldest_item, Notice) or oldest_item.is_done)

    def _get_pending_live_sources(self) -> set[int]:
        pending = (item.indexed_frame for item in self._pending_items if isinstance(item, _PendingFrame))
        return {indexed.source_index for indexed in pending if indexed.frame.stream_info.is_live}

    def _preprocess_frame(self, indexed_frame: IndexedFrame) -> None:
        try:
            outcome = self._processors[indexed_frame.source_index].preprocess(indexed_frame.frame)
        except InputError as error:
            self._fail_source(indexed_frame.source_index, error)
            return
        if outcome is None:
            return
        processor, preprocessed = outcome
        batch_index = None if preprocessed.is_unchanged else len(self._unsubmitted_frames)
        pending_frame = _PendingFrame(indexed_frame, processor, preprocessed, batch_index)
        self._pending_items.append(pending_frame)
        if batch_index is not None:
            self._unsubmitted_frames.append(pending_frame)

    def _fail_source(self, source_index: int, error: InputError) -> None:
        """The source's earlier frames are still yielded, and the other sources continue."""
        self._multiplexer.stop_source(source_index)
        self._source_errors.append(error)
        self._pending_items.append(Notice(SourceState.FAILED, str(error), source_index))
        if len(self._sources) > 1:
            log.warning("%s This source has failed; the other sources continue.", error)

    def _submit_batch(self) -> None:
        frames, self._unsubmitted_frames = self._unsubmitted_frames, []
        if not frames:
            return
        batch = self._executor.submit(run_inference, self._pool, [frame.preprocessed for frame in frames])
        self._submitted_batches = [*(future for future in self._submitted_batches if not future.done()), batch]
        for frame in frames:
            frame.batch = batch
        multiplexer = self._multiplexer  # a reference to `self` would form a cycle, which delays freeing GPU memory
        batch.add_done_callback(lambda _: multiplexer.notify_waiters())

    def _postprocess_frame(self, frame: _PendingFrame) -> list[Result]:
        inference = frame.batch.result()[frame.batch_index] if frame.batch and frame.batch_index is not None else None
        indexed_frame = frame.indexed_frame
        result = frame.processor.postprocess(
            frame.preprocessed, inference, indexed_frame.index, indexed_frame.dropped_count
        )
        return self._processors[indexed_frame.source_index].reframe_result(frame.processor, result)
