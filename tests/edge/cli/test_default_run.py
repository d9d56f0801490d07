"""`edge-saliency run` with no arguments: camera 0, the default model and the preview."""

import json
import re
import signal
import subprocess
import sys
from typing import NamedTuple

import cv2
import numpy as np
import pytest

from edge import Saliency
from tests.support.http_client import fetch
from tests.support.images import compute_mean_abs_error, load_photo
from tests.support.system import REPOSITORY_ROOT, wait_until

RUN_WITH_MOCK_CAMERA = f"""
import sys, cv2
sys.path.append({str(REPOSITORY_ROOT)!r})
from edge.cli import main
from tests.support.media import FakeVideoCapture
cv2.VideoCapture = FakeVideoCapture
raise SystemExit(main(["run"]))
"""


class DefaultRun(NamedTuple):
    page: bytes
    status: dict
    preview_image: np.ndarray
    exit_status: int
    stderr: str


@pytest.fixture(scope="module")
def default_run(tmp_path_factory):
    command = [sys.executable, "-c", RUN_WITH_MOCK_CAMERA]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, cwd=tmp_path_factory.mktemp("run")) as process:
        try:
            announcement = next(line for line in process.stderr if line.startswith("Preview at"))
            url, query = re.fullmatch(r"Preview at (http://127\.0\.0\.1:\d+/)\?(token=\w+)\n", announcement).groups()
            page = fetch(f"{url}?{query}").body
            wait_until(lambda: json.loads(fetch(f"{url}status?{query}").body)["sources"][0]["frames"] > 3)
            status = json.loads(fetch(f"{url}status?{query}").body)
            jpeg = np.frombuffer(fetch(f"{url}frame?source=0&view=overlay&{query}").body, np.uint8)
        finally:
            process.send_signal(signal.SIGTERM)
        stderr = process.stderr.read()
    return DefaultRun(page, status, cv2.imdecode(jpeg, cv2.IMREAD_COLOR), process.returncode, stderr)


@pytest.mark.slow
def test_sigterm_ends_the_run_successfully(default_run):
    assert default_run.exit_status == 0
    assert re.search(r"camera 0: \d+ frames", default_run.stderr)


@pytest.mark.slow
def test_live_run_logs_times_and_levels(default_run):
    assert re.search(r"^\d{4}-\d\d-\d\dT[\d:.]{12}[+-]\d\d:\d\d INFO camera 0: \d+ frames", default_run.stderr, re.M)


@pytest.mark.slow
def test_preview_serves_its_page(default_run):
    assert b'<main id="grid">' in default_run.page


@pytest.mark.slow
def test_status_names_the_defaults(default_run):
    status = default_run.status
    assert status["title"].startswith("ras-fast in")
    assert (status["state"], status["view"], status["sources"][0]["name"]) == ("running", "overlay", "camera 0")


@pytest.mark.slow
def test_preview_shows_the_overlay(default_run):
    frame = load_photo(size=(640, 480))
    with Saliency() as saliency:
        assert compute_mean_abs_error(default_run.preview_image, saliency.render(frame)) < 4
    assert compute_mean_abs_error(default_run.preview_image, frame) > 10


@pytest.mark.parametrize(("argv", "has_preview"), [([], True), (["--headless"], False)])
def test_video_has_a_preview_unless_headless(invoke_run, argv, has_preview):
    assert ("Preview at" in invoke_run("demo", "--frames", 2, *argv)[1]) == has_preview
