"""Files that release 0.1.0 wrote still open, and give the same masks."""

import hashlib
import io
import json
import os
import subprocess
import tarfile
from pathlib import Path

import cv2
import pytest
from packaging.version import Version

from edge import Saliency
from edge.backends.onnxruntime import get_onnxruntime_version
from edge.cli import main
from edge.compiler.record import Artifact
from edge.core.overwrite import ALWAYS_REPLACE
from tests.support.graphs import RELEASE_0_1_0_DIRECTORY
from tests.support.images import compute_mean_abs_error, load_photo
from tests.support.system import REPOSITORY_ROOT, run_python

RELEASE_COMMIT = "8878fcb"
# Runs in a checkout of RELEASE_COMMIT, so it uses that release's names.
EXPORT_SCRIPT = """
from pathlib import Path
import cv2, edge, onnx
from convert import export_onnx
from convert.checkpoints import load_network
from convert.checkpoints.native import save_checkpoint
from edge.graph.typed import typed_graph
from edge.models import find_model

assert Path(edge.__file__).is_relative_to(Path.cwd())
save_checkpoint(load_network("ras"), Path("old.safetensors"))
assert not export_onnx.main(["--weights", "old.safetensors", "-o", "old.onnx"])
Path("old-int8.onnx").write_bytes(typed_graph(find_model("old.onnx", "edge/models/ras.json"), "int8", "tensorrt").onnx)
for name in ("old", "old-int8"):
    cv2.imwrite(f"{name}.png", edge.Saliency(f"{name}.onnx", "onnxruntime")(cv2.imread("photo.png")))
"""


@pytest.mark.parametrize(
    ("mask_name", "model_name", "options", "tolerance"),
    [
        ("export", "tiny.onnx", {}, 0.05),
        # On a CPU without VNNI, weights are quantized to 7 bits instead of 8.
        ("ranges", "tiny.onnx", {"precision": "int8", "ranges": RELEASE_0_1_0_DIRECTORY / "ranges.json"}, 0.3),
        ("int8", "tiny-int8.onnx", {}, 0.05),
    ],
    ids=["export", "ranges", "int8"],
)
def test_model_gives_the_stored_mask(mask_name, model_name, options, tolerance):
    expected_mask = cv2.imread(str(RELEASE_0_1_0_DIRECTORY / f"mask-{mask_name}.png"), cv2.IMREAD_GRAYSCALE)
    with Saliency(RELEASE_0_1_0_DIRECTORY / model_name, "onnxruntime", **options) as saliency:
        assert saliency.spec.input_size == (80, 80)
        assert compute_mean_abs_error(saliency(load_photo()), expected_mask) < tolerance


def test_build_record_round_trip_preserves_its_values():
    stored_record = json.loads((RELEASE_0_1_0_DIRECTORY / "tiny-int8.json").read_text())
    Path("stored.engine").write_bytes(b"plan")
    Path("stored.json").write_text(json.dumps(stored_record | {"sha256": hashlib.sha256(b"plan").hexdigest()}))
    Artifact.load(Path("stored.engine")).save(Path("rewritten.engine"), ALWAYS_REPLACE)
    rewritten_record = json.loads(Path("rewritten.json").read_text())
    keys = stored_record.keys() - {"version", "model", "sha256"}
    assert {key: rewritten_record[key] for key in keys} == {key: stored_record[key] for key in keys}
    assert Artifact.load(Path("rewritten.engine")).record.spec.input_size == (80, 80)


@pytest.mark.slow
@pytest.mark.torch
def test_ras_files_written_by_the_release_give_its_masks():
    if Version(get_onnxruntime_version()) < Version("1.30"):
        pytest.skip("release 0.1.0 cannot write an INT8 file with this ONNX Runtime")
    archive = subprocess.run(["git", "-C", REPOSITORY_ROOT, "archive", RELEASE_COMMIT], capture_output=True)
    if archive.returncode:
        pytest.skip(f"this checkout lacks commit {RELEASE_COMMIT}")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as release:
        release.extractall(filter="data")
    cv2.imwrite("photo.png", load_photo())
    process = run_python("-c", EXPORT_SCRIPT, env=os.environ | {"EDGE_SALIENCY_CACHE": "cache"})
    assert process.returncode == 0, process.stderr
    assert main(["export", "--weights", "old.safetensors", "-o", "new.onnx"]) == 0
    for model_path, mask_path in (("old.onnx", "old.png"), ("new.onnx", "old.png"), ("old-int8.onnx", "old-int8.png")):
        expected_mask = cv2.imread(mask_path, cv2.IMREAD_GRAYSCALE)
        with Saliency(model_path, "onnxruntime") as saliency:
            assert compute_mean_abs_error(saliency(load_photo()), expected_mask) < 0.01, model_path
