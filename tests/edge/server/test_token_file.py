import stat
from concurrent.futures import ThreadPoolExecutor

import pytest

from edge.server.token_file import get_token_path, load_preview_token


@pytest.fixture(autouse=True)
def state_directory(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    return tmp_path / "state"


def test_token_is_stored_for_its_user_only():
    token = load_preview_token()
    assert get_token_path().read_text().strip() == token
    assert stat.S_IMODE(get_token_path().stat().st_mode) == 0o600


def test_concurrent_first_runs_share_one_token():
    with ThreadPoolExecutor(4) as executor:
        assert len(set(executor.map(lambda _: load_preview_token(), range(4)))) == 1


def test_token_that_others_can_read_is_replaced():
    exposed_token = load_preview_token()
    get_token_path().chmod(0o644)
    assert load_preview_token() != exposed_token
    assert stat.S_IMODE(get_token_path().stat().st_mode) == 0o600


@pytest.mark.parametrize("content", [b"", b"short", b"\xff" * 32])
def test_invalid_token_is_replaced(content):
    load_preview_token()
    get_token_path().write_bytes(content)
    assert len(load_preview_token()) == 32


def test_unwritable_directory_gives_a_temporary_token(state_directory, caplog):
    state_directory.write_text("a file")
    assert load_preview_token() != load_preview_token()
    assert "XDG_STATE_HOME" in caplog.text
