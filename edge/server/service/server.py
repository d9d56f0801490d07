"""Binds the service's socket, and runs its application on Uvicorn."""

import logging
import socket
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager

import uvicorn

from edge.core.errors import InputError
from edge.inference.saliency import Saliency
from edge.server.access import TOKEN_VARIABLE, is_loopback
from edge.server.service.app import create_app
from edge.server.service.metrics import ServiceMetrics
from edge.server.service.middleware import AccessPolicy
from edge.server.service.options import ServiceOptions
from edge.server.service.processor import RequestProcessor

KEEP_ALIVE_SECONDS = 75  # above the usual 60 s of proxies, which otherwise reuse a connection that is being closed


def bind_socket(options: ServiceOptions, token: str | None) -> socket.socket:
    """Return a listening socket. Without `token`, the address that `options.host` resolves to must be loopback."""
    try:
        host = options.host.strip("[]")
        family, _, _, _, address = min(socket.getaddrinfo(host, options.port, type=socket.SOCK_STREAM))  # IPv4 first
        if not (token or is_loopback(str(address[0]))):
            raise InputError(
                f"--host {options.host} is reachable from other machines, so it needs a token. "
                f"Set one with: export {TOKEN_VARIABLE}=$(openssl rand -hex 32)"
            )
        listener = socket.create_server(address, family=family)
    except (OSError, UnicodeError) as error:
        raise InputError(
            f"Cannot listen on --host {options.host} --port {options.port} ({error}). Specify another host or port."
        ) from error
    # Connections inherit it. asyncio does not set it for this socket, and a response would wait for a delayed ACK.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    if sys.platform == "linux":  # otherwise a response stays in memory for as long as its client does not read it
        timeout_milliseconds = round(options.transfer_timeout_seconds * 1000)
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, timeout_milliseconds)
    return listener


def format_url(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if listener.family == socket.AF_INET6 else f"http://{host}:{port}"


@contextmanager
def open_server(
    saliency: Saliency, listener: socket.socket, options: ServiceOptions, token: str | None, thread_count: int = 0
) -> Iterator[uvicorn.Server]:
    """Yield a server whose model is warmed up. Its `run([listener])` serves until SIGTERM or SIGINT."""
    metrics = ServiceMetrics(saliency.description)
    policy = AccessPolicy(token, is_loopback(listener.getsockname()[0]))
    logging.getLogger("python_multipart").setLevel(logging.CRITICAL)  # it logs each malformed body
    with closing(RequestProcessor(saliency, metrics, options.max_pixels, thread_count)) as processor:
        config = uvicorn.Config(
            create_app(processor, metrics, options, policy),
            http="httptools",
            ws="none",
            lifespan="off",
            log_config=None,
            access_log=False,
            proxy_headers=False,
            server_header=False,
            timeout_keep_alive=KEEP_ALIVE_SECONDS,
            timeout_graceful_shutdown=options.shutdown_timeout_seconds,
        )
        yield uvicorn.Server(config)
