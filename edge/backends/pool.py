"""Pools of sessions on one model, for concurrent inference."""

import functools
import queue
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from edge.backends.session import Session
from edge.core import system_info
from edge.core.errors import BackendError

MAX_CPU_SESSION_COUNT = 8
GPU_SESSION_COUNT = 2  # one computes while the other transfers its frames and masks

SessionFactory = Callable[[int, int], Session]  # takes the thread_count and concurrency of Backend.open_session


class SessionPool:
    """A session and its clones. Thread-safe. A session is opened when a caller finds all the others busy."""

    def __init__(self, open_first_session: Callable[[], Session], size: int) -> None:
        self.size = size
        self._open_first_session = open_first_session
        self._first_session: Session | None = None
        self._first_session_lock = threading.Lock()
        self._is_closed = False
        self._idle_slots: queue.LifoQueue[Session | None] = queue.LifoQueue()  # None: not opened yet
        for _ in range(size):
            self._idle_slots.put(None)

    @contextmanager
    def acquire(self) -> Iterator[Session]:
        session = self._idle_slots.get()
        try:
            if self._is_closed:
                raise BackendError("This Saliency is closed. Create a new one.")
            session = session or self._open_session()
            yield session
        finally:
            self._idle_slots.put(session)

    def extend(self, size: int) -> None:
        """Open sessions now until the pool has `size` slots. Calls must not overlap."""
        while self.size < size:
            self._idle_slots.put(self._open_session())
            self.size += 1

    def close(self) -> None:
        """Wait for the sessions that are in use, and close them all."""
        self._is_closed = True
        with ExitStack() as exit_stack:
            for session in [self._idle_slots.get() for _ in range(self.size)]:
                self._idle_slots.put(None)
                if session:
                    exit_stack.callback(session.close)

    def _open_session(self) -> Session:
        with self._first_session_lock:
            if self._first_session is None:
                self._first_session = self._open_first_session()
                return self._first_session
        return self._first_session.clone()


class SessionPools:
    """Owns a loaded model's sessions: `single_pool` for direct calls, and a pool for each level of concurrency."""

    def __init__(self, session: Session, open_session: SessionFactory, is_gpu: bool, thread_count: int) -> None:
        """`thread_count` is the limit for each pool, or 0 for all cores. `session` already uses all of it."""
        self.batch_size = session.batch_size
        self._open_session = open_session
        self._is_gpu = is_gpu
        self._thread_count = thread_count or system_info.count_usable_cores()
        self._lock = threading.Lock()
        self.single_pool = SessionPool(lambda: session, size=0)
        self.single_pool.extend(1)  # takes ownership of `session`
        self._pools = {1: self.single_pool}

    def get_pool(self, concurrency: int | None = None) -> SessionPool:
        """Return a pool of `concurrency` sessions, or of the maximum number if it is None.

        On a CPU they divide the threads, because single-threaded sessions have the highest throughput per core.
        """
        max_size = GPU_SESSION_COUNT if self._is_gpu else min(self._thread_count, MAX_CPU_SESSION_COUNT)
        size = min(concurrency or max_size, max_size)
        with self._lock:
            if not self._pools:
                return self.single_pool  # closed, so its `acquire` raises
            if self._is_gpu:
                self.single_pool.extend(size)
                return self.single_pool
            if size not in self._pools:
                open_first_session = functools.partial(self._open_session, self._thread_count // size, size)
                self._pools[size] = SessionPool(open_first_session, size)
            return self._pools[size]

    def close(self) -> None:
        with self._lock, ExitStack() as exit_stack:
            while self._pools:
                _, pool = self._pools.popitem()
                exit_stack.callback(pool.close)
