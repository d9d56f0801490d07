"""The options that crop a frame around its subject, and scale the result."""

import contextlib
import math
import numbers
import re
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any, Final, Literal

from edge.core.errors import InputError
from edge.core.images import check_image_size
from edge.core.options import declare_option
from edge.core.types import Size

SUBJECT: Final = "subject"
DEFAULT_MARGIN = 0.05
MAX_MARGIN_PIXELS = 10_000
MAX_ASPECT_RATIO = 100
MAX_OUTPUT_SIDE = 16_384
_DECIMAL = r"\d{1,9}(?:\.\d{1,9})?"


@dataclass(frozen=True)
class ReframingOptions:
    """Each field also accepts the text of its command-line option."""

    crop: Fraction | Literal["subject"] | None = declare_option(
        None, "crop around the subject to an aspect ratio such as 9:16; subject trims an image to it", metavar="W:H"
    )
    margin: float | None = declare_option(
        None, "for --crop subject: pixels, or a fraction of the subject's longer side; default: 5%%", metavar="SIZE"
    )
    output_size: Size | None = declare_option(
        None, "scale the result to this size, with padding if its aspect ratio differs", metavar="WxH"
    )

    def __post_init__(self) -> None:
        """Validate the fields, and convert them from the types that the public API accepts."""
        vars(self).update(
            crop=None if self.crop is None else _parse_crop(self.crop),
            margin=None if self.margin is None else _parse_margin(self.margin),
            output_size=None if self.output_size is None else _parse_output_size(self.output_size),
        )
        if self.margin is not None and self.crop != SUBJECT:
            raise InputError(f"margin={self.margin:g} applies only to crop={SUBJECT!r}. Set that, or omit margin.")

    @property
    def is_enabled(self) -> bool:
        return self.crop is not None or self.output_size is not None

    def apply_overrides(self, **overrides: Any) -> "ReframingOptions":
        """Return a copy with `overrides`, by field name. None keeps a field's value."""
        changes = {name: value for name, value in overrides.items() if value is not None}
        if "crop" in changes and _parse_crop(changes["crop"]) != SUBJECT:
            changes.setdefault("margin", None)
        return replace(self, **changes)

    def require_video_support(self) -> None:
        if self.crop == SUBJECT:
            raise InputError(
                f"crop={SUBJECT!r} is for still images, because a video's frames must all have one size. "
                "For a video, crop to an aspect ratio such as 1:1."
            )

    def get_margin_pixels(self, subject_size: Size) -> int:
        margin = DEFAULT_MARGIN if self.margin is None else self.margin
        return round(margin * max(subject_size) if margin < 1 else margin)


def _parse_crop(crop: object) -> Fraction | Literal["subject"]:
    if isinstance(crop, str) and crop == SUBJECT:
        return SUBJECT
    ratio = _read_ratio(crop)
    if ratio is None:
        raise InputError(f"crop={crop!r} is neither an aspect ratio, such as 9:16 or 2.39:1, nor {SUBJECT!r}.")
    if max(ratio, 1 / ratio) > MAX_ASPECT_RATIO:
        raise InputError(f"crop={crop!r} must be from 1:{MAX_ASPECT_RATIO} to {MAX_ASPECT_RATIO}:1.")
    return ratio


def _read_ratio(crop: object) -> Fraction | None:
    """Return None unless `crop` is a positive number, or a pair of them, as values or as text."""
    terms: tuple[Any, ...] = tuple(crop) if isinstance(crop, tuple | list) else (crop, 1)
    if isinstance(crop, str) and (match := re.fullmatch(rf"({_DECIMAL})(?:[:/]({_DECIMAL}))?", crop)):
        terms = tuple(map(Fraction, match.groups("1")))
    if len(terms) != 2 or not all(_is_number(term) and 0 < term < math.inf for term in terms):
        return None
    width, height = (Fraction(str(term)) for term in terms)
    return width / height


def _parse_margin(margin: Any) -> float:
    if isinstance(margin, str) and re.fullmatch(r"\d{1,2}(\.\d+)?%", margin):
        return float(margin.removesuffix("%")) / 100
    with contextlib.suppress(ValueError):
        if (isinstance(margin, str) or _is_number(margin)) and 0 <= float(margin) <= MAX_MARGIN_PIXELS:
            return float(margin)
    raise InputError(
        f"margin={margin!r} must be a pixel count up to {MAX_MARGIN_PIXELS}, or a fraction below 1 such as 0.1 or 10%."
    )


def _parse_output_size(output_size: Any) -> Size:
    match = re.fullmatch(r"(\d{1,9})x(\d{1,9})", output_size) if isinstance(output_size, str) else None
    try:
        size = Size.from_pair([*map(int, match.groups())] if match else output_size)
    except InputError:
        raise InputError(f"output_size={output_size!r} is not a size such as 1080x1920 or (1080, 1920).") from None
    if not all(1 <= side <= MAX_OUTPUT_SIDE for side in size):
        raise InputError(f"output_size={size} must have sides from 1 to {MAX_OUTPUT_SIDE}.")
    check_image_size(*size, "output_size")
    return size


def _is_number(value: object) -> bool:
    return isinstance(value, numbers.Real) and not isinstance(value, bool)
