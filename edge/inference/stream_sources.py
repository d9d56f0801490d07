"""Validates and parses the source arguments of `Saliency.stream`."""

import logging
from collections.abc import Sequence
from dataclasses import replace

from edge.core.errors import InputError
from edge.inference.still_image import is_in_memory_image
from edge.model.spec import MAX_BATCH_SIZE
from edge.sources.base import Source
from edge.sources.registry import SourceArgument, parse_source

log = logging.getLogger("edge.source")


def parse_stream_sources(
    arguments: Sequence[SourceArgument],
    size: tuple[int, int] | None,
    rate: float | None,
    pace: bool,
    audio: bool | None,
) -> list[Source]:
    if not 1 <= len(arguments) <= MAX_BATCH_SIZE:
        raise InputError(f"The source count must be from 1 to {MAX_BATCH_SIZE}, not {len(arguments)}.")
    if any(map(is_in_memory_image, arguments)):
        raise InputError("A source is bytes, an open file or a PIL image. Use predict(image), or pass a path.")
    sources = [replace(parse_source(argument, size, rate), is_paced=pace) for argument in arguments]
    if audio is not None:
        sources = [replace(source, audio=audio) for source in sources]
    if size and not any(source.accepts_size for source in sources):
        log.warning("size=%s applies only to cameras, and is ignored for %s.", size, sources[0].name)
    if rate and not any(source.accepts_rate for source in sources):
        log.warning("rate=%s applies only to cameras and iterables, and is ignored for %s.", rate, sources[0].name)
    return sources
