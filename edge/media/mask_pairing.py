"""Matches the images of a labeled dataset with their ground-truth masks, by file name."""

import re
from collections.abc import Iterable
from pathlib import Path

_MASK_WORD = "(?:mask|gt|label|seg|segmentation|matte|alpha)"
_MASK_AFFIX = re.compile(rf"^{_MASK_WORD}[-_. ]|[-_. ]{_MASK_WORD}$", re.IGNORECASE)


def match_masks(image_paths: Iterable[Path], mask_paths: Iterable[Path]) -> dict[Path, list[Path]]:
    """Return the masks of each image that has any. Those of a.jpg are named like a.png, a.jpg.png or a_mask.png."""
    image_paths = list(image_paths)
    images_by_name: dict[str, list[Path]] = {}
    for image_path in image_paths:
        for name in (image_path.stem, image_path.name):
            images_by_name.setdefault(name, []).append(image_path)
    # If a mask exists in two formats, as in DUTS-TE, the lossless file takes precedence.
    mask_by_stem = {path.stem: path for path in sorted(mask_paths, key=lambda path: path.suffix.lower() == ".png")}
    matches: dict[Path, list[Path]] = {path: [] for path in image_paths}
    for stem, mask_path in mask_by_stem.items():
        name = stem if stem in images_by_name else _MASK_AFFIX.sub("", stem, count=1)
        for image_path in images_by_name.get(name, []):
            matches[image_path].append(mask_path)
    return {image_path: paths for image_path, paths in matches.items() if paths}
