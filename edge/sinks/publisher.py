"""Publishes H.264 to an RTSP server or an RTP receiver."""

import contextlib
import logging
import socket
import time
import urllib.parse
from dataclasses import replace
from typing import Any

import av

from edge.core.errors import InputError
from edge.inference.result import Result
from edge.media.credentials import add_password
from edge.media.playback_clock import PlaybackClock
from edge.media.urls import redact_url
from edge.sinks.base import Sink
from edge.sinks.encoder import VideoTrack, open_video_track
from edge.sinks.timeline import OutputTimeline
from edge.views import View

log = logging.getLogger("edge.publish")

RETRY_INTERVAL_SECONDS = 1.0
RESPONSE_TIMEOUT_SECONDS = 4.0
DEFAULT_RTSP_PORT = 554
MAX_PACKET_BYTES = 1200  # avoids IP fragmentation on a VPN or a mobile link
_MUXER_OPTIONS = {"rtsp": {"rtsp_transport": "tcp", "timeout": "4000000"}, "rtp": {}}


def _format_sdp(url: str) -> str:
    """Return the session description that a receiver of the RTP stream needs."""
    try:
        parts = urllib.parse.urlsplit(url)
        port = parts.port
    except ValueError:
        port = None
    if not port or not parts.hostname:
        raise InputError(f"{redact_url(url)} needs a host and a port, as in rtp://192.168.1.20:5000")
    host = f"IN {'IP6' if ':' in parts.hostname else 'IP4'} {parts.hostname}"
    lines = ["v=0", f"o=- 0 0 {host}", "s=edge-saliency", f"c={host}", "t=0 0", f"m=video {port} RTP/AVP 96"]
    return "\n".join([*lines, "a=rtpmap:96 H264/90000", "a=fmtp:96 packetization-mode=1", ""])


def _probe_rtsp_server(url: str) -> None:
    """Raise OSError unless the server responds. PyAV 17 blocks every thread while it waits for an unresponsive one."""
    try:
        parts = urllib.parse.urlsplit(url)
        server_address = parts.hostname, parts.port or DEFAULT_RTSP_PORT
    except ValueError:
        raise InputError(f"{redact_url(url)} is not a valid URL, such as rtsp://192.168.1.20:8554/live") from None
    with socket.create_connection(server_address, RESPONSE_TIMEOUT_SECONDS) as connection:
        connection.sendall(b"OPTIONS * RTSP/1.0\r\nCSeq: 1\r\n\r\n")
        connection.recv(4096)


class Publisher(Sink):
    """Sends a file at its playback speed. After one successful connection, it reconnects indefinitely."""

    def __init__(self, url: str, view: View) -> None:
        self._url = add_password(url)
        self._muxer = url.partition(":")[0]
        self._view = view
        self._clock = PlaybackClock()
        self._timeline = OutputTimeline()
        if self._muxer == "rtp":
            hint = "To receive, save this as stream.sdp and run: ffplay -protocol_whitelist file,udp,rtp stream.sdp"
            log.info("%s\n%s", hint, _format_sdp(url))
            if "pkt_size=" not in url:
                self._url += f"{'&' if '?' in url else '?'}pkt_size={MAX_PACKET_BYTES}"
        self._track: VideoTrack | None = None
        self._has_connected = False
        self._retry_time = 0.0
        self._failure: str | None = None

    @property
    def failure(self) -> str | None:
        return self._failure

    def write(self, result: Result) -> None:
        frame = self._timeline.append(result)
        time.sleep(self._clock.compute_delay(frame))
        if time.monotonic() < self._retry_time:
            return
        try:
            if self._track:
                self._track.encode(frame, self._track.render(result, self._view))
            else:
                if self._muxer == "rtsp":
                    _probe_rtsp_server(self._url)
                image = result.render_image(self._view, prefer_yuv=True)
                first_result = replace(result, origin=frame)
                self._track = open_video_track(self._open_container, first_result, image, keyframe_interval_seconds=1)
            self._track.mux_packets()
            self._has_connected = True
            self._failure = None
        except (av.FFmpegError, OSError) as error:  # str(error) contains the URL with its password
            self.close()
            message = f"Cannot publish to {redact_url(self._url)}: {error.strerror or 'it timed out'}."
            if not self._has_connected:
                raise InputError(f"{message} Check that a server, such as mediamtx, listens at that URL.") from None
            if not self._failure:
                log.warning("%s Reconnecting.", message)
            self._failure = message
            self._retry_time = time.monotonic() + RETRY_INTERVAL_SECONDS

    def close(self) -> None:
        track = self._track
        self._track = None
        if track:
            with contextlib.suppress(av.FFmpegError):  # the server may have disconnected already
                track.container.close()

    def _open_container(self) -> Any:
        return av.open(self._url, "w", self._muxer, container_options=_MUXER_OPTIONS[self._muxer])
