"""The file of a live video recording, which is written in its own thread, so that a disk stall costs no frame."""

import os
import queue
import threading
from pathlib import Path
from typing import NamedTuple

from edge.core.disk_space import FreeSpaceMonitor

MAX_CHUNK_COUNT = 4096  # FFmpeg writes at most 32 KiB at once, so this is at most 128 MiB, or about a minute at 1080p


class _Chunk(NamedTuple):
    position: int
    data: bytes


class RecordingFile:
    """A file object for `av.open`. Its methods run inside FFmpeg and must not raise, so call `raise_pending_error`."""

    def __init__(self, path: Path) -> None:
        self._free_space_monitor = FreeSpaceMonitor(path)
        self._free_space_monitor.check()  # first, so that restarts on a full disk leave no files
        self._file = path.open("wb")
        self._position = 0
        self._error: Exception | None = None
        self._chunks: queue.Queue[_Chunk | None] = queue.Queue(MAX_CHUNK_COUNT)
        self._thread = threading.Thread(target=self._write_chunks, name="edge-recording", daemon=True)
        self._thread.start()

    def write(self, data: bytes) -> int:
        self._chunks.put(_Chunk(self._position, data))
        self._position += len(data)
        return len(data)

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        assert whence == os.SEEK_SET  # FFmpeg converts relative offsets
        self._position = offset
        return offset

    def tell(self) -> int:
        return self._position

    def raise_pending_error(self) -> None:
        if self._error:
            raise self._error

    def finish(self) -> None:
        self._chunks.put(None)
        self._thread.join()
        self._file.close()
        self.raise_pending_error()

    def _write_chunks(self) -> None:
        """Writing continues after an error, so that a recording on a nearly full disk is still finalized."""
        while chunk := self._chunks.get():
            try:
                self._file.seek(chunk.position)
                self._file.write(chunk.data)
                self._file.flush()
                self._free_space_monitor.check()
            except Exception as error:  # raised again in the sink's thread
                self._error = self._error or error
