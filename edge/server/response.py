"""An HTTP response that does not depend on the server that sends it."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from http import HTTPStatus

from edge.core.serialization import JsonObject


@dataclass(frozen=True)
class HttpResponse:
    status: HTTPStatus
    content_type: str
    body: bytes
    headers: Mapping[str, str] = field(default_factory=dict)


def create_json_response(document: JsonObject, status: HTTPStatus = HTTPStatus.OK) -> HttpResponse:
    return HttpResponse(status, "application/json", json.dumps(document).encode())


def create_text_response(status: HTTPStatus, message: str) -> HttpResponse:
    return HttpResponse(status, "text/plain; charset=utf-8", f"{message}\n".encode())
