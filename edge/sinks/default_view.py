"""Selects a sink's default view, which depends on whether its results are cropped."""

from collections.abc import Callable

from edge.inference.result import Result
from edge.sinks.base import Sink
from edge.sources.base import Notice
from edge.views import View, resolve_view
from edge.views.view import get_default_view_name


class DefaultViewSink(Sink):
    """Creates a sink at once, to report a bad target early, and replaces it if the first result is cropped."""

    def __init__(self, create_sink: Callable[[View], Sink]) -> None:
        self._create_sink = create_sink
        self._sink = self._create_default_sink(is_cropped=False)
        self._has_result = False

    @property
    def failure(self) -> str | None:
        return self._sink.failure

    def write(self, result: Result) -> None:
        if not self._has_result and result.is_cropped:
            unused_sink = self._sink
            self._sink = self._create_default_sink(is_cropped=True)
            unused_sink.close()
        self._has_result = True
        self._sink.write(result)

    def handle_notice(self, notice: Notice) -> None:
        self._sink.handle_notice(notice)

    def close(self) -> None:
        self._sink.close()

    def abort(self) -> None:
        self._sink.abort()

    def _create_default_sink(self, is_cropped: bool) -> Sink:
        return self._create_sink(resolve_view(get_default_view_name(is_cropped)))
