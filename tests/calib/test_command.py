import json
import shutil
from pathlib import Path

import pytest

from edge import Saliency
from edge.cli import main
from tests.support.images import compute_mean_abs_error, load_photo
from tests.support.system import run_python

PROGRAM = "import sys, edge.cli; assert edge.cli.main(sys.argv[1:]) == 0; print('torch' in sys.modules)"


@pytest.fixture(scope="module")
def ranges_path(tmp_path_factory):
    return tmp_path_factory.mktemp("calibrate") / "ranges.json"


@pytest.fixture(scope="module", autouse=True)
def calibration_process(tiny_model_path, image_directory, ranges_path):
    process = run_python("-c", PROGRAM, "calibrate", image_directory, "--model", tiny_model_path, "-o", ranges_path)
    assert process.returncode == 0, process.stderr
    return process


def test_command_does_not_import_torch(calibration_process):
    assert calibration_process.stdout.splitlines()[-1] == "False"


def test_ranges_file_has_format_version_2(ranges_path):
    assert json.loads(ranges_path.read_text())["version"] == 2


def test_ranges_file_gives_accurate_int8_masks(tiny_model_path, brightness_model, ranges_path):
    with Saliency(tiny_model_path, "cpu", "int8", ranges=ranges_path) as saliency:
        assert 0 < compute_mean_abs_error(saliency(load_photo()), brightness_model(load_photo())) < 2.55


def test_ranges_file_depends_only_on_distinct_image_contents(tiny_model_path, image_directory, ranges_path):
    Path("renamed").mkdir()
    for index, path in enumerate(sorted(image_directory.iterdir())):
        shutil.copy(path, f"renamed/{99 - index}.jpg")
        shutil.copy(path, f"renamed/copy of {index}.jpg")
    assert main(["calibrate", "renamed", "--model", str(tiny_model_path), "-o", "renamed.json"]) == 0
    assert Path("renamed.json").read_bytes() == ranges_path.read_bytes()
