"""The registry of source types, and the parser of source arguments."""

from collections.abc import Iterable
from pathlib import Path

from edge.core.errors import InputError
from edge.core.types import GpuArray, PathLike, Pixels, Size
from edge.media.urls import redact_url
from edge.sources import camera, demo, files, gstreamer, network, pipe
from edge.sources.base import MAX_FRAME_RATE, Source
from edge.sources.iterable import IterableSource

SourceArgument = Source | PathLike | int | Iterable[Pixels | GpuArray]

# The first type that matches an argument is used.
SOURCE_TYPES: tuple[type[Source], ...] = (
    demo.DemoSource,
    camera.UsbCameraSource,
    pipe.PipeSource,
    files.DirectorySource,
    files.AnimationSource,
    files.ImageSource,
    files.VideoFileSource,
    gstreamer.CsiCameraSource,
    network.NetworkSource,
    gstreamer.PipelineSource,
)


def describe_source_types() -> str:
    *others, last = (source_type.syntax for source_type in SOURCE_TYPES)
    return f"{', '.join(others)}, or {last}"


def parse_source(argument: SourceArgument, size: tuple[int, int] | None = None, rate: float | None = None) -> Source:
    """Return the source that `argument` names. A `Source` is returned unchanged, with its own size and rate."""
    if isinstance(argument, Source):
        return argument
    if rate is not None and not 0 < rate <= MAX_FRAME_RATE:
        raise InputError(f"rate must be above 0 and at most {MAX_FRAME_RATE} frames per second, but is {rate}.")
    shape = tuple(getattr(argument, "shape", ()))
    if len(shape) in (1, 2, 3):
        raise InputError(f"source is one frame of shape {shape}. Use saliency(frame), or pass a list of frames.")
    if isinstance(argument, Iterable) and not isinstance(argument, str):
        return IterableSource(rate=rate, images=argument)
    location = str(argument)
    for source_type in SOURCE_TYPES:
        if source_type.matches(location if isinstance(argument, str | int) else Path(location)):
            return source_type(location, Size.from_pair(size) if size else None, rate)
    raise InputError(f"There is no file or directory {redact_url(location)!r}. A source is {describe_source_types()}.")
