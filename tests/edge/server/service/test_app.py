"""The service's responses, which equal those of the run command."""

import io
import json
import re
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image

from edge.core.errors import BackendError, OutOfMemoryError
from tests.support.http_service import SQUARE_PNG, encode_png
from tests.support.images import load_photo, make_square_frame

PHOTO_JPEG = cv2.imencode(".jpg", load_photo(size=(320, 240)))[1].tobytes()


def create_query(options):
    return "&".join(re.sub(" ", "=", option.strip()) for option in options.split("--")[1:])


@pytest.mark.parametrize(
    ("options", "suffix"),
    [
        ("", "png"),
        ("--view mask", "png"),
        ("--view cutout", "webp"),
        ("--view cutout", "jpg"),
        ("--blur-strength 3", "png"),
        ("--view boxes --tint red --threshold 0.3 --roi 10,10,200,200", "png"),
        ("--crop 1:1", "png"),
        ("--crop subject --margin 0.2 --view replace --background white --output-size 100x100", "png"),
    ],
)
def test_render_equals_the_run_command(client, invoke_run, options, suffix):
    Path("photo.jpg").write_bytes(PHOTO_JPEG)
    status, output = invoke_run("photo.jpg", "-o", f"expected.{suffix}", *options.split())
    assert status == 0, output
    response = client.post(f"/v1/render?format={suffix}&{create_query(options)}", PHOTO_JPEG)
    assert np.array_equal(response.decode_image(), cv2.imread(f"expected.{suffix}", cv2.IMREAD_UNCHANGED))
    assert response.headers["Content-Type"] == Image.open(io.BytesIO(response.body)).get_format_mimetype()


@pytest.mark.parametrize("options", ["", "--crop 1:1 --min-area 50"])
def test_regions_equal_the_json_line_of_the_run_command(client, invoke_run, options):
    Path("photo.jpg").write_bytes(PHOTO_JPEG)
    invoke_run("photo.jpg", "--json", "expected.jsonl", *options.split())
    expected = json.loads(Path("expected.jsonl").read_text())
    del expected["file"]
    actual = client.post(f"/v1/regions?{create_query(options)}", PHOTO_JPEG).parse_json()
    assert actual["target"] == 1
    assert actual == expected | {"time": actual["time"], "latency": actual["latency"]}


def test_exif_orientation_is_applied(client):
    exif = Image.Exif()
    exif[0x0112] = 6
    jpeg = io.BytesIO()
    Image.fromarray(make_square_frame()).save(jpeg, "JPEG", exif=exif)
    assert client.post("/v1/render?view=mask", jpeg.getvalue()).decode_image().shape == (160, 120)


@pytest.mark.parametrize(
    ("body", "cause"),
    [(b"", "no image"), (b"not an image", "not a supported image"), (PHOTO_JPEG[:3000], "truncated")],
    ids=["empty", "text", "truncated"],
)
def test_invalid_image_gives_400_with_the_cause(client, body, cause):
    client.post("/v1/render", body).assert_error(400, cause)


def test_image_over_the_pixel_limit_gives_413_from_its_header(client):
    png_header = encode_png(np.zeros((1500, 1500), np.uint8))[:100]
    client.post("/v1/regions", png_header).assert_error(413, "2 megapixels")
    client.post_form("/v1/render", ("file", SQUARE_PNG), ("background", png_header)).assert_error(413, "background")


def test_output_over_the_pixel_limit_gives_413(client):
    client.post("/v1/render?output_size=2000x2000").assert_error(413, "output_size")


def patch_inference_error(monkeypatch, error):
    def raise_error(*arguments):
        raise error

    monkeypatch.setattr("edge.server.service.batcher.run_inference", raise_error)


def test_health_is_503_from_a_network_failure_until_the_next_success(client, monkeypatch, caplog):
    with monkeypatch.context() as patch:
        patch_inference_error(patch, BackendError("illegal address in /models/private.engine"))
        response = client.post("/v1/regions")
    response.assert_error(500, "log")
    assert "private.engine" in caplog.text
    assert b"private.engine" not in response.body
    assert client.get("/health").status == 503
    assert client.post("/v1/regions").status == 200
    assert client.get("/health").status == 200


def test_out_of_memory_gives_503_and_stays_healthy(client, monkeypatch):
    patch_inference_error(monkeypatch, OutOfMemoryError("out of memory"))
    client.post("/v1/regions").assert_error(503, "out of memory")
    assert client.get("/health").status == 200


def test_metrics_count_responses_by_status(client):
    series = [
        'http_requests_total{path="/v1/regions",status="200"}',
        'http_requests_total{path="/v1/regions",status="400"}',
        'http_request_duration_seconds_count{path="/v1/regions"}',
        "batch_size_sum",
    ]
    previous_values = np.array([client.read_metric(name) for name in series])
    for body in (SQUARE_PNG, SQUARE_PNG, b"text"):
        client.post("/v1/regions", body)
    assert ([client.read_metric(name) for name in series] - previous_values).tolist() == [2, 1, 2, 2]


def test_unknown_path_creates_no_metric_label(client):
    assert client.post("/v1/unknown-path").status == 404
    assert b"unknown-path" not in client.get("/metrics").body


def test_openapi_page_loads_only_local_files(client):
    page = client.get("/docs").body.decode()
    urls = re.findall(r'(?:src|href)="([^"]*)"', page)
    assert any(url.endswith(".js") for url in urls)
    assert all(url.startswith("/") and client.get(url).status == 200 for url in urls)


def test_openapi_document_lists_the_declared_options(client):
    operation = client.get("/openapi.json").parse_json()["paths"]["/v1/render"]["post"]
    schemas = {parameter["name"]: parameter["schema"] for parameter in operation["parameters"]}
    assert schemas.keys() >= {"view", "format", "background", "strength", "threshold", "crop", "output_size", "margin"}
    assert "empty_scene" not in schemas
    assert "cutout" in schemas["view"]["enum"]
