"""The preview's token. It is stored for each user, so that a URL stays valid when a run restarts."""

import logging
import os
import re
import secrets
import stat
from pathlib import Path

import filelock
import platformdirs

log = logging.getLogger("edge.run")

_TOKEN_BYTE_COUNT = 16
_TOKEN_PATTERN = re.compile(rb"[\w-]{16,}")
_LOCK_TIMEOUT_SECONDS = 5


def get_token_path() -> Path:
    return platformdirs.user_state_path("edge-saliency", appauthor=False) / "preview-token"


def load_preview_token() -> str:
    """Return the stored token. A new one is stored if there is none, or if other users could have read it."""
    path = get_token_path()
    new_token = secrets.token_hex(_TOKEN_BYTE_COUNT)
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with filelock.FileLock(path.with_suffix(".lock"), _LOCK_TIMEOUT_SECONDS):
            if stored_token := _read_private_token(path):
                return stored_token
            _write_private_token(path, new_token)
    except OSError as error:
        log.warning(
            "The preview's URL is valid for this run only, because its token cannot be stored (%s). "
            "Set XDG_STATE_HOME to a writable directory.",
            error,
        )
    return new_token


def _read_private_token(path: Path) -> str | None:
    if not (path.is_file() and _is_private(path.stat())):
        return None
    token = path.read_bytes().strip()
    return token.decode() if _TOKEN_PATTERN.fullmatch(token) else None


def _is_private(file_status: os.stat_result) -> bool:
    if os.name == "nt":  # the profile directory's access control list protects the file
        return True
    return file_status.st_uid == os.geteuid() and not file_status.st_mode & (stat.S_IRWXG | stat.S_IRWXO)


def _write_private_token(path: Path, token: str) -> None:
    path.unlink(missing_ok=True)  # the mode applies only to a new file
    with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "w") as file:
        file.write(f"{token}\n")
