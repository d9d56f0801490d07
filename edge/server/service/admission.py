"""Admission control: bounds the count of pending requests, and the memory of their bodies."""

import asyncio
import io
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from http import HTTPStatus

from fastapi import HTTPException, Request
from starlette.requests import ClientDisconnect

from edge.server.service.options import MAX_PENDING_BODY_FACTOR, ServiceOptions

RETRY_HEADERS = {"Retry-After": "1"}


class AdmissionControl:
    """A request is pending from its headers until its response is computed. Only the event loop may call this."""

    def __init__(self, options: ServiceOptions) -> None:
        self._options = options
        self._reserved_bytes: dict[int, int] = {}  # by the id of each pending request

    @property
    def pending_count(self) -> int:
        return len(self._reserved_bytes)

    @asynccontextmanager
    async def admit_request(self, request: Request) -> AsyncIterator[bytes]:
        """Yield the body. A request whose Content-Length is over a limit is refused before any of it is read."""
        try:
            self._reserve_bytes(request, int(request.headers.get("content-length", 0)))
            yield await self._read_body(request)
        finally:
            self._reserved_bytes.pop(id(request), None)

    def _reserve_bytes(self, request: Request, byte_count: int) -> None:
        """Raise the reservation of `request` to at least `byte_count`."""
        options = self._options
        if byte_count > options.max_body_bytes:
            raise HTTPException(
                HTTPStatus.REQUEST_ENTITY_TOO_LARGE,
                f"The body exceeds the limit of {options.max_body_megabytes:g} MB. "
                "Send a smaller file, or raise --max-body-megabytes.",
            )
        self._reserved_bytes[id(request)] = max(byte_count, self._reserved_bytes.get(id(request), 0))
        if self.pending_count > options.max_requests:
            raise _create_overload_error(f"{options.max_requests} requests are pending")
        if sum(self._reserved_bytes.values()) > MAX_PENDING_BODY_FACTOR * options.max_body_bytes:
            max_megabytes = MAX_PENDING_BODY_FACTOR * options.max_body_megabytes
            raise _create_overload_error(f"the pending bodies would exceed {max_megabytes:g} MB")

    async def _read_body(self, request: Request) -> bytes:
        timeout_seconds = self._options.transfer_timeout_seconds
        body = io.BytesIO()
        chunks = request.stream()
        try:
            while chunk := await asyncio.wait_for(anext(chunks), timeout_seconds):  # the last chunk is empty
                self._reserve_bytes(request, body.tell() + len(chunk))  # a chunked body has no Content-Length
                body.write(chunk)
            return body.getvalue()
        except asyncio.TimeoutError:
            message = f"No part of the body arrived for {timeout_seconds:g} s. Send the request again."
            raise HTTPException(HTTPStatus.REQUEST_TIMEOUT, message, {"Connection": "close"}) from None
        except ClientDisconnect:
            raise HTTPException(HTTPStatus.BAD_REQUEST, "The client disconnected before the end of the body.") from None
        finally:
            body.close()  # an exception's traceback can outlive the request
            await chunks.aclose()


def _create_overload_error(reason: str) -> HTTPException:
    return HTTPException(HTTPStatus.SERVICE_UNAVAILABLE, f"The queue is full: {reason}. Retry later.", RETRY_HEADERS)
