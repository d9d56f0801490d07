"""Writes a result as an image file."""

from pathlib import Path

from edge.core.overwrite import ALWAYS_REPLACE, OverwritePolicy
from edge.inference.result import Result
from edge.inference.result_image import write_result_image
from edge.media.image_writer import ALPHA_SUFFIXES, WRITABLE_IMAGE_SUFFIXES
from edge.sinks.base import Sink
from edge.sinks.output import FileOutput
from edge.views import View


class ImageOutput(FileOutput):
    suffixes = WRITABLE_IMAGE_SUFFIXES
    is_video = False

    @property
    def supports_alpha(self) -> bool:
        return self.path.suffix.lower() in ALPHA_SUFFIXES

    def create_sink(self, view: View) -> Sink:
        return ImageSink(self.path, view)


class ImageSink(Sink):
    """Writes the last result when it is closed."""

    def __init__(self, path: Path, view: View) -> None:
        self._path = path
        self._view = view
        self._policy = ALWAYS_REPLACE
        self._last_result: Result | None = None

    def write(self, result: Result) -> None:
        policy = OverwritePolicy([result.path, result.origin.stream_info.name])
        policy.check(self._path)
        self._policy = policy
        self._last_result = result

    def close(self) -> None:
        if self._last_result:
            write_result_image(self._path, self._last_result, self._view, input_hash="", policy=self._policy)

    def abort(self) -> None:
        """A live run normally ends by an interrupt. A partly read file must not replace an existing image."""
        frame = self._last_result.origin if self._last_result else None
        if frame and (frame.stream_info.is_live or frame.is_last or not self._path.exists()):
            self.close()
