"""Video from standard input or a FIFO. It is read like a file, with no frame dropped, but only once."""

import os
from dataclasses import dataclass
from pathlib import Path

from edge.core.errors import InputError
from edge.frame_ops.base import FrameOps
from edge.frame_ops.cpu import CPU_FRAME_OPS
from edge.media.urls import STANDARD_INPUT_PATH
from edge.sources.base import FrameGenerator, Source

_FORMAT_REMEDY = "A pipe cannot seek, so send it MPEG-TS, Matroska, or MP4 with -movflags faststart; or give the file."


@dataclass
class PipeSource(Source):
    type_name = "pipe"
    syntax = "- for standard input"
    is_pipe = True

    def __post_init__(self) -> None:
        if self.location == "-":
            self.location = STANDARD_INPUT_PATH  # a path, so that a file redirected to it is not overwritten

    @classmethod
    def matches(cls, argument: str | Path) -> bool:
        return argument == "-" or str(argument) == STANDARD_INPUT_PATH or _is_fifo(argument)

    @property
    def name(self) -> str:
        return "standard input" if self.location == STANDARD_INPUT_PATH else self.location

    def read_frames(self, frame_ops: FrameOps = CPU_FRAME_OPS) -> FrameGenerator:
        from edge.media.video_reader import read_video_frames  # images and cameras start faster without PyAV

        if self.location == STANDARD_INPUT_PATH and os.isatty(0):
            raise InputError("Standard input is a terminal. Pipe a video to it: cat in.ts | edge-saliency run -")
        has_frames = False
        try:
            for frame in read_video_frames(self.location, frame_ops.load_kernels(), self.audio, self.name):
                has_frames = True
                yield frame
        except InputError as error:
            if has_frames:
                raise
            raise InputError(f"{error} {_FORMAT_REMEDY}") from None


def _is_fifo(path: str | Path) -> bool:
    return os.path.exists(path) and Path(path).is_fifo()
