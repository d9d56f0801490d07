"""Writes video with the source's timestamps, audio and subtitles. The file stays readable if the writer is killed."""

import errno
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import av

from edge.core.errors import InputError
from edge.core.overwrite import make_write_error
from edge.inference.result import Result
from edge.media.frame import Frame
from edge.media.output_tag import RECORDING_TAG, format_tag
from edge.sinks.audio import LiveAudioTrack
from edge.sinks.base import Sink
from edge.sinks.encoder import VideoTrack, open_video_track
from edge.sinks.file_tracks import FileTracks
from edge.sinks.timeline import OutputTimeline
from edge.sinks.video_destination import VideoDestination
from edge.views import View


class VideoSink(Sink):
    """Writes one video, in which successive streams are concatenated.

    Args:
        path: A file, FIFO or inherited descriptor. With no suffix, the format is Matroska.
        view: The view to render.
        comment: The output tag. The default marks the file as an output, and a live source's as a recording.
        final_path: If the caller renames `path` afterwards, its new name, which a subtitle file is named after.
    """

    def __init__(self, path: Path, view: View, comment: str = "", final_path: Path | None = None) -> None:
        self._view = view
        self._comment = comment
        self._exit_stack = ExitStack()
        self._destination = VideoDestination(path, final_path or path, self._exit_stack)
        self._name = self._destination.name
        self._timeline = OutputTimeline()
        self._video: VideoTrack | None = None
        self._file_tracks: FileTracks | None = None
        self._live_audio: LiveAudioTrack | None = None
        self._has_last_frame = False

    def write(self, result: Result) -> None:
        frame = self._timeline.append(result, self._file_tracks.audio_end_time if self._file_tracks else 0)
        with self._translate_errors():
            if self._video:
                self._video.encode(frame, self._video.render(result, self._view))
            else:
                self._video = self._open_tracks(result)
            self._video.mux_packets()
            self._write_other_tracks(frame)
            self._destination.raise_pending_error()
        self._has_last_frame = frame.is_last and frame.stream_info.directory is None

    def close(self) -> None:
        self._finish(is_complete=True)
        if self._file_tracks and (track_names := self._file_tracks.omitted_track_names):
            raise InputError(
                f"{track_names[0]} is missing from {self._name}, whose first source has no compatible track. "
                "Write each source to its own video, or disable audio with --no-audio or audio=False."
            )

    def abort(self) -> None:
        self._finish(is_complete=self._has_last_frame)

    def _write_other_tracks(self, frame: Frame) -> None:
        assert self._file_tracks
        if self._live_audio:
            self._live_audio.write_until(frame)
        if self._timeline.is_new_stream and not (self._live_audio and frame.stream_info.is_live):
            self._file_tracks.start_stream(frame.stream_info)
        self._file_tracks.write_until(frame, self._timeline.offset)

    def _finish(self, is_complete: bool) -> None:
        with self._translate_errors():
            self._exit_stack.close()
            self._destination.finish(is_complete)

    def _open_tracks(self, first_result: Result) -> VideoTrack:
        stream_info = first_result.origin.stream_info
        image = first_result.render_image(self._view, prefer_yuv=True)
        open_container = self._destination.prepare_container(stream_info)
        video = open_video_track(open_container, first_result, image, keyframe_interval_seconds=2)
        container = self._exit_stack.enter_context(video.container)
        tag_field = "service_name" if container.format.name == "mpegts" else "comment"
        container.metadata[tag_field] = self._comment or format_tag(RECORDING_TAG if stream_info.is_live else "")
        self._file_tracks = FileTracks(container, stream_info, self._destination.open_sidecar)
        self._exit_stack.callback(self._file_tracks.finish)
        if stream_info.audio_buffer:
            self._live_audio = LiveAudioTrack(first_result.origin, container)
            self._exit_stack.callback(self._live_audio.finish)
        self._exit_stack.callback(video.finish)
        return video

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        try:
            yield
        except (av.FFmpegError, OSError) as error:
            # A muxer returns -1 for any input that it rejects, and PyAV raises that as PermissionError.
            is_muxer_error = isinstance(error, av.error.PermissionError) and error.errno != errno.EACCES
            if isinstance(error, OSError) and not is_muxer_error:
                raise make_write_error(self._name, error) from None
            raise InputError(
                f"Cannot encode {self._name}: {error.strerror}. Try another format, such as .mkv."
            ) from None
