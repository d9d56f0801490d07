"""The sinks of a live job. A closed pipe ends only its own output."""

import functools
import logging
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from types import TracebackType

from edge.core.errors import ClosedPipeError, SaliencyError
from edge.core.logs import ERROR_PREFIX
from edge.inference.result import Result
from edge.sinks import Sink
from edge.sinks.threaded import ThreadedSink
from edge.sources.base import Notice

log = logging.getLogger("edge.run")


@dataclass
class JobOutput:
    """The open sink of -o or --json."""

    name: str  # without a password
    sink: ThreadedSink
    source_index: int | None  # None if it receives every source
    is_pipe_closed: bool = False

    @property
    def has_failed(self) -> bool:
        return self.is_pipe_closed or self.sink.failure is not None

    def is_open_for_source(self, source_index: int) -> bool:
        return not self.is_pipe_closed and self.source_index in (None, source_index)


class SinkGroup:
    """Passes results and notices to the outputs and the displays, and closes or aborts them all on exit."""

    def __init__(self) -> None:
        self.outputs: list[JobOutput] = []
        self.displays: list[Sink] = []
        self.ended_source_indices: set[int] = set()  # their outputs are complete, however the job ends

    @property
    def is_every_pipe_closed(self) -> bool:
        """The job has outputs, and each is a pipe that its reader has closed."""
        return bool(self.outputs) and all(output.is_pipe_closed for output in self.outputs)

    def write(self, result: Result) -> None:
        for output in self.outputs:
            if output.is_open_for_source(result.source):
                try:
                    output.sink.write(result)
                except ClosedPipeError as error:
                    output.is_pipe_closed = True
                    if not self.is_every_pipe_closed:
                        log.warning("%s The other outputs continue.", error)
        for display in self.displays:
            display.write(result)

    def handle_notice(self, notice: Notice) -> None:
        for output in self.outputs:
            if output.is_open_for_source(notice.source):
                output.sink.handle_notice(notice)
        for display in self.displays:
            display.handle_notice(notice)

    def __enter__(self) -> "SinkGroup":
        return self

    def __exit__(
        self, error_type: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        exit_stack = ExitStack()
        for display in self.displays:
            exit_stack.push(display)  # exits last, so that the preview shows an output's error
        for output in self.outputs:
            is_complete = error is None or output.source_index in self.ended_source_indices
            finish_sink = output.sink.close if is_complete else output.sink.abort
            exit_stack.push(functools.partial(_finish_output, finish_sink))
        exit_stack.__exit__(error_type, error, traceback)


def _finish_output(
    finish_sink: Callable[[], None],
    error_type: type[BaseException] | None,
    earlier_error: BaseException | None,
    traceback: TracebackType | None,
) -> None:
    """An error of `finish_sink` replaces an interrupt, but is only logged after an `earlier_error`."""
    try:
        finish_sink()
    except ClosedPipeError:
        pass
    except SaliencyError as error:
        if not isinstance(earlier_error, Exception):
            raise
        if error is not earlier_error:
            log.error("%s%s", ERROR_PREFIX, error)
