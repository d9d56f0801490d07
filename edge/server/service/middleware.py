"""ASGI middleware for access control and request metrics. Both act before a body is read."""

import time
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from http import HTTPStatus

from fastapi import Response
from fastapi.responses import JSONResponse
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from edge.server.access import TOKEN_VARIABLE, is_loopback_host_header, is_valid_token, parse_bearer_token
from edge.server.service.metrics import ServiceMetrics

API_PREFIX = "/v1"


@dataclass(frozen=True)
class AccessPolicy:
    token: str | None
    is_loopback_only: bool


@dataclass
class AccessMiddleware:
    """A token proves that the client is not another site's page, so it exempts a request from the other checks."""

    app: ASGIApp
    policy: AccessPolicy

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        handler = self._create_refusal(scope["path"], Headers(scope=scope)) or self.app
        await handler(scope, receive, send)

    def _create_refusal(self, path: str, headers: Headers) -> Response | None:
        token = self.policy.token
        if token and is_valid_token(parse_bearer_token(headers.get("authorization")), token):
            return None
        if token and path.startswith(API_PREFIX):
            detail = f"The bearer token is missing or wrong. Send the header Authorization: Bearer ${TOKEN_VARIABLE}."
            return create_error_response(HTTPStatus.UNAUTHORIZED, detail, {"WWW-Authenticate": "Bearer"})
        if self.policy.is_loopback_only and not is_loopback_host_header(headers.get("host")):
            detail = f"The Host header must be localhost or a loopback address. Behind a proxy, use {TOKEN_VARIABLE}."
            return create_error_response(HTTPStatus.FORBIDDEN, detail)
        if self.policy.is_loopback_only and _is_cross_origin(headers):
            detail = "The Origin header names another site. Serve the page and the service from one origin."
            return create_error_response(HTTPStatus.FORBIDDEN, detail)
        return None


@dataclass
class MetricsMiddleware:
    """Records only the requests for `paths`, so that a client cannot create label values."""

    app: ASGIApp
    metrics: ServiceMetrics
    paths: Collection[str]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        path = scope["path"]
        start_time = time.monotonic()

        async def record_and_send(message: Message) -> None:
            if message["type"] == "http.response.start":
                self.metrics.request_count.labels(path, int(message["status"])).inc()
                if message["status"] == HTTPStatus.OK:
                    self.metrics.request_duration.labels(path).observe(time.monotonic() - start_time)
            await send(message)

        await self.app(scope, receive, record_and_send if path in self.paths else send)


def create_error_response(status: HTTPStatus, detail: str, headers: Mapping[str, str] | None = None) -> Response:
    """The body has the format that FastAPI gives an `HTTPException`."""
    return JSONResponse({"detail": detail}, status, headers)


def _is_cross_origin(headers: Headers) -> bool:
    """A browser sends another site's form POST without a preflight, but always with its Origin."""
    return "origin" in headers and headers["origin"].partition("://")[2] != headers.get("host")
