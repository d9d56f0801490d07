"""Network streams. PyAV decodes them, except RTSP on a Jetson, whose hardware decoder needs GStreamer."""

import logging
import urllib.parse
from contextlib import suppress

from edge.core import system_info
from edge.core.errors import InputError
from edge.frame_ops.base import FrameOps
from edge.frame_ops.cpu import CPU_FRAME_OPS
from edge.media.credentials import add_password
from edge.sources import gstreamer
from edge.sources.base import FrameGenerator

log = logging.getLogger("edge.source")


class NetworkSource(gstreamer.GStreamerSource):
    type_name = "stream"
    syntax = "an rtsp:// or http:// URL"
    pattern = r"(?i)^(rtsps?|https?|rtmps?|srt|udp|tcp)://"
    is_live = supports_nv12 = True

    def build_pipeline(self, nv12: bool = False) -> str:
        url = urllib.parse.quote(add_password(self.location), safe="%/:@?&=+,;$[]")
        camera = f'rtspsrc name=camera latency=0 protocols=tcp location="{url}"'
        audio = "camera. ! application/x-rtp,media=audio ! fakesink async=false"  # an unlinked pad stalls the video
        video = f"camera. ! application/x-rtp,media=video ! decodebin ! {gstreamer.build_jetson_output(nv12)}"
        return f"{camera} {audio} {video}"

    def read_frames(self, frame_ops: FrameOps = CPU_FRAME_OPS) -> FrameGenerator:
        """A Jetson uses PyAV for audio, or if GStreamer yields no frame. PyAV's errors are also more specific."""
        is_rtsp = self.location.lower().startswith("rtsp")
        prefers_gstreamer = is_rtsp and system_info.get_jetson_release() and gstreamer.has_gstreamer()
        if prefers_gstreamer and not self.audio:
            has_frames = False
            with suppress(InputError):
                for frame in super().read_frames(frame_ops):
                    has_frames = True
                    yield frame
            if has_frames:
                return
        from edge.media.video_reader import read_url_frames  # images and cameras start faster without PyAV

        for index, frame in enumerate(read_url_frames(self.location, frame_ops.load_kernels(), self.audio)):
            if prefers_gstreamer and index == 0:
                reason = "OpenCV's GStreamer backend gives no audio" if self.audio else "GStreamer produced no frames"
                log.warning("%s from %s, so the CPU decodes it, which is slower.", reason, self.name)
            yield frame
