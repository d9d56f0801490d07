"""A GET request to a server that a test has started."""

import contextlib
import http.client
import urllib.parse
from typing import NamedTuple


class Response(NamedTuple):
    status: int
    body: bytes


def fetch(url, headers=None):
    parts = urllib.parse.urlsplit(url)
    with contextlib.closing(http.client.HTTPConnection(parts.netloc, timeout=10)) as connection:
        connection.request("GET", f"{parts.path}?{parts.query}", headers=headers or {})
        response = connection.getresponse()
        return Response(response.status, response.read())
