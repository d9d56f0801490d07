"""Stream URLs as users type them: password redaction and escaping, timeouts and TLS verification."""

import re
import urllib.parse

STANDARD_INPUT_PATH = "/dev/stdin"
OPEN_TIMEOUT_SECONDS = 10.0
READ_TIMEOUT_SECONDS = 4.0
CERTIFICATE_REMEDY = "If its certificate is self-signed, set SSL_CERT_FILE to a copy of that certificate."
_REDACTIONS = (
    (r"(:/+[^:/\s@]*:).*@", r"\1***@"),  # greedy, because a typed password may contain @ and /
    (r"(:/+)[^:/\s@]+@", r"\1***@"),  # a token with no user name
    (r"^([^:/\s@]+:)(?![/\\]).*@", r"\1***@"),  # the slashes or the scheme are missing
    (r"""(?i)((?:pass(?:word|wd|phrase)?|pwd?|loginpas|token|secret|key|auth|sig\w*)=)(?:"[^"]*"|[^&\s]*)""", r"\1***"),
)
_LABEL = r"[\w-]+"
_DOTTED_NAME = rf"{_LABEL}\.[\w.-]+"
_IPV4 = r"\d+(?:\.\d+){3}"
_IPV6 = r"\[[\da-fA-F:.]+\]"
_PORT = r":\d+"
# A single label with no port is excluded, because it may be a user name or part of a password.
_HOST_PATTERN = rf"(?:(?:{_DOTTED_NAME}|localhost|{_IPV6})(?:{_PORT})?|{_LABEL}{_PORT})(?:[/?]|$)"
# Matches admin:123/abc@10.0.0.9, whose prefix also parses as host:port.
_NUMERIC_PASSWORD_PATTERN = rf"{_LABEL}{_PORT}[/?].*@(?:{_IPV4}|{_DOTTED_NAME}(?:{_PORT})?/)"
_SCHEME_AND_USER = r"(\w+://[^:/?#\[]+:)"


def redact_url(url: str) -> str:
    for pattern, replacement in _REDACTIONS:
        url = re.sub(pattern, replacement, url)
    return url


def escape_url_password(url: str) -> str:
    """Percent-encode the characters of the password that would terminate the URL's authority component."""
    after_scheme = url.partition("://")[2]
    if re.match(_HOST_PATTERN, after_scheme) and not re.match(_NUMERIC_PASSWORD_PATTERN, after_scheme):
        return url
    match = re.match(rf"{_SCHEME_AND_USER}(.*?)(@{_HOST_PATTERN}.*)", url)
    match = match or re.match(rf"{_SCHEME_AND_USER}(.*)(@.*)", url)
    if not match:
        return url
    password = re.sub(r"[#?/@ \[\]]", lambda delimiter: urllib.parse.quote(delimiter[0], safe=""), match[2])
    return match[1] + password + match[3]


def get_tls_options() -> dict[str, str]:
    """Return FFmpeg options that verify a server against the system's certificates, or those in SSL_CERT_FILE."""
    import ssl  # file sources start faster without it

    ca_file = ssl.get_default_verify_paths().cafile
    return {"tls_verify": "1", **({"ca_file": ca_file} if ca_file else {})}
