"""The options that determine which parts of a source's frames are detected as subjects."""

import argparse
import numbers
import operator
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from edge.core.errors import InputError
from edge.core.images import ensure_bgr
from edge.core.options import add_options, declare_option
from edge.core.types import Box, PathLike, Pixels, Size
from edge.media.image_reader import read_picture

DEFAULT_MIN_AREA_FRACTION = 0.0005  # of the region of interest, or of the frame if there is none

ImageArgument = PathLike | Pixels


def _parse_path(text: str) -> Path | None:
    return None if text == "none" else Path(text)


def _parse_roi(text: str) -> Box | None:
    if match := re.fullmatch(r"(\d+),\s*(\d+),\s*(\d+),\s*(\d+)", text):
        return Box(*map(int, match.groups()))
    if text != "none":
        raise argparse.ArgumentTypeError(f"{text} is not X,Y,WIDTH,HEIGHT in pixels, such as 100,50,640,480")
    return None


@dataclass(frozen=True, eq=False)
class DetectionOptions:
    empty_scene: Pixels | None = declare_option(
        None, "an image of the scene with no subject; its objects are ignored", type=_parse_path, metavar="IMAGE"
    )
    roi: Box | None = declare_option(
        None, "the region of interest, to which the network's input is cropped", type=_parse_roi, metavar="X,Y,W,H"
    )
    threshold: float = declare_option(0.5, "the probability above which a pixel is salient; default: 0.5", type=float)
    min_area: float | None = declare_option(
        None, "of a region; below 1, a fraction of the frame; default: 0.05%%", type=float, metavar="PIXELS"
    )

    def __post_init__(self) -> None:
        """Validate the fields, and convert them from the types that the public API accepts."""
        if not (isinstance(self.threshold, numbers.Real) and 0 < self.threshold < 1):
            raise InputError(f"threshold={self.threshold!r} is not a probability. It must be between 0 and 1.")
        if not (self.min_area is None or (isinstance(self.min_area, numbers.Real) and self.min_area >= 0)):
            raise InputError(f"min_area={self.min_area!r} must be a pixel count, or a fraction of the frame below 1.")
        vars(self).update(
            empty_scene=None if self.empty_scene is None else _load_image(self.empty_scene),
            roi=None if self.roi is None else _validate_roi(self.roi),
            threshold=float(self.threshold),
            min_area=None if self.min_area is None else float(self.min_area),
        )

    def apply_overrides(self, **overrides: Any) -> "DetectionOptions":
        """Return a copy with `overrides`, by field name. None keeps a field's value."""
        changes: dict[str, Any] = {
            name: vars(self).get(name) if value is None else value for name, value in overrides.items()
        }
        return replace(self, **changes)

    def expand_per_source(self, source_count: int, **overrides: Any) -> list["DetectionOptions"]:
        """Return each source's options. An override is one value for all sources, or a list with one for each."""
        columns = {name: _broadcast_override(name, value, source_count) for name, value in overrides.items()}
        return [
            self.apply_overrides(**{name: column[index] for name, column in columns.items()})
            for index in range(source_count)
        ]

    def get_window(self, frame_size: Size) -> Box:
        """Return the part of the frame that the network receives."""
        if self.roi is None:
            return Box(0, 0, *frame_size)
        x, y, width, height = self.roi
        if x >= frame_size.width or y >= frame_size.height:
            raise InputError(f"roi={tuple(self.roi)} is outside the {frame_size} frame. Reduce its x or y.")
        return Box(x, y, min(width, frame_size.width - x), min(height, frame_size.height - y))

    def get_min_area(self, frame_size: Size) -> float:
        """Return the minimum area of a region, in frame pixels."""
        if self.min_area is None:
            window = self.get_window(frame_size)
            return DEFAULT_MIN_AREA_FRACTION * window.width * window.height
        return self.min_area * frame_size.width * frame_size.height if self.min_area < 1 else self.min_area


def add_detection_arguments(parser: argparse.ArgumentParser) -> None:
    """Each option is parsed to a list for `expand_per_source`, or to None."""
    description = "Pass each once for all sources, or once per source. For --empty-scene and --roi, none skips one."
    add_options(parser.add_argument_group("detection", description), DetectionOptions, action="append", default=None)


def _load_image(image: ImageArgument) -> Pixels:
    return ensure_bgr(image).copy() if isinstance(image, np.ndarray) else read_picture(image)


def _validate_roi(roi: Sequence[int]) -> Box:
    try:
        box = Box(*map(operator.index, roi))
        if min(box.x, box.y) >= 0 and min(box.size) >= 1:
            return box
    except TypeError:
        pass
    raise InputError(f"roi={roi!r} is not a region of interest. Pass integers x, y >= 0 and width, height >= 1.")


def _broadcast_override(name: str, value: object, source_count: int) -> Sequence[object]:
    if not isinstance(value, list | tuple) or (name == "roi" and all(isinstance(item, numbers.Real) for item in value)):
        return [value] * source_count
    if len(value) not in (1, source_count):
        raise InputError(f"{name} has {len(value)} values for {source_count} sources. Pass one, or one for each.")
    return list(value) * (source_count // len(value))
