"""Supplies a stream's password from the environment or a file, which keeps it out of `ps` and the shell's history."""

import netrc
import os
import re
import urllib.parse
from pathlib import Path

from edge.core.errors import InputError
from edge.media.urls import escape_url_password

PASSWORD_VARIABLE = "EDGE_SALIENCY_PASSWORD"
PASSWORD_FILE_VARIABLE = "EDGE_SALIENCY_PASSWORD_FILE"
_URL_WITHOUT_PASSWORD = r"(?P<scheme>\w+://)(?P<user>[^:/?#]+)@(?P<host>\[[^\]]+\]|[^:/?#@]+)(?=$|[/?]|:\d+(?:$|[/?]))"


def add_password(url: str) -> str:
    """Return `url` with its password escaped. If it has a user name and no password, the stored password is added."""
    url = escape_url_password(url)
    match = re.match(_URL_WITHOUT_PASSWORD, url)
    if not match:
        return url
    password = _read_netrc_password(match["host"], match["user"])
    password = password or os.environ.get(PASSWORD_VARIABLE) or _read_password_file()
    if not password:
        return url
    escaped_password = urllib.parse.quote(password, safe="", errors="surrogateescape")
    return f"{url[: match.end('user')]}:{escaped_password}{url[match.end('user') :]}"


def _read_password_file() -> str | None:
    path = os.environ.get(PASSWORD_FILE_VARIABLE)
    if not path:
        return None
    try:
        password = Path(path).read_text("utf-8-sig", "surrogateescape").rstrip("\n")
    except OSError as error:
        raise InputError(f"Cannot read {PASSWORD_FILE_VARIABLE}={path}: {error.strerror}. Check the path.") from None
    if not password or "\n" in password:
        raise InputError(f"{PASSWORD_FILE_VARIABLE}={path} must have exactly one line, with the password.")
    return password


def _read_netrc_password(host: str, user: str) -> str | None:
    path = os.environ.get("NETRC") or None
    try:
        entry = netrc.netrc(path).authenticators(host.strip("[]"))
    except (OSError, ValueError, netrc.NetrcParseError) as error:  # the parser's message may quote a password
        if isinstance(error, FileNotFoundError) and not path:
            return None
        name = path or "~/.netrc"
        raise InputError(f"Cannot read {name}. Check its syntax, and that you own it with mode 600.") from None
    if entry is None:
        return None
    login, _, password = entry
    return password if login == urllib.parse.unquote(user) else None
