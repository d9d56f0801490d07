"""Video targets and their FFmpeg muxer options. PyAV is imported only when a sink is created."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from edge.core.errors import InputError
from edge.core.overwrite import is_stream
from edge.core.stdout import is_standard_output
from edge.sinks.base import Sink
from edge.sinks.output import FileOutput, Output
from edge.sinks.queue_policy import DISPLAY_QUEUE_POLICY, QueuePolicy, select_queue_policy
from edge.views import View


@dataclass(frozen=True)
class ContainerFormat:
    muxer: str
    options: Mapping[str, str] = field(default_factory=dict)
    live_options: Mapping[str, str] = field(default_factory=dict)  # override `options` for a live source
    subtitle_options: Mapping[str, str] = field(default_factory=dict)  # override them for a file with subtitles
    has_alpha: bool = False


# MP4 is written in fragments, and is converted to an indexed MP4 when it is closed.
_MP4_OPTIONS = {"movflags": "hybrid_fragmented+delay_moov", "frag_duration": "500000", "use_editlist": "1"}
# A live MP4 stays fragmented, because its index would grow in memory without a bound.
_LIVE_MP4_OPTIONS = {"movflags": "empty_moov+default_base_moof+skip_trailer"}
# With a subtitle track, FFmpeg's fragments have wrong video and audio timestamps, or make it abort.
_UNFRAGMENTED_MP4_OPTIONS = {"movflags": "0", "frag_duration": "0"}
_MATROSKA_OPTIONS = {"cluster_time_limit": "500"}

CONTAINER_FORMATS = {
    ".mp4": ContainerFormat("mp4", _MP4_OPTIONS, _LIVE_MP4_OPTIONS, _UNFRAGMENTED_MP4_OPTIONS),
    ".m4v": ContainerFormat("mp4", _MP4_OPTIONS, _LIVE_MP4_OPTIONS, _UNFRAGMENTED_MP4_OPTIONS),
    ".mov": ContainerFormat("mov", _MP4_OPTIONS, _LIVE_MP4_OPTIONS, _UNFRAGMENTED_MP4_OPTIONS, has_alpha=True),
    ".mkv": ContainerFormat("matroska", _MATROSKA_OPTIONS),
    ".webm": ContainerFormat("webm", _MATROSKA_OPTIONS, has_alpha=True),
    ".ts": ContainerFormat("mpegts"),
    ".avi": ContainerFormat("avi"),
}
PIPE_FORMAT = ContainerFormat("matroska", {"cluster_time_limit": "1"})  # flushes after every frame


class VideoFileOutput(FileOutput):
    suffixes = CONTAINER_FORMATS

    @property
    def supports_alpha(self) -> bool:
        return CONTAINER_FORMATS[self.path.suffix.lower()].has_alpha

    def create_sink(self, view: View) -> Sink:
        from edge.sinks.video import VideoSink

        return VideoSink(self.path, view)


class PipeOutput(Output):
    """Matroska on standard output, or on another inherited descriptor, FIFO or device whose path has no suffix."""

    @classmethod
    def matches(cls, target: str) -> bool:
        return not Path(target).suffix and is_stream(Path(target)) and not target.endswith("/")

    @property
    def name(self) -> str:
        return "Standard output" if is_standard_output(self.target) else self.target

    @property
    def queue_policy(self) -> QueuePolicy:
        return select_queue_policy(Path(self.target))

    def create_sink(self, view: View) -> Sink:
        from edge.sinks.video import VideoSink

        return VideoSink(Path(self.target), view)


class NetworkOutput(Output):
    queue_policy = DISPLAY_QUEUE_POLICY
    is_realtime = True

    @classmethod
    def matches(cls, target: str) -> bool:
        return "://" in target

    def create_sink(self, view: View) -> Sink:
        if not self.target.startswith(("rtsp://", "rtp://")):
            raise InputError(f"Cannot publish to {self.name}: its scheme is unsupported. Use an rtsp:// or rtp:// URL.")
        from edge.sinks.publisher import Publisher

        return Publisher(self.target, view)
