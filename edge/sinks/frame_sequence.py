"""Writes the frames of videos to a directory as numbered PNG files."""

import hashlib
import os
import re
from dataclasses import dataclass
from pathlib import Path

from edge.core.disk_space import FreeSpaceMonitor
from edge.core.overwrite import move_to_backup_directory
from edge.inference.result import Result
from edge.inference.result_image import write_result_image
from edge.media.frame import StreamInfo
from edge.media.output_tag import RECORDING_TAG, REPLACE_OWNED_ONLY, read_output_hash
from edge.views import View

_FRAME_NAME_PATTERN = re.compile(r"(\d+-)?\d{6,}\.png")
_DATE_DIGIT_COUNT = 8
_FILE_TAG_PREFIX = "frame-"


@dataclass
class _FrameSequence:
    """The numbered frames of one video."""

    prefix: str
    tag: str
    last_index: int


class FrameSequenceWriter:
    """Names each PNG after its frame index. Videos after the first get a prefix: 1-, 2-."""

    def __init__(self, directory: Path, view: View) -> None:
        self._directory = directory
        self._view = view
        self._sequences: dict[tuple[int, str], _FrameSequence] = {}  # by source index and stream name
        self._sequence_count = 0
        self._free_space_monitor = FreeSpaceMonitor(directory)

    def write(self, result: Result) -> None:
        stream_info = result.origin.stream_info
        key = result.source, stream_info.name
        sequence = self._sequences.get(key)
        if sequence is None or result.index <= sequence.last_index:
            sequence = self._sequences[key] = self._start_sequence(stream_info)
        sequence.last_index = result.index
        path = self._directory / f"{sequence.prefix}{result.index:06d}.png"
        if stream_info.is_live:
            self._free_space_monitor.check()
        write_result_image(path, result, self._view, sequence.tag, REPLACE_OWNED_ONLY)

    def _start_sequence(self, stream_info: StreamInfo) -> _FrameSequence:
        tag = _compute_frame_tag(stream_info)
        prefix = f"{self._sequence_count}-" if self._sequence_count else ""
        if not self._sequence_count:
            move_to_backup_directory([path for path in self._directory.glob("*.png") if _needs_backup(path, tag)])
        self._sequence_count += 1
        return _FrameSequence(prefix, tag, last_index=-1)


def _compute_frame_tag(stream_info: StreamInfo) -> str:
    """Identify a source file and its version. Frames of any other source may be impossible to produce again."""
    if stream_info.is_live or not os.path.isfile(stream_info.name):
        return RECORDING_TAG
    status = os.stat(stream_info.name)
    identity = os.path.realpath(stream_info.name), status.st_size, status.st_mtime_ns
    return _FILE_TAG_PREFIX + hashlib.sha256(ascii(identity).encode()).hexdigest()[:16]


def _needs_backup(path: Path, new_tag: str) -> bool:
    """Return whether `path` is a frame that edge-saliency wrote, and that the new source does not reproduce."""
    if not (_FRAME_NAME_PATTERN.fullmatch(path.name) and path.is_file()):
        return False
    tag = read_output_hash(path)
    if tag is None:
        return False
    if tag == RECORDING_TAG:
        return True
    if tag.startswith(_FILE_TAG_PREFIX):
        return tag != new_tag
    # Frames of release 0.2 have the same tag as the output for an image, which may be named after a date.
    return len(path.stem.rpartition("-")[2]) < _DATE_DIGIT_COUNT
