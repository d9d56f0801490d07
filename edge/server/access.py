"""Access control that the servers share: the bearer token, and loopback checks."""

import hmac
import ipaddress
import os
import re
import urllib.parse

from edge.core.errors import InputError

LOOPBACK_HOST = "127.0.0.1"
TOKEN_VARIABLE = "EDGE_SALIENCY_TOKEN"


def read_environment_token() -> str | None:
    """Return the value of TOKEN_VARIABLE, or None if it is unset or blank."""
    token = os.environ.get(TOKEN_VARIABLE, "").strip()
    if not re.fullmatch(r"[!-~]*", token):
        raise InputError(
            f"{TOKEN_VARIABLE} contains a space or a character that is not printable ASCII, which a bearer token "
            "cannot contain. Generate a token with `openssl rand -hex 32`."
        )
    return token or None


def parse_bearer_token(authorization_header: str | None) -> str:
    """Return the token, or "" if the header is absent or has another scheme."""
    scheme, _, token = (authorization_header or "").strip().partition(" ")
    return token.strip() if scheme.lower() == "bearer" else ""


def is_valid_token(received_token: str, expected_token: str) -> bool:
    """Compare in constant time."""
    return received_token.isascii() and hmac.compare_digest(received_token, expected_token)


def is_loopback(host: str) -> bool:
    """Return whether `host` is localhost or a loopback address. Other names are not resolved."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def is_loopback_host_header(host_header: str | None) -> bool:
    """A server on loopback refuses any other Host, because a web site can make its own name resolve to loopback."""
    try:
        return is_loopback(urllib.parse.urlsplit(f"//{host_header or ''}").hostname or "")
    except ValueError:
        return False
