"""Lists the images and videos in a directory tree."""

import logging
import os
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from edge.core.errors import InputError
from edge.media.image_reader import IMAGE_SUFFIXES, count_pages, is_animated, open_image
from edge.media.mask_pairing import match_masks

log = logging.getLogger("edge.source")

VIDEO_SUFFIXES = {".mp4", ".m4v", ".mov", ".qt", ".mkv", ".webm", ".avi", ".ts", ".mts", ".m2t", ".m2ts", ".mxf"}
VIDEO_SUFFIXES |= {".flv", ".f4v", ".wmv", ".asf", ".mpg", ".mpeg", ".vob", ".3gp", ".3g2", ".ogv", ".nut", ".dv"}
VIDEO_SUFFIXES |= {".h264", ".264", ".h265", ".265", ".hevc", ".m2v", ".mjpeg", ".mjpg", ".ivf", ".obu", ".y4m"}
IMAGE_DIRECTORY_SUFFIXES = ("image", "images", "img", "imgs")  # of a dataset's subdirectory names
MASK_DIRECTORY_SUFFIXES = ("mask", "masks", "gt", "groundtruth", "annotations")
MAX_MASK_COLOR_COUNT = 256  # gray levels or class colors
INSPECTED_MASK_COUNT = 3
MAX_LOGGED_NAME_COUNT = 3  # for each unsupported suffix


@dataclass(frozen=True)
class InputFile:
    """An image, a video, or one page of a multi-page image."""

    path: Path
    subdirectory: Path = Path()  # relative to the searched directory
    is_video: bool = False
    page: int | None = None  # from 1; None if the file has one page

    @property
    def page_path(self) -> Path:
        """The path that the output is named after."""
        return add_page_number(self.path, self.page)


@dataclass(frozen=True)
class DirectoryListing:
    files: list[InputFile]
    unsupported_paths: Sequence[Path] = ()
    dataset_image_directory: Path | None = None  # if set, `files` excludes the dataset's masks


def add_page_number(path: Path, page: int | None) -> Path:
    """Return STEM-pageN from the second page on. The first page keeps the name of a single-page file."""
    return path if page in (None, 1) else path.with_stem(f"{path.stem}-page{page}")


def list_images(directory: Path) -> list[Path]:
    """Return the images in `directory`, sorted by name. Hidden files, such as macOS's `._a.jpg`, are excluded."""
    paths = (path for path in directory.iterdir() if not path.name.startswith("."))
    return sorted(path for path in paths if _is_file_of_type(path, IMAGE_SUFFIXES))


def list_input_files(path: Path, output: Path | None = None) -> list[InputFile]:
    """Return the files of `scan_directory`, and log what it omits. Raise `InputError` if there are none."""
    listing = scan_directory(path, output)
    if listing.dataset_image_directory:
        log.warning("%s is a dataset, so only %s is read, and not its masks.", path, listing.dataset_image_directory)
    if listing.unsupported_paths:
        names = _summarize_paths(listing.unsupported_paths)
        log.warning("These files are ignored, because their suffixes are not those of images or videos: %s", names)
    if not listing.files:
        raise InputError(f"{path} contains no images or videos. Specify a directory that does.")
    return listing.files


def list_input_images(path: Path) -> list[Path]:
    """Return the images among `list_input_files(path)`. Raise `InputError` if there are none."""
    input_files = list_input_files(path)
    image_paths = list(dict.fromkeys(file.path for file in input_files if not file.is_video))
    if not image_paths:
        raise InputError(f"{path} contains no images. Specify one of its videos, or a directory of images.")
    if video_count := sum(file.is_video for file in input_files):
        log.warning("The %d videos in %s are skipped, because only images are read here.", video_count, path)
    return image_paths


def scan_directory(path: Path, output: Path | None = None) -> DirectoryListing:
    """List `path` if it is an image file, a dataset's images, or the whole tree except the directory `output`."""
    if not path.is_dir():
        return DirectoryListing(_split_into_pages(InputFile(path)))
    media_paths = []
    unsupported_paths = []
    for file_path in _walk_files(path, output):
        if _is_file_of_type(file_path, IMAGE_SUFFIXES | VIDEO_SUFFIXES):
            media_paths.append(file_path)
        else:
            unsupported_paths.append(file_path)
    image_directory = _find_dataset_image_directory(path, media_paths, output)
    root = image_directory or path
    files = []
    for file_path in _select_descendants(root, media_paths):
        is_video = file_path.suffix.lower() in VIDEO_SUFFIXES or is_animated(file_path)
        files += _split_into_pages(InputFile(file_path, file_path.parent.relative_to(root), is_video))
    return DirectoryListing(files, unsupported_paths, image_directory)


def _walk_files(root: Path, excluded_directory: Path | None) -> Iterator[Path]:
    """Yield the files that are not hidden, in sorted order, with each directory's before its subdirectories'."""
    visited = {root.resolve(), (excluded_directory or root).resolve()}
    for directory, subdirectories, names in os.walk(root, onerror=_raise_listing_error, followlinks=True):
        visible = [name for name in sorted(subdirectories) if not name.startswith(".")]
        subdirectories[:] = [name for name in visible if _mark_visited(Path(directory, name), visited)]
        yield from (Path(directory, name) for name in sorted(names) if not name.startswith("."))


def _is_file_of_type(path: Path, suffixes: Collection[str]) -> bool:
    """A dangling link counts, so that it is reported as unreadable. A FIFO does not, because opening it would block."""
    return path.suffix.lower() in suffixes and (os.path.isfile(path) or not os.path.exists(path))


def _mark_visited(directory: Path, visited: set[Path]) -> bool:
    """Return True on the first visit. Symlinks can reach a directory twice, or form a cycle."""
    resolved = directory.resolve()
    is_new = resolved not in visited
    visited.add(resolved)
    return is_new


def _split_into_pages(file: InputFile) -> list[InputFile]:
    page_count = count_pages(file.path)
    return [file] if page_count == 1 else [replace(file, page=page) for page in range(1, page_count + 1)]


def _select_descendants(directory: Path, paths: Sequence[Path]) -> list[Path]:
    depth = len(directory.parts)
    return [path for path in paths if path.parts[:depth] == directory.parts]


def _find_dataset_image_directory(root: Path, media_paths: Sequence[Path], output: Path | None) -> Path | None:
    """Return the image directory of `root`, if every media file outside it is the mask of one of its images."""
    directories = {path for path in root.iterdir() if path.is_dir()}
    if output and output.resolve().parent == root.resolve():  # the listing must not change when the job creates it
        directories.add(root / output.resolve().name)
    image_directories = [path for path in directories if path.name.lower().endswith(IMAGE_DIRECTORY_SUFFIXES)]
    mask_directories = [path for path in directories if path.name.lower().endswith(MASK_DIRECTORY_SUFFIXES)]
    if len(image_directories) != 1 or not mask_directories:
        return None
    image_paths = _select_descendants(image_directories[0], media_paths)
    mask_groups = [_select_descendants(directory, media_paths) for directory in mask_directories]
    if len(image_paths) + sum(map(len, mask_groups)) != len(media_paths):
        return None
    return image_directories[0] if all(_has_only_masks_of(paths, image_paths) for paths in mask_groups) else None


def _has_only_masks_of(candidate_paths: Sequence[Path], image_paths: Sequence[Path]) -> bool:
    """The content is inspected too, because unrelated photographs often have the same names: 1.jpg, 2.jpg."""
    paired_stems = {path.stem for paths in match_masks(image_paths, candidate_paths).values() for path in paths}
    if any(path.stem not in paired_stems for path in candidate_paths):
        return False
    return all(map(_has_few_colors, candidate_paths[:INSPECTED_MASK_COUNT]))


def _has_few_colors(path: Path) -> bool:
    try:
        with open_image(path) as image:
            return image.convert("RGB").getcolors(MAX_MASK_COLOR_COUNT) is not None
    except InputError:
        return False


def _summarize_paths(paths: Sequence[Path]) -> str:
    paths_by_suffix = defaultdict(list)
    for path in paths:
        paths_by_suffix[path.suffix.lower()].append(str(path))
    summaries = []
    for suffix, group in paths_by_suffix.items():
        summary = ", ".join(group[:MAX_LOGGED_NAME_COUNT])
        if len(group) > MAX_LOGGED_NAME_COUNT:
            summary += f" and {len(group) - MAX_LOGGED_NAME_COUNT} more *{suffix}"
        summaries.append(summary)
    return "; ".join(summaries)


def _raise_listing_error(error: OSError) -> None:
    raise InputError(
        f"Cannot read {error.filename}: {error.strerror}. Check its permissions, or use another directory."
    )
