"""Destinations for results: video files, network streams, images, JSON lines, a browser page or a window."""

from edge.core.types import PathLike
from edge.sinks.base import Sink
from edge.sinks.directory import DirectoryOutput
from edge.sinks.gstreamer import GStreamerOutput
from edge.sinks.image import ImageOutput
from edge.sinks.jsonl import JsonLinesOutput
from edge.sinks.output import Output, UnknownOutput
from edge.sinks.video_outputs import NetworkOutput, PipeOutput, VideoFileOutput
from edge.views import View, resolve_view

__all__ = ["Output", "Sink", "open_sink", "parse_output"]

# The first type that matches a target parses it.
OUTPUT_TYPES: list[type[Output]] = [
    GStreamerOutput,
    NetworkOutput,
    PipeOutput,
    DirectoryOutput,
    VideoFileOutput,
    ImageOutput,
    JsonLinesOutput,
]


def parse_output(target: PathLike) -> Output:
    """Classify `target`. An unsupported target is an error only when it is opened."""
    for output_type in OUTPUT_TYPES:
        if output_type.matches(str(target)):
            return output_type(str(target))
    supported_suffixes = [suffix for output_type in OUTPUT_TYPES for suffix in output_type.suffixes]
    return UnknownOutput(str(target), tuple(sorted(supported_suffixes)))


def open_sink(target: PathLike, view: View | str | None = None) -> Sink:
    """Open a destination for results. No file is created or overwritten until the first result is written.

    Args:
        target: A video, image, directory or .jsonl path, an rtsp:// or rtp:// URL, a GStreamer pipeline that
            starts with appsrc, or "-" for video on standard output.
        view: A `View`, or the name of one. The default is "overlay", or "original" for cropped results.

    Example:
        >>> with open_sink("out.mp4", view="blur") as video:  # doctest: +SKIP
        ...     video.write(result)
    """
    return parse_output(target).open(None if view is None else resolve_view(view))
