"""The token, and the refusal of other sites' pages."""

import pytest

from tests.support.http_service import read_response, serve_in_thread, skip_without_serve_extra

skip_without_serve_extra()

TOKEN = "test-token"
AUTHORIZATION = {"Authorization": f"Bearer {TOKEN}"}


@pytest.fixture(scope="module")
def token_client(brightness_model):
    with serve_in_thread(brightness_model, TOKEN) as client:
        yield client


@pytest.mark.parametrize("path", ["/v1/render", "/v1/regions", "/v1/unknown", "/%761/render"])
@pytest.mark.parametrize("authorization", ["", "Bearer", "Bearer wrong", "Bearer é", f"Basic {TOKEN}"])
def test_api_request_without_the_token_gives_401(token_client, path, authorization):
    response = token_client.post(path, headers={"Authorization": authorization})
    response.assert_error(401, "EDGE_SALIENCY_TOKEN")
    assert response.headers["WWW-Authenticate"] == "Bearer"


def test_token_is_checked_before_the_body_is_sent(token_client):
    assert read_response(token_client.send_headers("/v1/render", 1000)).status == 401


def test_token_is_accepted_through_a_proxy_with_its_own_host_name(token_client):
    assert token_client.post("/v1/regions", headers={**AUTHORIZATION, "Host": "masks.example"}).status == 200


@pytest.mark.parametrize("path", ["/health", "/metrics", "/docs", "/openapi.json"])
def test_other_paths_need_no_token(token_client, path):
    assert token_client.get(path).status == 200


def test_openapi_document_declares_the_token(token_client):
    assert token_client.get("/openapi.json").parse_json()["paths"]["/v1/render"]["post"]["security"]


@pytest.mark.parametrize("host", ["rebound.example", "localhost.rebound.example:8000", "127.0.0.1.rebound.example"])
def test_rebound_host_name_gives_403(client, token_client, host):
    client.post("/v1/regions", headers={"Host": host, "Origin": f"http://{host}"}).assert_error(403, "Host")
    token_client.get("/metrics", {"Host": host}).assert_error(403, "Host")


@pytest.mark.parametrize("origin", ["https://site.example", "null", "http://127.0.0.1"])
def test_cross_origin_request_gives_403(client, origin):
    client.post("/v1/regions", headers={"Origin": origin}).assert_error(403, "Origin")


@pytest.mark.parametrize("host", ["localhost:8000", "[::1]:8000"])
def test_same_origin_request_is_accepted(client, host):
    assert client.post("/v1/regions", headers={"Host": host, "Origin": f"http://{host}"}).status == 200
