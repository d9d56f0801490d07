"""Where a video is written: a file under the overwrite policy, a FIFO or an inherited descriptor."""

import functools
import logging
import os
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import av

from edge.core.errors import InputError
from edge.core.overwrite import IncrementalFile, OverwritePolicy, is_stream
from edge.core.stdout import find_descriptor, is_standard_output, reserve_descriptor
from edge.media.frame import StreamInfo
from edge.media.output_tag import RECORDING_TAG, REPLACE_OWNED_ONLY, format_tag, read_output_hash
from edge.sinks.recording_file import RecordingFile
from edge.sinks.video_outputs import CONTAINER_FORMATS, PIPE_FORMAT

log = logging.getLogger("edge.output")

SIDECAR_SUFFIX = ".mks"  # Matroska with only subtitles


class VideoDestination:
    """`exit_stack` closes what is opened here. Call `finish` after it has. The paths are those of `VideoSink`."""

    def __init__(self, path: Path, final_path: Path, exit_stack: ExitStack) -> None:
        self.name = "standard output" if is_standard_output(path) else str(final_path)
        self._path = path
        self._final_path = final_path
        self._exit_stack = exit_stack
        self._format = CONTAINER_FORMATS.get(path.suffix.lower(), PIPE_FORMAT)
        self._is_stream = is_stream(path)
        self._descriptor = self._reserve_descriptor()
        self._sidecar: Any = None
        self._output_files: list[IncrementalFile] = []
        self._recording_file: RecordingFile | None = None

    def prepare_container(self, stream_info: StreamInfo) -> Callable[[], Any]:
        """Return a function that opens the container."""
        options = self._select_muxer_options(stream_info)
        target = self._open_file(stream_info) if self._descriptor is None else f"pipe:{self._descriptor}"
        return functools.partial(av.open, target, "w", self._format.muxer, container_options=options)

    def open_sidecar(self) -> Any | None:
        """Return the container for subtitles that the video's cannot store, or None if the video is not a file."""
        if self._sidecar is None and not self._is_stream:
            path = self._final_path.with_suffix(SIDECAR_SUFFIX)
            output_file = IncrementalFile(path, REPLACE_OWNED_ONLY)
            self._output_files.append(output_file)
            self._sidecar = self._exit_stack.enter_context(av.open(os.path.abspath(output_file.path), "w", "matroska"))
            self._sidecar.metadata["comment"] = format_tag("")
            log.info("%s cannot store the format of some subtitles, so they are written to %s.", self.name, path)
        return self._sidecar

    def raise_pending_error(self) -> None:
        if self._recording_file:
            self._recording_file.raise_pending_error()

    def finish(self, is_complete: bool) -> None:
        for output_file in self._output_files:
            output_file.finish(is_complete)

    def _reserve_descriptor(self) -> int | None:
        descriptor = find_descriptor(self._path)
        if descriptor is None:
            return None
        data_descriptor = self._exit_stack.enter_context(reserve_descriptor(descriptor))
        if os.isatty(data_descriptor):
            self._exit_stack.close()
            raise InputError(f"-o {self._path} writes video, but {self.name} is a terminal. Pipe it to ffplay -")
        return data_descriptor

    def _select_muxer_options(self, stream_info: StreamInfo) -> dict[str, str]:
        options = {**self._format.options, "flush_packets": "1", "max_interleave_delta": "1000000"}
        if stream_info.is_live or self._is_stream:
            options.update(self._format.live_options)
        if self._format.subtitle_options and any(track.type == "subtitle" for track in stream_info.tracks):
            if self._is_stream:
                raise InputError(f"{self.name} is a pipe, in which MP4 cannot have subtitles. Name it .mkv.")
            options.update(self._format.subtitle_options)
        return options

    def _open_file(self, stream_info: StreamInfo) -> str | RecordingFile:
        """Return the target for `av.open`."""
        keep_backup = stream_info.is_live or read_output_hash(self._path) == RECORDING_TAG
        output_file = IncrementalFile(self._path, OverwritePolicy([stream_info.name], keep_backup=keep_backup))
        self._output_files.append(output_file)
        if not stream_info.is_live or self._is_stream:
            return os.path.abspath(output_file.path)
        self._recording_file = RecordingFile(output_file.path)
        self._exit_stack.callback(self._recording_file.finish)
        return self._recording_file
