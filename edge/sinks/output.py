"""The base classes of parsed output targets. Each subclass recognizes its targets and creates their sink."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import ClassVar

from edge.core.errors import InputError
from edge.media.urls import redact_url
from edge.sinks.base import Sink
from edge.sinks.default_view import DefaultViewSink
from edge.sinks.queue_policy import PIPE_QUEUE_POLICY, QueuePolicy, select_queue_policy
from edge.sinks.threaded import ThreadedSink
from edge.views import View


@dataclass(frozen=True)
class Output(ABC):
    """A value of -o or of `open_sink`'s target. Register a subclass in `edge.sinks.OUTPUT_TYPES`."""

    target: str

    suffixes: ClassVar[Collection[str]] = ()  # lowercase, with the dot
    is_video: ClassVar[bool] = True  # if False, image inputs run as a directory job instead of a stream
    is_directory: ClassVar[bool] = False
    is_realtime: ClassVar[bool] = False  # file sources must be read at their playback speed

    @classmethod
    def matches(cls, target: str) -> bool:
        return Path(target).suffix.lower() in cls.suffixes

    @abstractmethod
    def create_sink(self, view: View) -> Sink:
        """Return a synchronous sink, which must not create or overwrite a file before its first result."""

    @property
    def name(self) -> str:
        """The target as it appears in messages, without a password."""
        return redact_url(self.target)

    @property
    def path(self) -> Path | None:
        """None if the target is not in the file system."""
        return None

    @property
    def supports_alpha(self) -> bool:
        return False

    @property
    def queue_policy(self) -> QueuePolicy:
        return select_queue_policy(self.path) if self.path else PIPE_QUEUE_POLICY

    def select_view(self, view: View) -> View:
        return view if self.supports_alpha else view.to_opaque()

    def split(self, source_names: Sequence[str]) -> list["Output"]:
        """Return one output for each source, or only this output if it cannot be split."""
        return [self]

    def open(self, view: View | None) -> ThreadedSink:
        """If `view` is None, it is the default view of the first result."""
        queue_policy = self.queue_policy  # first, so that an invalid descriptor leaves no sink open
        sink = DefaultViewSink(self.create_sink) if view is None else self.create_sink(self.select_view(view))
        return ThreadedSink(sink, self.name, queue_policy)


class FileOutput(Output):
    """A target in the file system."""

    @property
    def path(self) -> Path:
        return Path(self.target)

    def split(self, source_names: Sequence[str]) -> list[Output]:
        """Number the stem: out.mp4 becomes out-0.mp4, out-1.mp4 and so on."""
        paths = [self.path.with_stem(f"{self.path.stem}-{index}") for index in range(len(source_names))]
        return [replace(self, target=str(path)) for path in paths]


@dataclass(frozen=True)
class UnknownOutput(FileOutput):
    """A path whose suffix no output type supports. A directory job can still use it as a directory name."""

    supported_suffixes: tuple[str, ...]

    is_video = False

    def create_sink(self, view: View) -> Sink:
        raise InputError(
            f"Cannot write {self.target}: its format is unknown. "
            f"Use a directory, or one of: {', '.join(self.supported_suffixes)}."
        )
