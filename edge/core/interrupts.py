"""Turns SIGTERM and SIGINT into a KeyboardInterrupt after which threads can still be stopped and outputs finalized."""

import _thread
import math
import os
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from types import FrameType

DUPLICATE_SIGNAL_SECONDS = 0.25
_LOCK_TRANSFER_METHODS = ("__enter__", "__exit__", "_acquire_restore", "_release_save")  # of `threading.Condition`


@contextmanager
def handle_stop_signals() -> Iterator[None]:
    handler = _SignalHandler()
    signal_numbers = [signal.SIGTERM]
    if signal.getsignal(signal.SIGINT) != signal.SIG_IGN:  # a shell's background job ignores it
        signal_numbers.append(signal.SIGINT)
    with ExitStack() as exit_stack:
        for signal_number in signal_numbers:
            previous_handler = signal.signal(signal_number, handler)
            exit_stack.callback(signal.signal, signal_number, previous_handler)
        yield


class _SignalHandler:
    def __init__(self) -> None:
        self._last_interrupt_time = -math.inf

    def __call__(self, signal_number: int, frame: FrameType | None) -> None:
        if time.monotonic() - self._last_interrupt_time <= DUPLICATE_SIGNAL_SECONDS:
            return  # a wrapper such as `timeout` signals both its child and the process group
        if os.name == "posix" and frame and _is_unsafe_to_interrupt(frame):
            # Deliver it again when the main thread has advanced. `Thread.start` would itself wait on a condition.
            _thread.start_new_thread(signal.pthread_kill, (threading.get_ident(), signal_number))
            return
        self._last_interrupt_time = time.monotonic()
        raise KeyboardInterrupt


def _is_unsafe_to_interrupt(frame: FrameType) -> bool:
    """Return whether an exception in `frame` could leave a lock of `threading` in the wrong state.

    `Condition` acquires and releases its lock in Python methods. An exception in one of them leaves the lock held, and
    every other thread that uses it then blocks forever.
    """
    if frame.f_globals is globals():  # this signal has interrupted the handler of another
        return True
    if frame.f_globals is not vars(threading):
        return False
    if frame.f_code is threading.Condition.wait.__code__:
        return "gotit" not in frame.f_locals  # it is assigned just before the `try` that restores the lock
    return frame.f_code.co_name in _LOCK_TRANSFER_METHODS
