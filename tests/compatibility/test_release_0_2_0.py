"""Files that release 0.2.0 wrote still open, and its directory jobs resume."""

import hashlib
import json
import shutil
from pathlib import Path

import cv2
import pytest

from edge import Saliency, cli
from edge.compiler.record import Artifact
from edge.core.overwrite import ALWAYS_REPLACE
from tests.support.images import compute_mean_abs_error, load_photo

FIXTURE_DIRECTORY = Path(__file__).with_name("release_0_2_0")
JOB_OPTIONS = {
    "overlay": "",
    "mask": "--view mask",
    "boxes": "--view boxes --tint red --opacity 0.3",
    "cutout": "--view cutout --edges guided",
    "blur": "--view blur --blur-strength 2 --no-smooth --no-reuse",
    "replace": "--view replace --background background.png",
    "detection": "--view replace --empty-scene empty.png --roi 2,2,60,44 --threshold 0.4 --min-area 20",
    "int8": "--ranges ../ranges.json",
}


@pytest.mark.parametrize(
    ("mask_name", "model_name", "options"),
    [
        ("export", "model.onnx", {}),
        ("ranges", "model.onnx", {"ranges": FIXTURE_DIRECTORY / "ranges.json"}),
        ("int8", "model-int8.onnx", {}),
    ],
)
def test_model_gives_the_stored_mask(mask_name, model_name, options):
    expected = cv2.imread(str(FIXTURE_DIRECTORY / f"mask-{mask_name}.png"), cv2.IMREAD_GRAYSCALE)
    tolerance = 0.3 if options else 0.05  # without VNNI, weights are quantized to 7 bits
    with Saliency(FIXTURE_DIRECTORY / model_name, "onnxruntime", **options) as saliency:
        assert compute_mean_abs_error(saliency(load_photo()), expected) < tolerance


def test_build_record_round_trips_without_loss():
    stored_record = json.loads((FIXTURE_DIRECTORY / "model-int8.json").read_text())
    stored_record["sha256"] = hashlib.sha256(b"plan").hexdigest()
    Path("stored.engine").write_bytes(b"plan")
    Path("stored.json").write_text(json.dumps(stored_record))

    Artifact.load(Path("stored.engine")).save(Path("rewritten.engine"), ALWAYS_REPLACE)

    rewritten_record = json.loads(Path("rewritten.json").read_text())
    assert parse_nested_documents(rewritten_record) == parse_nested_documents(stored_record)


def parse_nested_documents(record):
    return record | {key: json.loads(record[key]) for key in ("model", "expected")}


def run_directory_job(job_name, *extra_argv):
    argv = ["run", "input", "-o", f"{job_name}/", "--model", "../model.onnx", "--backend", "onnxruntime"]
    assert cli.main([*argv, *JOB_OPTIONS[job_name].split(), *extra_argv]) == 0


def read_files(directory):
    """The inode is included, because a file that is written again can have the same content."""
    return {path.name: (path.stat().st_ino, path.read_bytes()) for path in Path(directory).iterdir()}


@pytest.fixture
def stored_job(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(FIXTURE_DIRECTORY, tmp_path / "release") / "job")


@pytest.mark.parametrize("job_name", JOB_OPTIONS)
def test_directory_job_writes_only_its_unfinished_files(stored_job, job_name):
    finished_files = read_files(job_name)
    shutil.copy("empty.png", "input/unfinished.png")

    run_directory_job(job_name)

    files = read_files(job_name)
    assert files.pop("unfinished.png")
    assert files == finished_files


def test_directory_job_that_named_the_default_edges_resumes(stored_job):
    finished_files = read_files("replace")

    run_directory_job("replace", "--edges", "bilinear")

    assert read_files("replace") == finished_files


def test_directory_job_with_another_option_replaces_its_files(stored_job):
    finished_files = read_files("overlay")

    run_directory_job("overlay", "--opacity", "0.9")

    files = read_files("overlay")
    assert [name for name in finished_files if files[name] == finished_files[name]] == []
