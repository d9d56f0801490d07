"""Applies the recipes of docs/development.md to a copy of the source: one new file and one registry line each."""

import os
import re
import shutil
from pathlib import Path

import pytest

from edge import Saliency, View
from edge.views import VIEWS
from tests.support import manual
from tests.support.gpu_fixtures import one_fake_gpu
from tests.support.images import make_square_frame
from tests.support.media import read_all_frames
from tests.support.system import REPOSITORY_ROOT, run_python

pytestmark = pytest.mark.slow
PAGE = "docs/development.md"
REGISTRY_LINE_PATTERN = re.compile(r"Add\s+`(.+?)`\s+to\s+`(\w+)`\s+in\s+`(.+?)`")
RECIPE_SOURCES = {block.text.split()[1]: block.text for block in manual.read_code_blocks(PAGE)}  # by path


@pytest.fixture(scope="module")
def run_extended_command(tmp_path_factory):
    root = tmp_path_factory.mktemp("extended")
    for package in ("edge", "calib", "convert"):
        shutil.copytree(REPOSITORY_ROOT / package, root / package)
    registry_lines = REGISTRY_LINE_PATTERN.findall((REPOSITORY_ROOT / PAGE).read_text())
    for (path, source), (line, registry_name, registry_path) in zip(
        RECIPE_SOURCES.items(), registry_lines, strict=True
    ):
        (root / path).write_text(source)
        module_path = Path(path)
        needs_import = line.startswith(module_path.stem)
        import_line = f"from {'.'.join(module_path.parent.parts)} import {module_path.stem}\n" if needs_import else ""
        registry = root / registry_path
        registry.write_text(
            re.sub(rf"^{registry_name}\b.*$", rf"{import_line}\g<0>\n    {line},", registry.read_text(), flags=re.M)
        )

    def run_command(command_line, *argv):
        program = "from edge.cli import main; raise SystemExit(main())"
        process = run_python("-c", program, *command_line.split(), *argv, env=os.environ | {"PYTHONPATH": str(root)})
        assert process.returncode == 0, process.stderr

    return run_command


def test_view_recipe_adds_a_view_with_its_option(run_extended_command, tiny_model_path):
    run_extended_command(
        "run demo --frames 1 --headless --view dimmed --brightness 0 -o out.png --model", tiny_model_path
    )
    assert (read_all_frames("out.png")[0].image == 0).mean() > 0.2


@one_fake_gpu
def test_view_recipe_runs_on_both_processors(cuda_provider, to_gpu, tiny_model_path, monkeypatch):
    namespace = {"__name__": manual.__name__}
    exec(RECIPE_SOURCES["edge/views/dimmed.py"], namespace)
    monkeypatch.setattr(manual, "Dimmed", namespace["Dimmed"], raising=False)
    monkeypatch.setitem(VIEWS, "dimmed", f"{manual.__name__}:Dimmed")
    with Saliency(tiny_model_path, "cuda") as saliency:
        host_image = saliency.render(make_square_frame(), View("dimmed"))
        gpu_image = saliency.render(to_gpu(make_square_frame()), View("dimmed")).download()
    assert [(image[50, 40, 0], image[100, 140, 0]) for image in (host_image, gpu_image)] == [(240, 5)] * 2


def test_backend_recipe_runs_a_model(run_extended_command, tiny_model_path):
    run_extended_command(
        "run demo --frames 2 --headless --backend unoptimized --json out.jsonl --model", tiny_model_path
    )
    assert Path("out.jsonl").read_text().count('"frame": 1') >= 1


@pytest.mark.torch
def test_network_recipe_exports(run_extended_command):
    run_extended_command("export --model linear --untrained --input-size 64x64 -o linear.onnx")
    with Saliency("linear.onnx", "onnxruntime") as saliency:
        assert saliency.spec.name == "linear"


def test_source_recipe_yields_its_frames(run_extended_command, tiny_model_path):
    run_extended_command("run noise://3 --headless -o out.mp4 --model", tiny_model_path)
    assert len(read_all_frames("out.mp4")) == 3


def test_sink_recipe_writes_its_rows(run_extended_command, tiny_model_path):
    run_extended_command("run demo --frames 5 --headless -o out.csv --model", tiny_model_path)
    assert [row.split(",")[0] for row in Path("out.csv").read_text().splitlines()] == ["2", "3", "4"]
