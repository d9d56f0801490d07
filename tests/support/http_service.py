"""The HTTP service on loopback, in a thread or as a process, and a client for it."""

import contextlib
import http.client
import json
import re
import subprocess
import sys
import threading
from dataclasses import dataclass

import cv2
import numpy as np
import pytest

from tests.support.images import make_square_frame

BOUNDARY = "test-boundary"
MULTIPART_HEADERS = {"Content-Type": f"multipart/form-data; boundary={BOUNDARY}"}
SERVE_COMMAND = [sys.executable, "-c", "import sys; from edge.cli import main; sys.exit(main())", "serve"]
TIMEOUT_SECONDS = 30


def skip_without_serve_extra():
    for module_name in ("fastapi_offline", "httptools", "python_multipart", "uvicorn"):
        pytest.importorskip(module_name)


def encode_png(image):
    return cv2.imencode(".png", image)[1].tobytes()


SQUARE_PNG = encode_png(make_square_frame())


def encode_multipart(*parts):
    """Each part is (name, content). Bytes are sent as a file, and text as a field."""
    body = b""
    for name, content in parts:
        filename = '; filename="upload"' if isinstance(content, bytes) else ""
        body += f'--{BOUNDARY}\r\nContent-Disposition: form-data; name="{name}"{filename}\r\n\r\n'.encode()
        body += (content if filename else content.encode()) + b"\r\n"
    return body + f"--{BOUNDARY}--\r\n".encode()


@dataclass
class Response:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    def parse_json(self):
        return json.loads(self.body)

    def decode_image(self):
        assert self.status == 200, self.body
        return cv2.imdecode(np.frombuffer(self.body, np.uint8), cv2.IMREAD_UNCHANGED)

    def assert_error(self, status, text):
        assert self.status == status, self.body[:300]
        assert text in self.parse_json()["detail"]


def read_response(connection):
    with contextlib.closing(connection):
        response = connection.getresponse()
        return Response(response.status, response.headers, response.read())


@dataclass
class Client:
    port: int

    def send_request(self, method, path, body=None, headers=None):
        """Return the connection, without waiting for the response."""
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=TIMEOUT_SECONDS)
        connection.request(method, path, body, headers or {})
        return connection

    def send_headers(self, path, content_length):
        return self.send_request("POST", path, headers={"Content-Length": str(content_length)})

    def get(self, path, headers=None):
        return read_response(self.send_request("GET", path, headers=headers))

    def post(self, path, body=SQUARE_PNG, headers=None):
        return read_response(self.send_request("POST", path, body, headers))

    def post_form(self, path, *parts):
        return self.post(path, encode_multipart(*parts), MULTIPART_HEADERS)

    def read_metric(self, series):
        match = re.search(rf"^edge_saliency_{re.escape(series)} (.*)", self.get("/metrics").body.decode(), re.M)
        return float(match[1]) if match else 0


@contextlib.contextmanager
def serve_in_thread(saliency, token=None, **option_values):
    from edge.server.service.options import ServiceOptions
    from edge.server.service.server import bind_socket, open_server

    options = ServiceOptions(port=0, **option_values)
    with bind_socket(options, token) as listener, open_server(saliency, listener, options, token) as server:
        client = Client(listener.getsockname()[1])
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            yield client
        finally:
            server.should_exit = True
            thread.join()


@contextlib.contextmanager
def serve_in_process(*argv):
    """Yield the process and a client for the URL that it prints."""
    command = [*SERVE_COMMAND, *map(str, argv), "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            matches = (re.search(r"http://127\.0\.0\.1:(\d+)", line) for line in process.stderr)
            yield process, Client(int(next(filter(None, matches))[1]))
        finally:
            process.kill()
