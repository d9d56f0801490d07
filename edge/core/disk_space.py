"""Stops a live recording, which has no natural end, before it fills the file system that other programs need."""

import os
import shutil
import time
from pathlib import Path

from edge.core.errors import InputError

MAX_RESERVE_BYTES = 256 << 20
RESERVE_FRACTION = 0.02  # of a small file system
CHECK_INTERVAL_SECONDS = 1.0


def find_existing_ancestor(path: Path) -> Path:
    """Return `path` if it exists, and otherwise its nearest parent that does, whose file system it would be on."""
    return next(ancestor for ancestor in (path, *path.parents) if os.path.exists(ancestor))


class FreeSpaceMonitor:
    """Watches the file system of `path`, a file or directory that need not exist yet."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._next_check_time = 0.0

    def check(self) -> None:
        """Raise InputError if less than the reserve is free. Calls within CHECK_INTERVAL_SECONDS of one do nothing."""
        now = time.monotonic()
        if now < self._next_check_time:
            return
        self._next_check_time = now + CHECK_INTERVAL_SECONDS
        usage = shutil.disk_usage(find_existing_ancestor(self._path.resolve()))
        if usage.free < min(MAX_RESERVE_BYTES, RESERVE_FRACTION * usage.total):
            raise InputError(
                f"Cannot record to {self._path}: only {usage.free >> 20} MiB are free on its disk. "
                "Move or delete earlier recordings, which are never deleted automatically."
            )
