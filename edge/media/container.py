"""Opens a file, a pipe or a URL with PyAV, and explains why FFmpeg cannot read it."""

import os
from typing import Any

import av

from edge.core.errors import InputError
from edge.media import urls
from edge.media.credentials import add_password

_NETWORK_OPTIONS = {"rtsp_transport": "tcp", "analyzeduration": "300000", "fpsprobesize": "0", "max_delay": "0"}
_TLS_SCHEMES = ("https", "rtsps", "rtmps")
_STREAMED_AVI_FRAME_COUNT = 1 << 30  # what FFmpeg declares when it writes to a pipe
_HLS_TIMEOUT_SECONDS = 30.0  # covers the wait for a segment and its whole download


def open_file(path: str) -> Any:
    if path == urls.STANDARD_INPUT_PATH:
        return av.open("fd:")  # unlike the path, this also reads a socket
    return av.open(os.path.abspath(path))  # a relative path with a colon would be parsed as a protocol


def open_url(url: str, read_audio: bool) -> Any:
    """Without `read_audio`, an RTSP server is not asked to send audio."""
    name = urls.redact_url(url)
    url = add_password(url)
    is_https = url.lower().startswith("https:")
    if is_https:
        from edge.media import hls  # other sources start faster without urllib.request

        if playlist_url := hls.resolve_playlist_url(url):
            options = {**_NETWORK_OPTIONS, "http_persistent": "0", "http_multiple": "0"}
            timeouts = (None, _HLS_TIMEOUT_SECONDS)
            return av.open(playlist_url, format="hls", options=options, io_open=hls.open_segment, timeout=timeouts)
    options = {**_NETWORK_OPTIONS, **urls.get_tls_options()}
    if not read_audio:
        options["allowed_media_types"] = "video"
    container = av.open(url, options=options, timeout=(urls.OPEN_TIMEOUT_SECONDS, urls.READ_TIMEOUT_SECONDS))
    if is_https and container.format.name == "hls":
        container.close()
        raise InputError(f"The segments of the playlist {name} cannot be verified. Relay it as RTSP.")
    return container


def read_duration(container: Any) -> float | None:
    """Return the seconds that the header declares, or None if it has no real value."""
    is_placeholder = any(stream.frames == _STREAMED_AVI_FRAME_COUNT for stream in container.streams.video)
    return container.duration / av.time_base if container.duration and not is_placeholder else None


def make_url_error(url: str, error: av.FFmpegError) -> InputError:
    """The message of `error` is not used, because it contains the URL with its password."""
    reason = "it timed out" if isinstance(error, av.error.ExitError) else error.strerror
    remedy = "Check the URL and the password, and that the server is running."
    if url.lower().startswith(_TLS_SCHEMES):
        remedy += f" {urls.CERTIFICATE_REMEDY}"
    return InputError(f"Cannot read {urls.redact_url(url)}: {reason}. {remedy}")


def make_file_error(name: str, error: av.FFmpegError) -> InputError:
    if isinstance(error, av.error.FileNotFoundError | av.error.PermissionError):
        return InputError(f"Cannot read {name}: {error.strerror}. Check the path and its permissions.")
    return InputError(f"{name} is corrupt, truncated or not a video ({error.strerror}). Copy or export it again.")
