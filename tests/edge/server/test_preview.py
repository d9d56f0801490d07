import socket
import urllib.parse

import pytest

from edge import InputError
from edge.sinks.preview import Preview
from tests.support.http_client import fetch
from tests.support.images import load_photo, make_square_frame
from tests.support.media import make_result
from tests.support.system import find_free_port


def read_token(preview):
    return preview.url.partition("?token=")[2]


def fetch_status_code(preview, path, **headers):
    headers = {"Authorization": f"Bearer {read_token(preview)}", **headers}
    return fetch(urllib.parse.urljoin(preview.url, path), headers).status


@pytest.fixture(autouse=True)
def no_shutdown_grace(monkeypatch):
    monkeypatch.setattr("edge.sinks.preview.SHUTDOWN_GRACE_SECONDS", 0)


class TestDefaultAddress:
    @pytest.fixture(scope="class")
    @classmethod
    def preview(cls):
        with pytest.MonkeyPatch.context() as patch, Preview() as default_preview:
            patch.setattr("edge.sinks.preview.SHUTDOWN_GRACE_SECONDS", 0)  # no client polls for the final status
            yield default_preview

    def test_server_listens_on_loopback(self, preview):
        assert preview.url.startswith("http://127.0.0.1:")

    def test_only_a_loopback_host_header_is_accepted(self, preview):
        assert fetch_status_code(preview, "/status") == 200
        assert fetch_status_code(preview, "/status", Host="example.test") == 403

    @pytest.mark.parametrize(("path", "expected_status"), [("/frame?source=x", 400), ("/nothing", 404)])
    def test_invalid_request_is_rejected(self, preview, path, expected_status):
        assert fetch_status_code(preview, path) == expected_status

    @pytest.mark.parametrize("path", ["/", "/status", "/frame?source=0&view=overlay", "/?token=", "/?token=%C3%A9"])
    @pytest.mark.parametrize("authorization", ["", "Bearer", "Bearer 0123456789abcdef"])
    def test_request_without_the_token_is_unauthorized(self, preview, path, authorization):
        assert fetch_status_code(preview, path, Authorization=authorization) == 401

    def test_url_is_sufficient_to_open_the_page(self, preview):
        assert fetch(preview.url).status == 200

    def test_second_preview_uses_another_port(self, preview):
        with Preview() as second_preview:
            assert second_preview.url != preview.url

    def test_explicit_port_in_use_is_an_error(self, preview):
        with pytest.raises(InputError, match="free HOST:PORT"):
            Preview(address=urllib.parse.urlsplit(preview.url).netloc)


def test_environment_token_is_accepted_but_is_not_in_the_url(monkeypatch):
    monkeypatch.setenv("EDGE_SALIENCY_TOKEN", "secret-of-the-service")
    with Preview(address="0") as preview:
        assert fetch_status_code(preview, "/status", Authorization="Bearer secret-of-the-service") == 200
        assert "secret" not in preview.url


@pytest.mark.parametrize("address", ["127.0.0.1:http", "127.0.0.1:65536", "http://127.0.0.1:0"])
def test_malformed_address_is_an_error(address):
    with pytest.raises(InputError, match="free HOST:PORT"):
        Preview(address=address)


def test_array_is_not_a_result():
    with Preview(address="0") as preview, pytest.raises(InputError, match="Result"):
        preview.write(make_square_frame())


def test_stalled_client_blocks_nothing():
    port = find_free_port()
    large_image = load_photo(size=(1280, 720))
    with Preview(address=str(port)) as preview, socket.create_connection(("127.0.0.1", port)) as stalled_client:
        preview.write(make_result(large_image))
        request = f"GET /frame?source=0&view=blur&token={read_token(preview)} HTTP/1.1\r\nHost: localhost\r\n\r\n"
        stalled_client.sendall(request.encode() * 200)
        for index in range(1, 100):
            preview.write(make_result(large_image, index))
        assert preview.encode_frame(0, "mask", -1).frame_index == 99
        assert fetch_status_code(preview, "/frame?source=0&view=mask&seen=99") == 204


@pytest.mark.parametrize("view", ["blur", "replace", "cutout", "mask"])
def test_view_that_hides_the_background_is_the_only_one_served(view):
    with Preview(view=view) as preview:
        preview.write(make_result(make_square_frame()))
        status_codes = [
            fetch_status_code(preview, f"/frame?source=0&view={name}") for name in (view, "overlay", "boxes")
        ]
    assert status_codes == [200, 403, 403]
