"""The serve command, as a process on loopback."""

import re
import shlex
import shutil
import signal
import socket
import subprocess
import sys
from pathlib import Path

import cv2
import pytest

from edge import cli
from tests.support.http_service import (
    SQUARE_PNG,
    read_response,
    serve_in_process,
    serve_in_thread,
    skip_without_serve_extra,
)
from tests.support.images import load_photo
from tests.support.system import REPOSITORY_ROOT, wait_until

skip_without_serve_extra()


@pytest.fixture
def model_arguments(tiny_model_path, monkeypatch):
    monkeypatch.delenv("EDGE_SALIENCY_TOKEN", raising=False)
    return ["--model", str(tiny_model_path), "--backend", "onnxruntime"]


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@pytest.mark.slow
def test_sigterm_finishes_a_pending_request(model_arguments):
    with serve_in_process(*model_arguments) as (process, client):
        connection = client.send_headers("/v1/regions", len(SQUARE_PNG))
        wait_until(lambda: client.read_metric("http_pending_requests") == 1)
        process.send_signal(signal.SIGTERM)
        wait_until(lambda: not is_listening(client.port))
        connection.send(SQUARE_PNG)
        assert read_response(connection).parse_json()["target"] == 1
        assert process.wait(30) == 0
        assert process.stderr.read() == ""


@pytest.mark.slow
def test_environment_and_options_configure_the_service(model_arguments, monkeypatch):
    monkeypatch.setenv("EDGE_SALIENCY_TOKEN", "test-token")
    headers = {"Authorization": "Bearer test-token"}
    with serve_in_process(*model_arguments, "--min-area", 5000) as (_, client):
        assert client.post("/v1/regions").status == 401
        assert client.post("/v1/regions", headers=headers).parse_json()["target"] is None
        assert client.post("/v1/regions?min_area=10", headers=headers).parse_json()["target"] == 1
    assert not list(Path().iterdir())


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "0"])
def test_host_other_than_loopback_needs_a_token(model_arguments, monkeypatch, capsys, host):
    monkeypatch.setattr(socket, "create_server", lambda *_, **__: pytest.fail("a socket was bound"))
    assert cli.main(["serve", "--host", host, *model_arguments]) == 1
    assert "export EDGE_SALIENCY_TOKEN" in capsys.readouterr().err


def test_port_in_use_is_reported(model_arguments, capsys):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
        assert cli.main(["serve", "--port", str(port), *model_arguments]) == 1
    assert f"Cannot listen on --host 127.0.0.1 --port {port}" in capsys.readouterr().err


def test_missing_extra_gives_the_installation_command(monkeypatch, capsys):
    monkeypatch.delitem(sys.modules, "edge.server.service.server", raising=False)
    monkeypatch.setitem(sys.modules, "uvicorn", None)
    assert cli.main(["serve"]) == 1
    assert 'pip install ".[serve]"' in capsys.readouterr().err


@pytest.mark.skipif(not shutil.which("curl"), reason="curl is not installed")
def test_manual_curl_commands_succeed(brightness_model):
    for name in ("photo.jpg", "beach.jpg"):
        cv2.imwrite(name, load_photo())
    commands = re.findall(r"^\$ (curl .*)", (REPOSITORY_ROOT / "docs/service.md").read_text(), re.M)
    assert commands
    with serve_in_thread(brightness_model) as client:
        for command in commands:
            argv = shlex.split(command.replace("127.0.0.1:8000", f"127.0.0.1:{client.port}"))
            subprocess.run([*argv, "--silent", "--noproxy", "*"], check=True)
            assert Path(argv[-1]).stat().st_size > 0
