"""The preview's HTTP routes."""

import contextlib
import urllib.parse
from collections.abc import Callable
from dataclasses import replace
from http import HTTPStatus
from pathlib import Path
from typing import NamedTuple

from edge.core.errors import InputError
from edge.core.serialization import JsonObject
from edge.server.access import LOOPBACK_HOST, is_valid_token, read_environment_token
from edge.server.background_server import BackgroundServer, HttpRequest
from edge.server.response import HttpResponse, create_json_response, create_text_response
from edge.server.token_file import load_preview_token

DEFAULT_PORT = 8080
_UNAUTHORIZED_RESPONSE = replace(
    create_text_response(HTTPStatus.UNAUTHORIZED, "Open the URL that edge-saliency printed, including its ?token=."),
    headers={"WWW-Authenticate": "Bearer"},
)


class JpegFrame(NamedTuple):
    data: bytes
    frame_index: int


class PreviewServer:
    """Serves the page, /status and /frame from a background thread, to clients that have a token.

    `url` contains the stored token. The environment's token is accepted too, but is never in a URL, which is logged.

    `get_frame` takes a source index, a view name and the index of the frame that the client has.
    It raises PermissionError for a view that must not be served.
    """

    def __init__(
        self, address: str, get_status: Callable[[], JsonObject], get_frame: Callable[[int, str, int], JpegFrame | None]
    ) -> None:
        self.get_status = get_status
        self.get_frame = get_frame
        stored_token = load_preview_token()
        self._tokens = {stored_token, read_environment_token() or stored_token}
        self._server = self._start_server(address)
        self.url = f"{self._server.url}?token={stored_token}"

    def close(self) -> None:
        self._server.close()

    def _start_server(self, address: str) -> BackgroundServer:
        try:
            url = urllib.parse.urlsplit(f"//:{address}" if address.isdigit() else f"//{address}")
            if url.path:
                raise ValueError("it is a URL or a path")
            host = url.hostname or LOOPBACK_HOST
            if url.port is None:
                with contextlib.suppress(OSError):  # if DEFAULT_PORT is in use, fall back to any free port
                    return BackgroundServer(host, DEFAULT_PORT, self._handle_get)
            return BackgroundServer(host, url.port or 0, self._handle_get)
        except (OSError, ValueError) as error:
            raise InputError(f"Cannot serve the preview at {address} ({error}). Specify a free HOST:PORT.") from error

    def _handle_get(self, request: HttpRequest) -> HttpResponse:
        received_token = request.bearer_token or request.query.get("token", "")
        if not any(is_valid_token(received_token, token) for token in self._tokens):
            return _UNAUTHORIZED_RESPONSE
        if request.path == "/":
            page = Path(__file__).with_name("preview.html").read_bytes()
            return HttpResponse(HTTPStatus.OK, "text/html; charset=utf-8", page)
        if request.path == "/status":
            return create_json_response(self.get_status())
        if request.path == "/frame":
            return self._create_frame_response(request)
        return create_text_response(HTTPStatus.NOT_FOUND, "The paths are /, /status and /frame.")

    def _create_frame_response(self, request: HttpRequest) -> HttpResponse:
        try:
            source_index = int(request.query["source"])
            view_name = request.query["view"]
            client_frame_index = int(request.query.get("seen", -1))
        except (KeyError, ValueError):
            return create_text_response(
                HTTPStatus.BAD_REQUEST, "The query must be source=INDEX&view=NAME[&seen=INDEX]."
            )
        try:
            frame = self.get_frame(source_index, view_name, client_frame_index)
        except PermissionError:
            return create_text_response(HTTPStatus.FORBIDDEN, "This run does not serve that view.")
        if frame is None:
            return HttpResponse(HTTPStatus.NO_CONTENT, "image/jpeg", b"")
        return HttpResponse(HTTPStatus.OK, "image/jpeg", frame.data, {"X-Frame": str(frame.frame_index)})
