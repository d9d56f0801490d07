"""The limits on pending requests and their bodies."""

import contextlib
import gc
import sys
import tracemalloc

import psutil
import pytest

from tests.support.http_service import (
    MULTIPART_HEADERS,
    SQUARE_PNG,
    encode_multipart,
    read_response,
    serve_in_thread,
    skip_without_serve_extra,
)
from tests.support.system import wait_until

skip_without_serve_extra()

MAX_REQUEST_COUNT = 6
MAX_BODY_BYTES = 100_000


@pytest.fixture(scope="module")
def limited_client(brightness_model):
    with serve_in_thread(brightness_model, max_requests=MAX_REQUEST_COUNT, max_body_megabytes=0.1) as client:
        yield client


@contextlib.contextmanager
def open_pending_requests(client, request_count, content_length):
    """Yield connections whose bodies are not sent yet. Closing them must release their reservations."""
    connections = [client.send_headers("/v1/regions", content_length) for _ in range(request_count)]
    wait_until(lambda: client.read_metric("http_pending_requests") == request_count)
    try:
        yield connections
    finally:
        for connection in connections:
            connection.close()
    wait_until(lambda: client.read_metric("http_pending_requests") == 0)


def test_content_length_over_the_limit_gives_413_before_the_body_is_sent(limited_client):
    read_response(limited_client.send_headers("/v1/render", MAX_BODY_BYTES + 1)).assert_error(413, "0.1 MB")


def test_client_that_sends_an_oversized_body_receives_the_413(limited_client):
    limited_client.post("/v1/render", bytes(20_000_000)).assert_error(413, "0.1 MB")


def test_chunked_body_over_the_limit_gives_413(limited_client):
    limited_client.post("/v1/render", iter([bytes(MAX_BODY_BYTES), b"0"])).assert_error(413, "0.1 MB")


def test_full_queue_gives_503_and_completes_the_admitted_requests(limited_client):
    with open_pending_requests(limited_client, MAX_REQUEST_COUNT, len(SQUARE_PNG)) as connections:
        response = limited_client.post("/v1/regions")
        response.assert_error(503, "6 requests")
        assert response.headers["Retry-After"] == "1"
        assert limited_client.get("/health").status == 200
        for connection in connections:
            connection.send(SQUARE_PNG)
        assert {read_response(connection).status for connection in connections} == {200}
    assert limited_client.post("/v1/regions").status == 200


@pytest.mark.parametrize("is_chunked", [False, True])
def test_total_size_of_pending_bodies_is_bounded(limited_client, is_chunked):
    with open_pending_requests(limited_client, 4, MAX_BODY_BYTES):
        body = iter([SQUARE_PNG]) if is_chunked else SQUARE_PNG
        limited_client.post("/v1/regions", body).assert_error(503, "0.4 MB")


def test_stalled_body_gives_408(brightness_model):
    with serve_in_thread(brightness_model, transfer_timeout_seconds=0.05) as client:
        read_response(client.send_headers("/v1/render", 100)).assert_error(408, "0.05 s")
        assert client.read_metric("http_pending_requests") == 0


@pytest.mark.skipif(sys.platform != "linux", reason="TCP_USER_TIMEOUT is specific to Linux")
def test_client_that_does_not_read_its_response_is_disconnected(brightness_model):
    with serve_in_thread(brightness_model, transfer_timeout_seconds=0.5) as client:
        connection = client.send_request("POST", "/v1/render?format=bmp&output_size=3000x2000", SQUARE_PNG)
        client_address = connection.sock.getsockname()
        response = connection.getresponse()
        assert response.status == 200
        wait_until(lambda: all(item.raddr != client_address for item in psutil.net_connections("tcp4")))
        with contextlib.closing(connection), pytest.raises(ConnectionError):
            response.read()


@pytest.mark.parametrize("is_multipart", [False, True])
@pytest.mark.parametrize(("query", "expected_status"), [("", 200), ("?roi=900,0,1,1", 400)])
def test_body_is_freed_without_the_garbage_collector(client, is_multipart, query, expected_status):
    padded_png = SQUARE_PNG + bytes(4_000_000)
    request = (encode_multipart(("file", padded_png)), MULTIPART_HEADERS) if is_multipart else (padded_png,)
    with contextlib.ExitStack() as exit_stack:
        gc.disable()
        exit_stack.callback(gc.enable)
        tracemalloc.start()
        exit_stack.callback(tracemalloc.stop)
        for _ in range(3):
            assert client.post(f"/v1/regions{query}", *request).status == expected_status
        wait_until(lambda: tracemalloc.get_traced_memory()[0] < len(padded_png), timeout=5)
