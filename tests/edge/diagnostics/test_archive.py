import json
import zipfile
from pathlib import Path

import pytest

from edge import cli
from edge.core.types import Size
from edge.diagnostics import archive, benchmark


def read_member(name):
    with zipfile.ZipFile("report.zip") as report:
        return report.read(name).decode()


@pytest.fixture
def small_benchmark(monkeypatch):
    monkeypatch.setattr(benchmark, "FRAME_SIZE", Size(160, 120))
    monkeypatch.setattr(benchmark, "FRAME_COUNT", 12)
    monkeypatch.setattr(archive, "run_in_subprocess", lambda function: function())


@pytest.mark.slow
def test_archive_contains_the_diagnostics(small_benchmark, capsys):
    cli.main(["doctor", "--report", "report.zip"])
    assert read_member("doctor.txt").splitlines()[0] in capsys.readouterr().out
    stages = json.loads(read_member("benchmark.json"))["stages"]
    assert list(stages) == ["decode", "resize", "network", "postprocess", "draw", "encode"]
    assert all(cost["wall_ms"] > 0 for cost in stages.values())
    assert "numpy==" in read_member("packages.txt")


def test_failed_benchmark_is_recorded_without_private_data(monkeypatch):
    def fail(function):
        raise OSError(f"cannot open {Path.home()}/cache")

    monkeypatch.setattr(archive, "run_in_subprocess", fail)
    monkeypatch.setenv("EDGE_SALIENCY_TOKEN", "secret")
    archive.write_archive(Path("report.zip"), "findings")
    assert json.loads(read_member("benchmark.json")) == {"error": "OSError: cannot open ~/cache"}
    assert "secret" not in read_member("environment.txt")


def test_existing_file_is_not_replaced(capsys):
    Path("report.zip").write_text("mine")
    assert cli.main(["doctor", "--report", "report.zip"]) == 1
    assert "report.zip exists" in capsys.readouterr().err
    assert Path("report.zip").read_text() == "mine"
