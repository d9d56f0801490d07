"""Writes data to standard output and other inherited descriptors, apart from third-party text.

NVIDIA's camera and codec plugins call printf, in this process and in child processes. While standard output is
reserved, the data goes to a duplicate of descriptor 1, and descriptor 1 is standard error.
"""

import contextlib
import ctypes
import os
import sys
import threading
from collections.abc import Iterator

from edge.core.types import PathLike

STANDARD_OUTPUT = "-"
_STDOUT = 1
_STDERR = 2
_MAX_LINK_DEPTH = 40  # as in Linux


class _Reservation:
    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.holder_count = 0
        self.data_descriptor = _STDOUT


_reservation = _Reservation()


def is_standard_output(target: PathLike) -> bool:
    return find_descriptor(target) == _STDOUT


def find_descriptor(target: PathLike) -> int | None:
    """Return the descriptor that `target` names: "-", /dev/stdout, /dev/stderr, /dev/fd/N or a link to one.

    Opening such a path would truncate a file that the shell opened for appending.
    """
    path = os.fspath(target)
    if path == STANDARD_OUTPUT:
        return _STDOUT
    for _ in range(_MAX_LINK_DEPTH):
        directory, name = os.path.split(path)
        if name.isdecimal() and os.path.realpath(directory) == os.path.realpath("/dev/fd"):
            return int(name)
        if not os.path.islink(path):
            break
        path = os.path.join(directory, os.readlink(path))
    return None


def reserve_descriptor(descriptor: int) -> contextlib.AbstractContextManager[int]:
    """Like `reserve_stdout`, for any result of `find_descriptor`."""
    return reserve_stdout() if descriptor == _STDOUT else contextlib.nullcontext(descriptor)


@contextlib.contextmanager
def reserve_stdout() -> Iterator[int]:
    """Yield the descriptor to write the data to."""
    with _reservation.lock:
        if not _reservation.holder_count:
            _flush_buffers()
            _reservation.data_descriptor = os.dup(_STDOUT)
            os.dup2(_STDERR, _STDOUT)
        _reservation.holder_count += 1
    try:
        yield _reservation.data_descriptor
    finally:
        with _reservation.lock:
            _reservation.holder_count -= 1
            if not _reservation.holder_count:
                _flush_buffers()
                os.dup2(_reservation.data_descriptor, _STDOUT)
                os.close(_reservation.data_descriptor)


@contextlib.contextmanager
def extend_stdout_reservation() -> Iterator[None]:
    """If standard output is reserved, hold the reservation for code that may print after the data writer has closed."""
    with contextlib.ExitStack() as exit_stack:
        with _reservation.lock:
            if _reservation.holder_count:
                exit_stack.enter_context(reserve_stdout())
        yield


def _flush_buffers() -> None:
    """Text that is still buffered belongs to the descriptor that was current when it was printed."""
    sys.stdout.flush()
    if os.name == "posix":
        ctypes.CDLL(None).fflush(None)
