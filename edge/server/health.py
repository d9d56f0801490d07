"""The response of /health, for `serve` and for `run --status-port`."""

from collections.abc import Sequence
from http import HTTPStatus

from edge.server.response import HttpResponse, create_json_response


def create_health_response(problems: Sequence[str]) -> HttpResponse:
    """Return 200 if `problems` is empty, and 503 otherwise. /health needs no token, so they must contain no secret."""
    if problems:
        return create_json_response({"status": "unhealthy", "problems": list(problems)}, HTTPStatus.SERVICE_UNAVAILABLE)
    return create_json_response({"status": "ok", "problems": []})
