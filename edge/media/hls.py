"""Fetches HLS segments over HTTPS, because FFmpeg does not apply its TLS verification options to them."""

import base64
import http.client
import io
import urllib.parse
import urllib.request
from collections.abc import Mapping

from edge.core.errors import InputError
from edge.media.urls import CERTIFICATE_REMEDY, redact_url

MAX_SEGMENT_BYTES = 1 << 30
TIMEOUT_SECONDS = 10
_SIGNATURE = b"#EXTM3U"


def resolve_playlist_url(url: str) -> str | None:
    """Return `url` after redirects if it is a playlist, which is detected by content as well as by suffix."""
    try:
        request = _build_request(url)
        with _send_request(request) as response:
            if response.read(len(_SIGNATURE)) == _SIGNATURE:
                return url if response.url == request.full_url else str(response.url)
    except (OSError, ValueError, http.client.HTTPException):
        pass  # FFmpeg will report the error, or succeed with an authentication scheme that urllib lacks
    return url if ".m3u8" in url.lower() else None


def open_segment(url: str, flags: int, options: Mapping[str, str]) -> io.BytesIO:
    """The `io_open` callback for PyAV."""
    name = redact_url(url)
    if urllib.parse.urlsplit(url).scheme != "https":
        raise InputError(f"HLS segment {name} is not plain HTTPS, so it cannot be verified. Relay it as RTSP.")
    request = _build_request(url)
    if "end_offset" in options:
        request.add_header("Range", f"bytes={options['offset']}-{int(options['end_offset']) - 1}")
    try:
        with _send_request(request) as response:
            data = response.read(MAX_SEGMENT_BYTES + 1)
    except (OSError, http.client.HTTPException) as error:
        reason = getattr(error, "reason", type(error).__name__)
        raise InputError(
            f"Cannot read {name}: {reason}. Check that the server is running. {CERTIFICATE_REMEDY}"
        ) from None
    if len(data) > MAX_SEGMENT_BYTES:
        raise InputError(f"HLS segment {name} exceeds the limit of 1 GB. Download the video first.")
    return io.BytesIO(data)


def _build_request(url: str) -> urllib.request.Request:
    parts = urllib.parse.urlsplit(url)
    request = urllib.request.Request(parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl())
    if parts.username:
        credentials = urllib.parse.unquote(f"{parts.username}:{parts.password or ''}").encode()
        request.add_unredirected_header("Authorization", f"Basic {base64.b64encode(credentials).decode()}")
    return request


def _send_request(request: urllib.request.Request) -> http.client.HTTPResponse:
    response: http.client.HTTPResponse = urllib.request.build_opener().open(request, timeout=TIMEOUT_SECONDS)
    return response
