"""How many frames wait for a slow sink, and what happens to those that do not fit."""

import os
import stat
from dataclasses import dataclass, replace
from pathlib import Path

from edge.core.errors import InputError
from edge.core.overwrite import is_stream
from edge.core.stdout import find_descriptor, reserve_descriptor
from edge.core.types import Size

BLOCKING_QUEUE_SIZE = 3  # for frames that must not be dropped: `write` blocks while this many are queued
_BYTES_PER_PIXEL = 3


@dataclass(frozen=True)
class QueuePolicy:
    """Live frames beyond the queue's capacity are dropped."""

    min_capacity: int
    close_timeout: float  # seconds without progress after which a live or failed run stops waiting for the sink
    is_recording: bool = False  # closing the sink raises an error if a frame was dropped
    memory_budget: int = 0  # bytes of frames, which raise the capacity up to `max_capacity`
    max_capacity: int = 0

    def compute_capacity(self, frame_size: Size) -> int:
        frame_bytes = frame_size.width * frame_size.height * _BYTES_PER_PIXEL
        return max(self.min_capacity, min(self.memory_budget // frame_bytes, self.max_capacity))


DISPLAY_QUEUE_POLICY = QueuePolicy(min_capacity=3, close_timeout=1.0)
PIPE_QUEUE_POLICY = QueuePolicy(min_capacity=16, close_timeout=1.0)
FILE_QUEUE_POLICY = QueuePolicy(
    min_capacity=16, close_timeout=30.0, is_recording=True, memory_budget=256 << 20, max_capacity=256
)
FIFO_CLOSE_TIMEOUT_SECONDS = 3.0  # a disk recovers from a stall, but a reader may never resume


def select_queue_policy(path: Path, file_policy: QueuePolicy = FILE_QUEUE_POLICY) -> QueuePolicy:
    """An inherited pipe's reader needs recent frames. Any other path is a recording, which needs all of them."""
    descriptor = find_descriptor(path)
    if descriptor is None:
        return replace(file_policy, close_timeout=FIFO_CLOSE_TIMEOUT_SECONDS) if is_stream(path) else file_policy
    try:
        with reserve_descriptor(descriptor) as data_descriptor:
            mode = os.fstat(data_descriptor).st_mode
    except OSError as error:
        raise InputError(f"Cannot write {path}: descriptor {descriptor} is not open. Redirect it.") from error
    return file_policy if stat.S_ISREG(mode) else PIPE_QUEUE_POLICY
