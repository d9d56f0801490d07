import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from edge.core import interrupts


def count_interrupts(signal_count):
    interrupt_count = 0
    with interrupts.handle_stop_signals():
        for _ in range(signal_count):
            try:
                signal.raise_signal(signal.SIGTERM)
            except KeyboardInterrupt:
                interrupt_count += 1
    return interrupt_count


@pytest.mark.parametrize(("duplicate_seconds", "expected_count"), [(1e6, 1), (-1, 2)])
def test_only_an_immediate_second_signal_is_ignored(monkeypatch, duplicate_seconds, expected_count):
    monkeypatch.setattr(interrupts, "DUPLICATE_SIGNAL_SECONDS", duplicate_seconds)
    assert count_interrupts(2) == expected_count


def use_condition_until_interrupted(condition):
    """A CPU timer interrupts at an arbitrary instruction. A plain handler corrupts the lock in one call of four."""
    with interrupts.handle_stop_signals():
        previous_handler = signal.signal(signal.SIGPROF, signal.getsignal(signal.SIGTERM))
        try:
            signal.setitimer(signal.ITIMER_PROF, 0.001)
            while True:
                with condition:
                    condition.wait(0)
        finally:
            signal.signal(signal.SIGPROF, previous_handler)


def test_interrupt_never_leaves_a_condition_locked():
    with ThreadPoolExecutor(1) as other_thread:
        for _ in range(25):
            condition = threading.Condition()
            with pytest.raises(KeyboardInterrupt):
                use_condition_until_interrupted(condition)
            assert other_thread.submit(condition.acquire, blocking=False).result()


def test_blocked_wait_is_interrupted():
    timer = threading.Timer(0.05, signal.pthread_kill, (threading.get_ident(), signal.SIGTERM))
    with interrupts.handle_stop_signals(), pytest.raises(KeyboardInterrupt):
        timer.start()
        threading.Event().wait(30)
