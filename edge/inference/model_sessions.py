"""The sessions of a loaded model, at each batch size that it is used with."""

import logging
import threading
import warnings
import weakref
from contextlib import ExitStack
from dataclasses import replace

from edge.backends.pool import SessionPools
from edge.compiler.builder import load_model
from edge.compiler.request import BuildRequest
from edge.core.errors import AccuracyError, BackendError

log = logging.getLogger("edge.source")


class ModelSessions:
    """Thread-safe. If it is garbage collected without `close`, it frees the sessions and warns.

    `rebatch_request` loads the model at another batch size, and is None if the batch size is fixed.
    """

    def __init__(self, default_pools: SessionPools, rebatch_request: BuildRequest | None, description: str) -> None:
        self._default_pools = default_pools
        self._rebatch_request = rebatch_request
        self._pools_by_batch_size = {default_pools.batch_size: default_pools}
        self._lock = threading.Lock()
        self._finalizer = weakref.finalize(self, _free_unclosed, self._pools_by_batch_size, description)

    def get_stream_pools(self, source_count: int) -> SessionPools:
        """Return the sessions with a batch size of `source_count`, unless it is fixed. They are loaded once."""
        if self._rebatch_request is None or source_count == 1:
            return self._default_pools
        with self._lock:
            if source_count not in self._pools_by_batch_size and self._finalizer.alive:
                try:
                    loaded = load_model(replace(self._rebatch_request, batch_size=source_count))
                    self._pools_by_batch_size[source_count] = loaded.create_pools()
                except (BackendError, AccuracyError) as error:
                    log.warning("The %d sources are not batched, which is slower. %s", source_count, str(error))
            return self._pools_by_batch_size.get(source_count, self._default_pools)

    def close(self) -> None:
        if self._finalizer.detach():
            with self._lock:
                _close_pools(self._pools_by_batch_size)


def _close_pools(pools_by_batch_size: dict[int, SessionPools]) -> None:
    with ExitStack() as exit_stack:
        for pools in pools_by_batch_size.values():
            exit_stack.callback(pools.close)


def _free_unclosed(pools_by_batch_size: dict[int, SessionPools], description: str) -> None:
    _close_pools(pools_by_batch_size)
    warnings.warn(f"A Saliency ({description}) was never closed. Use it in a with statement.", ResourceWarning, 1)
