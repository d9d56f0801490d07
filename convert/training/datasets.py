"""Pairs the images of a dataset with their ground-truth masks, in the directory layouts of the public datasets."""

import logging
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from convert.training.mask_encoding import Content, LevelMapping, MaskSummary, detect_encoding, summarize_mask
from convert.training.mask_files import read_mask_plane
from convert.training.mask_orientation import (
    PairGeometry,
    apply_orientation,
    read_geometry,
    resolve_mask_orientations,
)
from edge.core.errors import InputError
from edge.core.progress import ProgressBar
from edge.core.types import Pixels
from edge.media.directories import IMAGE_DIRECTORY_SUFFIXES, MASK_DIRECTORY_SUFFIXES, list_images
from edge.media.image_reader import read_picture
from edge.media.mask_pairing import match_masks

log = logging.getLogger("edge.datasets")

_SCAN_THREAD_COUNT = 4  # each holds one decoded mask


class LabeledImage(NamedTuple):
    image: Pixels
    mask: Pixels  # uint8, with 255 for the subject


class Sample(NamedTuple):
    image_path: Path
    mask_path: Path
    level_mapping: LevelMapping
    mask_orientation: int

    def load(self) -> LabeledImage:
        mask = self.level_mapping.apply(read_mask_plane(self.mask_path).levels)
        return LabeledImage(read_picture(self.image_path), apply_orientation(mask, self.mask_orientation))


class Dataset(NamedTuple):
    samples: list[Sample]
    unlabeled_paths: list[Path]
    mask_encoding: str  # a description for the user


class _ScannedPair(NamedTuple):
    summary: MaskSummary
    geometry: PairGeometry


def open_dataset(root: Path) -> Dataset:
    """Read `images/` with `masks/`, DUTS's `*-Image/` with `*-Mask/`, or ECSSD's `ground_truth_mask/`.

    Every mask is decoded once, to detect the dataset's encoding.
    """
    if not root.is_dir():
        raise InputError(f"The dataset {root} is not a directory. Pass a directory that contains images/ and masks/.")
    image_paths = list_images(_find_subdirectory(root, IMAGE_DIRECTORY_SUFFIXES, "images"))
    mask_paths = list_images(_find_subdirectory(root, MASK_DIRECTORY_SUFFIXES, "masks"))
    mask_by_image = _pair_files(image_paths, mask_paths)
    if not mask_by_image:
        raise InputError(f"No image in {root} has a mask. Name the mask of a.jpg a.png or a_mask.png.")
    unlabeled_paths = [path for path in image_paths if path not in mask_by_image]
    if unlabeled_paths:
        log.warning("Skipping images that have no mask: %s", ", ".join(path.name for path in unlabeled_paths))
    pairs = _scan_pairs(mask_by_image)
    encoding = detect_encoding([pair.summary for pair in pairs])
    orientations = resolve_mask_orientations([pair.geometry for pair in pairs])
    samples = [
        Sample(image_path, mask_path, encoding.mappings[mask_path], orientation)
        for (image_path, mask_path), orientation in zip(mask_by_image.items(), orientations, strict=True)
    ]
    log.info("Read %d masks as %s; %d are empty.", len(samples), encoding.description, encoding.empty_mask_count)
    return Dataset(samples, unlabeled_paths, encoding.description)


def _pair_files(image_paths: Sequence[Path], mask_paths: Sequence[Path]) -> dict[Path, Path]:
    mask_by_image: dict[Path, Path] = {}
    image_by_mask: dict[Path, Path] = {}
    for image_path, (mask_path, *other_mask_paths) in match_masks(image_paths, mask_paths).items():
        if other_mask_paths:
            raise InputError(f"{mask_path} and {other_mask_paths[0]} are both masks of {image_path}. Keep one.")
        if mask_path in image_by_mask:
            raise InputError(
                f"{mask_path} can be the mask of {image_by_mask[mask_path]} or of {image_path}. Rename or remove one."
            )
        mask_by_image[image_path] = mask_path
        image_by_mask[mask_path] = image_path
    return mask_by_image


def _scan_pairs(mask_by_image: dict[Path, Path]) -> list[_ScannedPair]:
    with ThreadPoolExecutor(_SCAN_THREAD_COUNT) as executor:
        pairs = executor.map(_scan_pair, mask_by_image, mask_by_image.values())
        return list(ProgressBar(pairs, "Reading masks", len(mask_by_image)))


def _scan_pair(image_path: Path, mask_path: Path) -> _ScannedPair:
    summary = summarize_mask(read_mask_plane(mask_path), mask_path)
    is_mask_empty = summary.content is Content.EMPTY
    return _ScannedPair(summary, PairGeometry(read_geometry(image_path), read_geometry(mask_path), is_mask_empty))


def _find_subdirectory(root: Path, suffixes: tuple[str, ...], content: str) -> Path:
    matches = sorted(path for path in root.iterdir() if path.is_dir() and path.name.lower().endswith(suffixes))
    if len(matches) != 1:
        names = ", ".join(path.name for path in matches) or "none"
        raise InputError(f"{root} must contain one directory of {content} (found: {names}). Name it {content}/.")
    return matches[0]
