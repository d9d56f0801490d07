"""Raw and multipart bodies."""

import contextlib
import tempfile

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge import InputError
from tests.support.http_service import (
    MULTIPART_HEADERS,
    SQUARE_PNG,
    encode_multipart,
    encode_png,
    skip_without_serve_extra,
)

skip_without_serve_extra()

from edge.server.service.upload import RawRequest, parse_upload  # noqa: E402

FORM = encode_multipart(("file", SQUARE_PNG))


def parse_form(body):
    return parse_upload(RawRequest(body, MULTIPART_HEADERS["Content-Type"], []))


@pytest.mark.parametrize("content_type", ["image/png", "application/x-www-form-urlencoded"])
def test_raw_body_equals_multipart(client, content_type):
    expected = client.post_form("/v1/render", ("view", "mask"), ("file", SQUARE_PNG)).decode_image()
    actual = client.post("/v1/render?view=mask", SQUARE_PNG, {"Content-Type": content_type}).decode_image()
    assert np.array_equal(actual, expected)


def test_blank_form_inputs_are_ignored(client):
    form = encode_multipart(("background", b""), ("view", ""), ("file", SQUARE_PNG))
    browser_form = form.replace(b'filename="upload"', b'filename=""', 1)
    assert client.post("/v1/render", browser_form, MULTIPART_HEADERS).body == client.post("/v1/render").body


def test_chunked_body_is_accepted(client):
    assert client.post("/v1/regions", iter([SQUARE_PNG[:100], SQUARE_PNG[100:]])).parse_json()["target"] == 1


def test_large_multipart_file_needs_no_temporary_directory(client, monkeypatch):
    png = encode_png(np.random.default_rng(0).integers(0, 256, (800, 800, 3), np.uint8))
    assert len(png) > 2**20  # where parsers start to spool
    with monkeypatch.context() as patch:
        patch.setattr(tempfile, "tempdir", "missing-directory")
        assert client.post_form("/v1/regions", ("file", png)).status == 200


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (FORM[:-30], "closing boundary"),
        (FORM.replace(b"name=", b"label="), "malformed"),
        (encode_multipart(("view", "mask")), "no image"),
        (encode_multipart(("file", SQUARE_PNG), ("file", SQUARE_PNG)), "repeated"),
        (encode_multipart(("file", SQUARE_PNG), ("background", b"")), "'background' is empty"),
        (encode_multipart(("file", SQUARE_PNG), ("mask", SQUARE_PNG)), "'mask' is unknown"),
        (encode_multipart(("file", SQUARE_PNG), ("background", "x" * 2000)), "exceeds"),
        (encode_multipart(*[("view", "mask")] * 100), "more than 64 parts"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_invalid_multipart_body_gives_400_with_the_cause(client, body, cause):
    client.post("/v1/render", body, MULTIPART_HEADERS).assert_error(400, cause)


def test_multipart_without_a_boundary_gives_400(client):
    client.post("/v1/render", FORM, {"Content-Type": "multipart/form-data"}).assert_error(400, "boundary")


@given(st.lists(st.sampled_from([b"\r\n", b"--", b"--test-boundar", b"\0", b"\xff"]), min_size=1).map(b"".join))
def test_file_content_is_preserved(content):
    assert parse_form(encode_multipart(("file", content))).image == content


@given(st.integers(0, 80), st.binary(max_size=4))
def test_corrupt_part_header_is_refused_or_preserves_the_image(offset, replacement):
    with contextlib.suppress(InputError):
        assert parse_form(FORM[:offset] + replacement + FORM[offset + 1 :]).image.endswith(SQUARE_PNG)
