import pytest

from edge import InputError
from edge.server.access import is_loopback_host_header, parse_bearer_token, read_environment_token


@pytest.mark.parametrize(("value", "expected_token"), [("abc\n", "abc"), ("", None), (" ", None)])
def test_environment_token_is_stripped(monkeypatch, value, expected_token):
    monkeypatch.setenv("EDGE_SALIENCY_TOKEN", value)
    assert read_environment_token() == expected_token


@pytest.mark.parametrize("value", ["two words", "pässword"])
def test_token_that_no_client_can_send_is_refused_without_being_shown(monkeypatch, value):
    monkeypatch.setenv("EDGE_SALIENCY_TOKEN", value)
    with pytest.raises(InputError, match="EDGE_SALIENCY_TOKEN") as error_info:
        read_environment_token()
    assert value not in str(error_info.value)


@pytest.mark.parametrize(("header", "expected_token"), [("bearer  a", "a"), ("Basic a", ""), ("a", ""), (None, "")])
def test_only_the_bearer_scheme_has_a_token(header, expected_token):
    assert parse_bearer_token(header) == expected_token


@pytest.mark.parametrize("header", ["localhost", "LOCALHOST:80", "127.0.0.1:8080", "[::1]:8080"])
def test_loopback_host_header_is_recognized(header):
    assert is_loopback_host_header(header)


@pytest.mark.parametrize("header", [None, "", "[", "localhost.example.test", "127.0.0.1.example.test", "192.0.2.1"])
def test_other_host_header_is_not_loopback(header):
    assert not is_loopback_host_header(header)
