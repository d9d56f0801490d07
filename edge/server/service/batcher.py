"""Dynamic batching: frames that arrive while every session is busy share the next call."""

import contextlib
import queue
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field

from edge.backends.pool import SessionPool
from edge.inference.frame_processor import Inference, PreprocessedFrame, run_inference


@dataclass(frozen=True)
class _QueuedFrame:
    frame: PreprocessedFrame
    future: Future[Inference] = field(default_factory=Future)


class DynamicBatcher:
    """Thread-safe. It never waits for a batch to fill, so it adds no latency while a session is idle."""

    def __init__(self, pool: SessionPool, max_batch_size: int, record_batch_size: Callable[[int], None]) -> None:
        self._pool = pool
        self._max_batch_size = max_batch_size
        self._record_batch_size = record_batch_size
        self._queued_frames: queue.SimpleQueue[_QueuedFrame] = queue.SimpleQueue()
        self._executor = ThreadPoolExecutor(pool.size, "edge-network")

    def submit_frame(self, frame: PreprocessedFrame) -> Future[Inference]:
        queued = _QueuedFrame(frame)
        self._queued_frames.put(queued)
        self._executor.submit(self._run_next_batch)
        return queued.future

    def close(self) -> None:
        self._executor.shutdown()

    def _run_next_batch(self) -> None:
        """It is called once for each frame, so earlier calls may have emptied the queue."""
        batch: list[_QueuedFrame] = []
        with contextlib.suppress(queue.Empty):
            while len(batch) < self._max_batch_size:
                batch.append(self._queued_frames.get_nowait())
        if not batch:
            return
        self._record_batch_size(len(batch))
        try:
            inferences = run_inference(self._pool, [queued.frame for queued in batch])
        except Exception as error:
            for queued in batch:
                queued.future.set_exception(error)
        else:
            for queued, inference in zip(batch, inferences, strict=True):
                queued.future.set_result(inference)
