"""The base class of sinks."""

from abc import ABC, abstractmethod
from types import TracebackType
from typing import TypeVar

from edge.core.errors import InputError
from edge.inference.result import Result
from edge.sources.base import Notice

SinkT = TypeVar("SinkT", bound="Sink")


class Sink(ABC):
    """An open output. As a context manager, it calls `close` on success and `abort` after an exception."""

    @abstractmethod
    def write(self, result: Result) -> None: ...

    @abstractmethod
    def close(self) -> None: ...

    def abort(self) -> None:
        """Close after an error or an interrupt, when the output may be incomplete."""
        self.close()

    @property
    def failure(self) -> str | None:
        """Why the output is not being written at present, or None. Any thread may read it."""
        return None

    def handle_notice(self, notice: Notice) -> None:
        """Called when a source is lost, has ended or has failed."""
        return None

    def __enter__(self: SinkT) -> SinkT:
        return self

    def __exit__(
        self, error_type: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        if error is None:
            self.close()
        else:
            self.abort()


def check_result(result: object) -> None:
    """Validate a caller's argument of `Sink.write`."""
    if not isinstance(result, Result):
        raise InputError(
            f"Sink.write takes a Result, but result has the type {type(result).__name__}. "
            "Pass a result of Saliency.stream or predict, or save an array with write_picture."
        )
