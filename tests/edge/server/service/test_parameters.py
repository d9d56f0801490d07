"""A request's parameters, none of which can name a path or URL."""

import urllib.parse
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edge.core.options import declare_option
from edge.views.overlay import Overlay
from edge.views.view import VIEWS
from tests.support.http_service import SQUARE_PNG, encode_png, skip_without_serve_extra
from tests.support.images import load_photo

RED_PNG = encode_png(np.full((8, 8, 3), (0, 0, 255), np.uint8))


@dataclass
class Outlined(Overlay):
    line_width: int = declare_option(1, "in pixels", type=int)


@pytest.fixture(scope="module")
def parameter_names(client):
    parameters = client.get("/openapi.json").parse_json()["paths"]["/v1/render"]["post"]["parameters"]
    return [parameter["name"] for parameter in parameters]


def test_option_of_a_new_view_is_a_parameter(monkeypatch):
    skip_without_serve_extra()
    from edge.server.service.parameters import ParameterParser

    monkeypatch.setitem(VIEWS, "outlined", f"{__name__}:Outlined")
    assert ParameterParser(has_view=True).parse_parameters([("line_width", "3")], {}).line_width == 3


def test_keyword_and_flag_name_the_same_parameter(client):
    png = encode_png(load_photo())
    names = ["strength", "blur-strength", "blur_strength"]
    bodies = {client.post(f"/v1/render?{name}=0.3", png).body for name in names}
    assert len(bodies) == 1
    assert bodies != {client.post("/v1/render?view=blur", png).body}


@pytest.mark.parametrize(
    ("target", "cause"),
    [
        ("render?view=sepia", "cutout"),
        ("render?veiw=mask", "'veiw' is unknown"),
        ("render?format=exr", "png"),
        ("render?format=--", "format"),
        ("render?opacity=high", "opacity"),
        ("render?opacity=2", "from 0 to 1"),
        ("render?view=mask&strength=2", "does not accept strength"),
        ("render?view=mask&view=cutout", "more than once"),
        ("render?roi=900,900,5,5", "outside"),
        ("render?crop=wide", "crop"),
        ("regions?view=mask", "'view' is unknown"),
        ("regions?threshold=nan", "threshold"),
    ],
)
def test_invalid_parameter_gives_400_with_the_cause(client, target, cause):
    client.post(f"/v1/{target}").assert_error(400, cause)


def test_no_parameter_accepts_a_path(client, parameter_names):
    Path("red.png").write_bytes(RED_PNG)
    for name in [*parameter_names, "empty_scene", "model", "output", "file"]:
        assert client.post(f"/v1/render?{name}=red.png").status == 400, name
        assert client.post_form("/v1/render", ("file", SQUARE_PNG), (name, "red.png")).status == 400, name


def test_body_is_not_read_as_a_path(client):
    Path("red.png").write_bytes(RED_PNG)
    client.post("/v1/render", b"red.png").assert_error(400, "not a supported image")


def test_background_url_is_refused(client):
    url = f"http://127.0.0.1:{client.port}/static-offline-docs/favicon.png"
    client.post(f"/v1/render?background={url}").assert_error(400, "cannot name a path or URL")


def test_background_color_is_not_read_from_a_file_of_that_name(client):
    for name in ("white", "(255, 255, 255)"):
        Path(name).write_bytes(RED_PNG)
    assert client.post("/v1/render?background=white").decode_image()[0, 0].tolist() == [255, 255, 255]


def test_background_image_is_a_multipart_file(client):
    image = client.post_form("/v1/render", ("file", SQUARE_PNG), ("background", RED_PNG)).decode_image()
    assert image[0, 0].tolist() == [0, 0, 255]
    assert image[50, 40].tolist() == [240, 240, 240]


def test_empty_scene_is_a_multipart_file(client):
    assert client.post("/v1/regions").parse_json()["regions"]
    assert not client.post_form("/v1/regions", ("file", SQUARE_PNG), ("empty_scene", SQUARE_PNG)).parse_json()[
        "regions"
    ]


NUMBER_TEXTS = st.sampled_from(["0", "1", "-1", "0.5", "1e-320", "1e308", "inf", "nan", "9" * 400, "99999"])
VALUE_TEXTS = st.one_of(
    st.text(max_size=8),
    st.sampled_from(["", "--", "-h", "none", "subject"]),
    NUMBER_TEXTS,
    st.builds(str.join, st.sampled_from(":x,"), st.lists(NUMBER_TEXTS, min_size=2, max_size=4)),
)


@settings(max_examples=15)
@given(value=VALUE_TEXTS)
def test_no_parameter_value_gives_a_server_error(client, parameter_names, value):
    for name in parameter_names:
        query = urllib.parse.urlencode({"crop": "subject", name: value})
        assert client.post(f"/v1/render?{query}").status in (200, 400, 413), query
