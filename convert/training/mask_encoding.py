"""Decides what the levels of a dataset's masks mean: the subject's opacity, or class labels.

One file cannot tell. Levels of 0 and 1 are a subject among class indices, but an empty image among soft masks.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto
from pathlib import Path

import cv2
import numpy as np

from convert.training.mask_files import Channel, MaskPlane
from edge.core.errors import InputError
from edge.core.types import Pixels

_REMEDY = "Save every mask as a PNG with 255 for the subject and 0 for the background."
_NEAR_WHITE_FRACTION = 0.94
_MAX_CLASS_COUNT = 64  # in one mask that has a bright level
_MAX_NOISE_LEVEL = 31  # of JPEG artifacts on black
_MIN_FLAT_FRACTION = 0.25  # of the pixels that have a class label
_NEIGHBORHOOD = np.ones((3, 3), np.uint8)
_MAX_BORDER_COVERAGE = 0.75  # the dataset's mean; an inverted mask covers nearly all of the border
_BORDER_SAMPLE_COUNT = 256


class Content(Enum):
    """What the levels of one file suggest."""

    EMPTY = auto()
    BLACK_AND_WHITE = auto()
    SOFT = auto()  # a bright subject with antialiasing, a gradient or compression noise
    LABELS = auto()  # classes, or a faint soft mask
    LABELS_AND_WHITE = auto()  # a trimap, or classes with 255 for unlabeled pixels


@dataclass(frozen=True)
class MaskSummary:
    path: Path
    channel: Channel
    bit_depth: int
    content: Content
    nonzero_levels: Pixels  # sorted
    has_solid_regions: bool  # with a sharp outline, which noise and faint soft masks lack
    border_levels: Pixels
    label_threshold: int | None  # the highest background level, as labels; None if compression has destroyed them

    @property
    def max_level(self) -> int:
        return int(self.nonzero_levels.max(initial=0))

    @property
    def is_dark(self) -> bool:
        """Whether its nonzero pixels are the subject as labels, but the background as 8-bit gray levels."""
        return 0 < self.max_level <= 127


@dataclass(frozen=True)
class LevelMapping:
    """Maps a file's levels to uint8, with 255 for the subject."""

    white_level: int = 255
    label_threshold: int | None = None  # if it is set, every higher level is the subject

    def apply(self, levels: Pixels) -> Pixels:
        if self.label_threshold is not None:
            return (levels > self.label_threshold) * np.uint8(255)
        return cv2.convertScaleAbs(levels, alpha=255 / self.white_level).reshape(levels.shape)


@dataclass(frozen=True)
class MaskEncoding:
    description: str
    mappings: dict[Path, LevelMapping]
    empty_mask_count: int


def summarize_mask(plane: MaskPlane, path: Path) -> MaskSummary:
    levels = plane.levels
    nonzero_levels = _list_nonzero_levels(levels)
    flat_pixels = _select_flat_pixels(levels)
    flat_levels = _list_nonzero_levels(flat_pixels)
    if plane.channel is Channel.COLOR and len(nonzero_levels) > _MAX_CLASS_COUNT:
        _require_class_colors(levels, flat_pixels, path)
    border = np.concatenate([levels[0], levels[-1], levels[:, 0], levels[:, -1]])
    return MaskSummary(
        path=path,
        channel=plane.channel,
        bit_depth=8 * levels.itemsize,
        content=Content.LABELS if plane.channel is Channel.COLOR else _classify_levels(nonzero_levels, flat_levels),
        nonzero_levels=nonzero_levels,
        has_solid_regions=_has_solid_regions(levels, flat_pixels),
        border_levels=border[np.linspace(0, len(border) - 1, _BORDER_SAMPLE_COUNT).astype(int)],
        label_threshold=_find_label_threshold(nonzero_levels, flat_levels, plane.is_lossy),
    )


def detect_encoding(masks: Sequence[MaskSummary]) -> MaskEncoding:
    """Raise `InputError`, naming a file, if the encoding is ambiguous."""
    is_soft = any(mask.content is Content.SOFT for mask in masks)
    if is_soft:
        _require_no_class_indices(masks)
    else:
        _require_unambiguous_labels(masks)
    white_level_16_bit = _get_white_level(max(mask.max_level for mask in masks))
    mappings = {}
    border_coverages = {}
    for mask in masks:
        if is_soft and mask.channel is not Channel.COLOR:
            mapping = LevelMapping(white_level_16_bit if mask.bit_depth == 16 else 255)
        else:
            mapping = LevelMapping(label_threshold=mask.label_threshold)
        mappings[mask.path] = mapping
        if mapping.apply(np.array([mask.max_level], np.uint16)).max() > 127:
            border_coverages[mask.path] = float(np.mean(mapping.apply(mask.border_levels) > 127))
    _require_zero_background(border_coverages)
    return MaskEncoding(_describe_encoding(masks, is_soft), mappings, len(mappings) - len(border_coverages))


def _list_nonzero_levels(levels: Pixels) -> Pixels:
    return (np.flatnonzero(np.bincount(levels.ravel())[1:]) + 1).astype(np.uint16)


def _select_flat_pixels(levels: Pixels) -> Pixels:
    """Return the pixels that equal all their neighbors. A class has such pixels, and an antialiased outline has not."""
    return levels[cv2.morphologyEx(levels, cv2.MORPH_GRADIENT, _NEIGHBORHOOD) == 0]


def _has_solid_regions(levels: Pixels, flat_pixels: Pixels) -> bool:
    has_sharp_outline = cv2.morphologyEx(levels, cv2.MORPH_GRADIENT, _NEIGHBORHOOD).max() == levels.max()
    return bool(has_sharp_outline and np.count_nonzero(flat_pixels) > _MIN_FLAT_FRACTION * np.count_nonzero(levels))


def _get_white_level(max_level: int) -> int:
    """A 16-bit file can hold 8-bit levels."""
    return 255 if max_level <= 255 else 65535


def _classify_levels(nonzero_levels: Pixels, flat_levels: Pixels) -> Content:
    if not len(nonzero_levels):
        return Content.EMPTY
    max_level = int(nonzero_levels[-1])
    white_level = _get_white_level(max_level)
    if len(nonzero_levels) == 1:
        return Content.BLACK_AND_WHITE if max_level == white_level else Content.LABELS
    has_gradient = len(nonzero_levels) > _MAX_CLASS_COUNT or nonzero_levels[-2] > _NEAR_WHITE_FRACTION * white_level
    has_one_flat_level = not np.any(flat_levels < max_level)
    if max_level > white_level / 2 and (has_gradient or has_one_flat_level):
        return Content.SOFT
    return Content.LABELS_AND_WHITE if max_level == white_level else Content.LABELS


def _find_label_threshold(nonzero_levels: Pixels, flat_levels: Pixels, is_lossy: bool) -> int | None:
    """Return 0 for exact labels, and half of the darkest class's level for antialiased or compressed ones."""
    is_mostly_flat = 2 * len(flat_levels) >= len(nonzero_levels)
    if len(nonzero_levels) <= 1 or (is_mostly_flat and not is_lossy):
        return 0
    class_levels = flat_levels[flat_levels > _MAX_NOISE_LEVEL]
    if len(class_levels):
        return int(class_levels[0]) // 2
    return None if is_lossy else 0


def _require_class_colors(levels: Pixels, flat_pixels: Pixels, path: Path) -> None:
    flat_count = np.count_nonzero(flat_pixels > _MAX_NOISE_LEVEL)
    if flat_count < _MIN_FLAT_FRACTION * np.count_nonzero(levels > _MAX_NOISE_LEVEL):
        raise InputError(f"The mask {path} has continuous colors, as a photograph has, not class colors. {_REMEDY}")


def _require_no_class_indices(masks: Sequence[MaskSummary]) -> None:
    """Class indices among soft masks would be read as empty."""
    soft_masks = [mask for mask in masks if mask.content is Content.SOFT]
    label_contents = (Content.LABELS, Content.LABELS_AND_WHITE)
    label_masks = [mask for mask in masks if mask.content in label_contents and mask.channel is not Channel.COLOR]
    for mask in label_masks:
        if (mask.is_dark and mask.has_solid_regions) or len(label_masks) > len(soft_masks):
            raise InputError(
                f"The masks mix two encodings: {mask.path} has the class indices {_format_levels(mask)}, and "
                f"{soft_masks[0].path} is a soft mask. {_REMEDY}"
            )


def _require_unambiguous_labels(masks: Sequence[MaskSummary]) -> None:
    has_colors = any(mask.channel is Channel.COLOR for mask in masks)  # white is then one of the class colors
    white_mask = next((mask for mask in masks if mask.content is Content.BLACK_AND_WHITE), None)
    for mask in masks:
        if white_mask and mask.is_dark and not mask.has_solid_regions:
            raise InputError(
                f"The mask {mask.path} is ambiguous: its levels {_format_levels(mask)} can be class indices or "
                f"noise, since {white_mask.path} is black and white. {_REMEDY}"
            )
        if mask.content is Content.LABELS_AND_WHITE and not has_colors:
            raise InputError(
                f"The mask {mask.path} is ambiguous: of its levels {_format_levels(mask)}, "
                f"{mask.max_level} can be the subject, one of several classes, or unlabeled. {_REMEDY}"
            )
        if mask.label_threshold is None:
            raise InputError(f"The mask {mask.path} is a JPEG, whose compression has altered its labels. {_REMEDY}")


def _require_zero_background(border_coverages: dict[Path, float]) -> None:
    if border_coverages and np.mean(list(border_coverages.values())) > _MAX_BORDER_COVERAGE:
        path = max(border_coverages, key=border_coverages.__getitem__)
        raise InputError(
            f"The masks are inverted, or their background is not 0, black or transparent: in {path}, the subject "
            f"would cover {border_coverages[path]:.0%} of the border. {_REMEDY}"
        )


def _format_levels(mask: MaskSummary) -> str:
    return ", ".join(map(str, mask.nonzero_levels))


def _describe_encoding(masks: Sequence[MaskSummary], is_soft: bool) -> str:
    def describe_mask(mask: MaskSummary) -> str:
        if mask.channel is Channel.ALPHA:
            return "the alpha channel (opaque is the subject)"
        if mask.channel is Channel.COLOR:
            return "class colors (every color but black is the subject)"
        if is_soft or mask.content is Content.BLACK_AND_WHITE:
            return "gray levels (white is the subject)"
        return f"{mask.bit_depth}-bit class indices (every index but 0 is the subject)"

    nonempty_masks = [mask for mask in masks if mask.content is not Content.EMPTY]
    return " and ".join(sorted(set(map(describe_mask, nonempty_masks)))) or "empty"
