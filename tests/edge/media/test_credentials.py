import os
import urllib.parse
from pathlib import Path
from unittest import mock

import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge import InputError
from edge.media.credentials import PASSWORD_FILE_VARIABLE, PASSWORD_VARIABLE, add_password
from tests.support.system import find_free_port


@pytest.fixture(autouse=True)
def clear_stored_passwords(monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    for name in (PASSWORD_VARIABLE, PASSWORD_FILE_VARIABLE, "NETRC"):
        monkeypatch.delenv(name, raising=False)


@given(st.text('aé%20@/:#?&+ "![]', min_size=1), st.sampled_from(["door", "door:554", "10.0.0.9:554", "[::1]:554"]))
def test_any_password_round_trips(password, host):
    with mock.patch.dict(os.environ, {PASSWORD_VARIABLE: password}):
        parts = urllib.parse.urlsplit(add_password(f"rtsp://admin@{host}/live?a=1"))
    assert (parts.username, urllib.parse.unquote(parts.password), parts.path) == ("admin", password, "/live")
    assert parts.netloc.endswith(f"@{host}")


@pytest.mark.parametrize(
    "url", ["rtsp://door/live", "rtsp://admin:own@door/live", "http://door/a@b", "udp://@239.0.0.1:1234"]
)
def test_only_a_user_without_password_gets_the_stored_one(url, monkeypatch):
    monkeypatch.setenv(PASSWORD_VARIABLE, "secret")
    assert add_password(url) == url


def test_url_is_unchanged_without_a_stored_password():
    assert add_password("rtsp://admin@door/live") == "rtsp://admin@door/live"


@pytest.mark.parametrize("content", [b"secret", b"secret\n", b"\xef\xbb\xbfsecret\r\n"])
def test_password_is_read_from_file(content, monkeypatch):
    Path("password").write_bytes(content)
    monkeypatch.setenv(PASSWORD_FILE_VARIABLE, "password")
    assert add_password("rtsp://admin@door") == "rtsp://admin:secret@door"


def test_netrc_gives_each_host_its_own_password(monkeypatch):
    Path(".netrc").write_text("machine door login admin password one\nmachine yard login admin password two\n")
    Path(".netrc").chmod(0o600)
    monkeypatch.setenv(PASSWORD_VARIABLE, "other")
    authorities = ("admin@door", "admin@yard:554", "guest@door", "admin@roof")
    passwords = [urllib.parse.urlsplit(add_password(f"rtsp://{authority}/")).password for authority in authorities]
    assert passwords == ["one", "two", "other", "other"]


@pytest.mark.parametrize("variable", [PASSWORD_FILE_VARIABLE, "NETRC"])
@pytest.mark.parametrize("name", ["missing", "invalid"])
def test_unusable_file_is_named_without_its_content(variable, name, monkeypatch):
    Path("invalid").write_text("hunter2\nhunter2\n")
    monkeypatch.setenv(variable, name)
    with pytest.raises(InputError, match=name) as error:
        add_password("rtsp://admin@door/live")
    assert "hunter2" not in str(error.value)


def test_connection_error_omits_stored_password(invoke_run, monkeypatch):
    monkeypatch.setenv(PASSWORD_VARIABLE, "hunter2")
    status, output = invoke_run(f"rtsp://admin@127.0.0.1:{find_free_port()}/live")
    assert (status, "hunter2" in output) == (1, False)
