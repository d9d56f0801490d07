"""Sources on disk: videos, animations, images and directories."""

import logging
import os
from contextlib import closing
from dataclasses import replace
from fractions import Fraction
from pathlib import Path

from edge.core.errors import InputError
from edge.frame_ops.base import FrameOps
from edge.frame_ops.cpu import CPU_FRAME_OPS
from edge.media.directories import InputFile, list_input_files, scan_directory
from edge.media.frame import DEFAULT_FRAME_RATE, Frame, StreamInfo
from edge.media.image_reader import IMAGE_SUFFIXES, convert_pil_image, decode_image, is_animated, open_image
from edge.media.output_tag import read_output_hash
from edge.sources.base import FrameGenerator, Source

log = logging.getLogger("edge.source")

MAX_IGNORED_DURATION_MS = 10  # as in browsers, an animation frame this short gets the default duration
DEFAULT_DURATION_MS = 100


class VideoFileSource(Source):
    type_name = "video"
    syntax = "a video file"

    @classmethod
    def matches(cls, argument: str | Path) -> bool:
        return os.path.exists(argument)

    @property
    def output_stem(self) -> str:
        return Path(self.location).stem

    def read_frames(self, frame_ops: FrameOps = CPU_FRAME_OPS) -> FrameGenerator:
        from edge.media.video_reader import read_video_frames  # images and cameras start faster without PyAV

        yield from read_video_frames(self.location, frame_ops.load_kernels(), self.audio)


class AnimationSource(VideoFileSource):
    type_name = "animation"
    syntax = "an animated image"

    @classmethod
    def matches(cls, argument: str | Path) -> bool:
        return os.path.exists(argument) and is_animated(Path(argument))

    def read_frames(self, frame_ops: FrameOps = CPU_FRAME_OPS) -> FrameGenerator:
        with open_image(self.location) as animation:
            first_index = 1 if animation.info.get("default_image") else 0  # APNG's fallback is not a frame
            indices = range(first_index, getattr(animation, "n_frames", 1))
            stream_info = None
            elapsed_ms = 0
            for index in indices:
                animation.seek(index)
                decoded = convert_pil_image(animation.copy(), self.name)
                declared_ms = round(animation.info.get("duration") or 0)
                duration_ms = declared_ms if declared_ms > MAX_IGNORED_DURATION_MS else DEFAULT_DURATION_MS
                stream_info = stream_info or StreamInfo(
                    self.name,
                    frame_rate=Fraction(1000, duration_ms),
                    duration=len(indices) * duration_ms / 1000,
                    frame_count=len(indices),
                    time_base=Fraction(1, 1000),
                )
                timestamp = elapsed_ms / 1000
                is_last = index == indices[-1]
                yield Frame(decoded.image, timestamp, stream_info, duration_ms / 1000, is_last, alpha=decoded.alpha)
                elapsed_ms += duration_ms


class ImageSource(Source):
    type_name = "picture"  # part of default output names
    syntax = "an image"
    is_still = True

    @classmethod
    def matches(cls, argument: str | Path) -> bool:
        return os.path.exists(argument) and Path(argument).suffix.lower() in IMAGE_SUFFIXES

    def read_frames(self, frame_ops: FrameOps = CPU_FRAME_OPS) -> FrameGenerator:
        pages = scan_directory(Path(self.location)).files
        stream_info = StreamInfo(self.name, frame_count=len(pages))
        for index, page in enumerate(pages):
            yield read_image_frame(page, index, stream_info)


class DirectorySource(Source):
    type_name = "folder"  # part of default output names
    syntax = "a directory"
    is_still = True

    @classmethod
    def matches(cls, argument: str | Path) -> bool:
        return os.path.isdir(argument)

    def read_frames(self, frame_ops: FrameOps = CPU_FRAME_OPS) -> FrameGenerator:
        """Unreadable files are skipped, and raise one error after the last frame."""
        directory = Path(self.location)
        files = _filter_out_outputs(list_input_files(directory), directory)
        has_videos = any(file.is_video for file in files)
        stream_info = StreamInfo(self.name, frame_count=None if has_videos else len(files), directory=directory)
        failure_count = 0
        for index, file in enumerate(files):
            try:
                if file.is_video:
                    yield from self._read_video(file.path, frame_ops)
                else:
                    yield read_image_frame(file, index, stream_info)
            except InputError as error:
                log.warning("Skipped: %s", error)
                failure_count += 1
        if failure_count:
            raise InputError(
                f"{failure_count} of the {len(files)} files in {self.name} could not be read; the rest were processed."
            )

    def _read_video(self, path: Path, frame_ops: FrameOps) -> FrameGenerator:
        source_type = AnimationSource if AnimationSource.matches(path) else VideoFileSource
        stream_info = None
        with closing(source_type(str(path), audio=self.audio).read_frames(frame_ops)) as frames:
            for frame in frames:
                stream_info = stream_info or replace(frame.stream_info, directory=Path(self.location))
                frame.stream_info = stream_info
                yield frame


def read_image_frame(file: InputFile, index: int, stream_info: StreamInfo) -> Frame:
    decoded = decode_image(file.path, page=file.page)
    return Frame.from_decoded_image(decoded, float(index / DEFAULT_FRAME_RATE), stream_info, file.path, file.page)


def _filter_out_outputs(files: list[InputFile], directory: Path) -> list[InputFile]:
    """Omit the files that edge-saliency wrote, unless they are all that `directory` contains."""
    inputs = [file for file in files if not _is_output(file.path)]
    if 0 < len(inputs) < len(files):
        log.warning(
            "%d files in %s are skipped, because edge-saliency wrote them.", len(files) - len(inputs), directory
        )
    return inputs or files


def _is_output(path: Path) -> bool:
    """An unreadable or empty file is an input, so that it is reported."""
    try:
        return path.stat().st_size > 0 and read_output_hash(path) is not None
    except OSError:
        return False
