"""Calls functions in a subprocess, which isolates crashes, exits at once on Ctrl-C and releases all of its memory.

Unlike multiprocessing, it does not import the caller's main script again. Unlike loky, which takes twice as long
per call, it starts no resource tracker processes.
"""

import atexit
import contextlib
import logging
import os
import pickle
import signal
import subprocess
import sys
import traceback
from collections.abc import Callable
from typing import NamedTuple, ParamSpec, TypeVar

from edge.core.errors import BackendError

P = ParamSpec("P")
T = TypeVar("T")

_BOOTSTRAP_CODE = f"import sys; sys.path[:] = sys.argv[1:]; from {__name__} import serve_calls; serve_calls()"
_SIGKILL_STATUS = -9  # Linux's OOM killer sends SIGKILL


class SubprocessCrashError(BackendError):
    """The subprocess exited without a response."""


class _RemoteTraceback(Exception):
    """The `__cause__` of an exception from the subprocess, which shows where it was raised."""


class _ErrorResponse(NamedTuple):
    error: Exception
    traceback: str


class SubprocessWorker:
    """A subprocess that serves calls sequentially. Module state persists between calls."""

    def __init__(self) -> None:
        argv = [sys.executable, "-c", _BOOTSTRAP_CODE, *sys.path]
        self._process = subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        atexit.register(self._process.kill)  # a daemon thread may still be blocked in `call` at exit

    def call(self, function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        """Return the result of `function`, or raise its exception."""
        process = self._process
        assert process.stdin and process.stdout
        try:
            pickle.dump(pickle.dumps((function, args, kwargs)), process.stdin)
            process.stdin.flush()
            response: T | _ErrorResponse = pickle.load(process.stdout)
        except (EOFError, BrokenPipeError, pickle.UnpicklingError):
            status = process.wait()
            remedy = "Check that memory is free." if status == _SIGKILL_STATUS else "Run: edge-saliency doctor"
            message = f"The subprocess running {function.__name__} exited with status {status}. {remedy}"
            raise SubprocessCrashError(message) from None
        if isinstance(response, _ErrorResponse):
            raise response.error from _RemoteTraceback(response.traceback)
        return response

    def close(self) -> None:
        """Kill the subprocess, because unloading PyTorch or TensorRT takes longer than some calls."""
        atexit.unregister(self._process.kill)
        with contextlib.suppress(BrokenPipeError), self._process:
            self._process.kill()


def run_in_subprocess(function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    with contextlib.closing(SubprocessWorker()) as worker:
        return worker.call(function, *args, **kwargs)


def is_subprocess_error(error: Exception) -> bool:
    return isinstance(error.__cause__, _RemoteTraceback)


def serve_calls() -> None:
    """Run the subprocess's main loop: read requests from standard input and write responses to standard output."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    logging.getLogger("edge").addHandler(logging.StreamHandler())
    logging.getLogger("edge").setLevel(logging.INFO)
    with open(os.dup(sys.stdout.fileno()), "wb") as response_pipe:
        os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # text that libraries print would corrupt a response
        while sys.stdin.buffer.peek(1):  # type: ignore[union-attr]
            request = pickle.load(sys.stdin.buffer)  # pickled twice, so a failed import leaves no partial request
            try:
                function, args, kwargs = pickle.loads(request)
                response = pickle.dumps(function(*args, **kwargs))
            except Exception as error:
                response = pickle.dumps(_ErrorResponse(_ensure_picklable(error), traceback.format_exc()))
            sys.stdout.flush()
            response_pipe.write(response)
            response_pipe.flush()


def _ensure_picklable(error: Exception) -> Exception:
    """Return `error`, or a BackendError with its type name and message if it cannot be unpickled."""
    try:
        pickle.loads(pickle.dumps(error))
    except Exception:
        return BackendError(f"{type(error).__name__}: {error}")
    return error
