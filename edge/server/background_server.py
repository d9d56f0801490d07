"""A small HTTP server that answers GET requests from background threads, for the preview and the status port."""

import contextlib
import os
import socket
import socketserver
import threading
import urllib.parse
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler

from edge.server.access import is_loopback, is_loopback_host_header, parse_bearer_token
from edge.server.response import HttpResponse, create_text_response

_SHUTDOWN_POLL_SECONDS = 0.05
_COMMON_HEADERS = {
    "Cache-Control": "no-store",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


@dataclass(frozen=True)
class HttpRequest:
    path: str
    query: Mapping[str, str]
    bearer_token: str  # empty if there is none


class BackgroundServer(socketserver.ThreadingTCPServer):
    """Serves from construction until `close`. `handle_get` is called in a separate thread for each connection."""

    allow_reuse_address = os.name != "nt"  # on Windows, it would let a second process bind a port that is in use
    daemon_threads = True
    request_queue_size = 64  # a page opens a connection for each source at once

    def __init__(self, host: str, port: int, handle_get: Callable[[HttpRequest], HttpResponse]) -> None:
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        super().__init__((host, port), _RequestHandler)
        bound_host, bound_port = self.socket.getsockname()[:2]
        self.url = f"http://[{bound_host}]:{bound_port}/" if ":" in host else f"http://{bound_host}:{bound_port}/"
        self.handle_get = handle_get
        self.is_loopback_only = is_loopback(bound_host)
        self.is_closed = False
        thread = threading.Thread(target=self.serve_forever, args=(_SHUTDOWN_POLL_SECONDS,), name="edge-http")
        thread.daemon = True
        thread.start()

    def close(self) -> None:
        self.is_closed = True
        self.shutdown()
        self.server_close()


class _RequestHandler(BaseHTTPRequestHandler):
    server: BackgroundServer
    protocol_version = "HTTP/1.1"
    timeout = 10
    disable_nagle_algorithm = True

    def handle(self) -> None:
        with contextlib.suppress(OSError):  # the client disconnected
            super().handle()

    def do_GET(self) -> None:
        if self.server.is_closed:  # a keep-alive connection outlives the listening socket
            self.close_connection = True
            return
        response = self._create_response()
        headers = {"Content-Type": response.content_type, "Content-Length": str(len(response.body))}
        self.send_response(response.status)
        for name, value in {**headers, **_COMMON_HEADERS, **response.headers}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(response.body)

    do_HEAD = do_GET

    def _create_response(self) -> HttpResponse:
        if self.server.is_loopback_only and not is_loopback_host_header(self.headers["Host"]):
            return create_text_response(
                HTTPStatus.FORBIDDEN, "The Host header must be localhost or a loopback address."
            )
        path, _, query_string = self.path.partition("?")
        query = dict(urllib.parse.parse_qsl(query_string))
        return self.server.handle_get(HttpRequest(path, query, parse_bearer_token(self.headers["Authorization"])))

    def log_message(self, format: str, *args: object) -> None:
        """Disable the access log: a client sends many requests per second, and a URL may contain the token."""
