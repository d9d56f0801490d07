"""Output directories: the mapping from inputs to output paths, and a sink that writes a PNG for each result."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from edge.core.errors import InputError
from edge.core.overwrite import OverwritePolicy
from edge.inference.result import Result
from edge.inference.result_image import write_result_image
from edge.media.directories import InputFile, scan_directory
from edge.media.frame import StreamInfo
from edge.media.output_tag import REPLACE_OWNED_ONLY
from edge.sinks.base import Sink
from edge.sinks.frame_sequence import FrameSequenceWriter
from edge.sinks.output import FileOutput, Output
from edge.sinks.video_outputs import VideoFileOutput
from edge.views import View

IMAGE_FORMATS = {"png": ".png", "jpeg": ".jpg", "jpg": ".jpg", "webp": ".webp"}  # the suffix of each


def select_video_suffix(view: View) -> str:
    return ".webm" if view.renderer.has_alpha else ".mp4"


def map_output_paths(
    inputs: Sequence[InputFile], output_directory: Path, video_suffix: str = ".mp4", image_suffix: str = ".png"
) -> list[Path]:
    """Return an output path for each input, in the same subdirectory of `output_directory`."""
    index_groups: dict[tuple[Path, str], list[int]] = defaultdict(list)
    for index, input_file in enumerate(inputs):
        suffix = video_suffix if input_file.is_video else image_suffix
        index_groups[output_directory / input_file.subdirectory, suffix].append(index)
    output_paths: dict[int, Path] = {}
    for (directory, suffix), indices in index_groups.items():
        group_paths = assign_output_names([inputs[index].page_path for index in indices], directory, suffix)
        output_paths.update(zip(indices, group_paths, strict=True))
    return [output_paths[index] for index in range(len(inputs))]


def assign_output_names(input_paths: Sequence[Path], directory: Path, suffix: str = ".png") -> list[Path]:
    """Return STEM.png for each input. If stems collide, keep the full name (a.jpg.png), and then add a number."""
    input_directories = {path.parent for path in input_paths}
    if directory.exists() and any(os.path.samefile(parent, directory) for parent in input_directories):
        raise InputError(f"{directory} contains the inputs, which could be overwritten. Choose another with -o.")
    stem_counts = Counter(path.stem.casefold() for path in input_paths)
    used_names = {stem for stem, count in stem_counts.items() if count == 1}
    output_paths = []
    for path in input_paths:
        name = path.stem
        number = 1
        if stem_counts[name.casefold()] > 1:
            name = path.name
            while name.casefold() in used_names:
                number += 1
                name = f"{path.name}-{number}"
            used_names.add(name.casefold())
        output_paths.append(directory / f"{name}{suffix}")
    return output_paths


class DirectoryOutput(FileOutput):
    is_video = False
    is_directory = True
    supports_alpha = True

    @classmethod
    def matches(cls, target: str) -> bool:
        return target.endswith("/") or Path(target).is_dir() or not Path(target).suffix

    def split(self, source_names: Sequence[str]) -> list[Output]:
        return [VideoFileOutput(str(self.path / f"{index}-{name}.mp4")) for index, name in enumerate(source_names)]

    def create_sink(self, view: View) -> Sink:
        if re.search(r"\s!\s", self.target) and not self.path.parent.name and not self.path.suffix:
            raise InputError(f"An output pipeline must begin with appsrc, as in: appsrc ! {self.name}")
        return DirectorySink(self.path, view)


class _InputKey(NamedTuple):
    path: Path
    page: int | None = None


class _OpenVideo(NamedTuple):
    path: Path
    sink: Sink


class DirectorySink(Sink):
    """Names the output of an image, or of a video in a directory, after it. Other videos become numbered frames."""

    def __init__(self, directory: Path, view: View) -> None:
        self._directory = directory
        self._view = view
        self._output_paths: dict[_InputKey, Path] = {}
        self._used_names: set[str] = set()  # the output paths, case-folded
        self._frame_writer = FrameSequenceWriter(directory, view)
        self._open_videos: dict[int, _OpenVideo] = {}  # by source index

    def write(self, result: Result) -> None:
        frame = result.origin
        if frame.path:
            path = self._assign_path(_InputKey(frame.path, frame.page), frame.stream_info)
            write_result_image(path, result, self._view, input_hash="", policy=REPLACE_OWNED_ONLY)
        elif frame.stream_info.directory:
            self._write_video_frame(result)
        else:
            self._frame_writer.write(result)

    def close(self) -> None:
        while self._open_videos:
            self._open_videos.popitem()[1].sink.close()

    def abort(self) -> None:
        while self._open_videos:
            self._open_videos.popitem()[1].sink.abort()

    def _write_video_frame(self, result: Result) -> None:
        stream_info = result.origin.stream_info
        path = self._assign_path(_InputKey(Path(stream_info.name)), stream_info)
        video = self._open_videos.get(result.source)
        if video is None or video.path != path:
            if video:  # its input failed before the last frame
                video.sink.abort()
            REPLACE_OWNED_ONLY.check(path)
            sink = VideoFileOutput(str(path)).create_sink(self._view)
            video = self._open_videos[result.source] = _OpenVideo(path, sink)
        video.sink.write(result)
        if result.origin.is_last:
            self._open_videos.pop(result.source).sink.close()

    def _assign_path(self, key: _InputKey, stream_info: StreamInfo) -> Path:
        if key not in self._output_paths:
            self._add_inputs(stream_info.directory or key.path)
        if key not in self._output_paths:
            raise InputError(
                f"{key.path} is inside the output directory {self._directory} and could be overwritten. "
                "Choose another directory."
            )
        return self._output_paths[key]

    def _add_inputs(self, source_path: Path) -> None:
        input_files = scan_directory(source_path, self._directory).files
        new_files = [file for file in input_files if _InputKey(file.path, file.page) not in self._output_paths]
        output_paths = map_output_paths(new_files, self._directory, select_video_suffix(self._view))
        OverwritePolicy(file.path for file in new_files).check(*output_paths)
        for file, output_path in zip(new_files, output_paths, strict=True):
            name = str(output_path).casefold()
            if name in self._used_names:
                raise InputError(f"Files of two sources would be written to {output_path}. Use one sink per source.")
            self._used_names.add(name)
            self._output_paths[_InputKey(file.path, file.page)] = output_path
