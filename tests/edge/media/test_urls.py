import urllib.parse

import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge.media.urls import escape_url_password, redact_url


@given(st.text("a1@/#?!:& ", min_size=1, max_size=8), st.sampled_from(["camera", "10.0.0.9:554", "cam.example"]))
def test_escaped_url_parses_to_original_components(password, host):
    parts = urllib.parse.urlsplit(escape_url_password(f"rtsp://admin:x{password}x@{host}/live?a=1"))
    assert (parts.netloc.rpartition("@")[2], parts.path) == (host, "/live")
    assert urllib.parse.unquote(parts.password) == f"x{password}x"


@pytest.mark.parametrize("password", ["123/abc", "123?abc", "123#abc"])
def test_numeric_password_prefix_is_not_parsed_as_port(password):
    for host in ("10.0.0.9", "cam.example"):
        assert urllib.parse.urlsplit(escape_url_password(f"rtsp://admin:{password}@{host}/live")).hostname == host


@pytest.mark.parametrize(
    "url",
    [
        "http://cam.example:80/a@b.c",
        "http://u:p@cam.example/?to=a@b.c",
        "rtsp://u:p%23@camera/a",
        "rtsp://cam:554/a@2x",
    ],
)
def test_valid_url_is_unchanged(url):
    assert escape_url_password(url) == url


@pytest.mark.parametrize("prefix", ["rtsp:/user:hunter2", "rtsp://hunter2", "rtsp:user:hunter2", "user:hunter2"])
def test_credentials_in_nonstandard_url_are_redacted(prefix):
    assert "hunter2" not in redact_url(f"{prefix}@camera/live")
