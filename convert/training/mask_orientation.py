"""Aligns masks with images that have an EXIF orientation. Some annotation tools apply it, and others ignore it."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto
from pathlib import Path

import numpy as np
from PIL import ExifTags

from edge.core.errors import InputError
from edge.core.types import Pixels, Size
from edge.media.image_reader import open_image

UPRIGHT = 1
_TRANSPOSING_ORIENTATIONS = (5, 6, 7, 8)
_ORIENTATIONS_THAT_FLIP_ROWS = (3, 4, 7, 8)  # after the transposition
_ORIENTATIONS_THAT_FLIP_COLUMNS = (2, 3, 6, 7)
_ASPECT_RATIO_TOLERANCE = 0.02


@dataclass(frozen=True)
class Geometry:
    path: Path
    decoded_size: Size
    orientation: int  # the EXIF orientation that the decoded pixels still need

    def get_size(self, orientation: int) -> Size:
        width, height = self.decoded_size
        return Size(height, width) if orientation in _TRANSPOSING_ORIENTATIONS else self.decoded_size


@dataclass(frozen=True)
class PairGeometry:
    image: Geometry
    mask: Geometry
    is_mask_empty: bool  # it then fits any image

    @property
    def is_only_image_tagged(self) -> bool:
        return self.image.orientation != UPRIGHT and self.mask.orientation == UPRIGHT


class _Storage(Enum):
    """How the mask of a tagged image is stored."""

    UPRIGHT = auto()
    LIKE_IMAGE = auto()


def read_geometry(path: Path) -> Geometry:
    with open_image(path) as image:
        if image.format == "TIFF":
            image.load()  # Pillow applies a TIFF's orientation here, and removes the tag
        orientation = image.getexif().get(ExifTags.Base.Orientation, UPRIGHT)
        return Geometry(path, Size(*image.size), orientation if orientation in range(1, 9) else UPRIGHT)


def apply_orientation(mask: Pixels, orientation: int) -> Pixels:
    mask = mask.T if orientation in _TRANSPOSING_ORIENTATIONS else mask
    row_step = -1 if orientation in _ORIENTATIONS_THAT_FLIP_ROWS else 1
    column_step = -1 if orientation in _ORIENTATIONS_THAT_FLIP_COLUMNS else 1
    return np.ascontiguousarray(mask[::row_step, ::column_step])


def resolve_mask_orientations(pairs: Sequence[PairGeometry]) -> list[int]:
    """Return the orientation to apply to each mask.

    A mask's shape shows whether it lacks its image's quarter turn. For a half turn, a flip or a square image it does
    not, and the mask is taken to be stored like the others of the dataset.
    """
    candidates = [_list_candidate_orientations(pair) for pair in pairs]
    observed_storage = {
        _Storage.UPRIGHT if orientations == [UPRIGHT] else _Storage.LIKE_IMAGE
        for pair, orientations in zip(pairs, candidates, strict=True)
        if len(orientations) == 1 and pair.is_only_image_tagged and not pair.is_mask_empty
    }

    def select_orientation(pair: PairGeometry, orientations: list[int]) -> int:
        if len(orientations) == 1 or pair.is_mask_empty:
            return orientations[0]
        if len(observed_storage) == 1:
            return UPRIGHT if _Storage.UPRIGHT in observed_storage else pair.image.orientation
        raise InputError(
            f"The mask {pair.mask.path} is ambiguous: {pair.image.path} has EXIF orientation {pair.image.orientation}, "
            "and the sizes do not show whether the mask was drawn with or without it. Save the image without that "
            "tag, oriented like its mask."
        )

    return list(map(select_orientation, pairs, candidates))


def _list_candidate_orientations(pair: PairGeometry) -> list[int]:
    """Return the orientations that give the mask its image's aspect ratio. The mask's own tag takes precedence."""
    image, mask = pair.image, pair.mask
    image_size = image.get_size(image.orientation)
    orientations = sorted({UPRIGHT, image.orientation}) if mask.orientation == UPRIGHT else [mask.orientation]
    matches = [value for value in orientations if _has_same_aspect_ratio(mask.get_size(value), image_size)]
    if not matches and not pair.is_mask_empty:
        raise InputError(
            f"The mask {mask.path} is {mask.get_size(mask.orientation)}, but its image {image.path} is {image_size}. "
            "Save the mask at the image's size and orientation."
        )
    return matches or orientations


def _has_same_aspect_ratio(size: Size, other: Size) -> bool:
    """A resized copy's sides are rounded, so they can be off by one pixel."""
    tolerance = max(_ASPECT_RATIO_TOLERANCE, 1 / min(*size, *other))
    return abs(size.width * other.height / (size.height * other.width) - 1) <= tolerance
