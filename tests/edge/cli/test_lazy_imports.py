"""Runs that must not import PyTorch or other slow libraries."""

from pathlib import Path

import cv2
import numpy as np
import pytest
import safetensors.numpy

from edge.model.files import read_checkpoint_spec
from edge.model.lookup import find_model
from edge.model.spec import METADATA_KEY
from tests.support.images import compute_mean_abs_error, load_photo, read_mask
from tests.support.media import read_all_frames
from tests.support.system import run_python


@pytest.mark.slow
def test_another_input_size_runs_without_torch(ras_model):
    cv2.imwrite("photo.png", load_photo(size=(400, 300)))
    argv = ["photo.png", "-o", "mask.png", "--view", "mask", "--model", "ras", "--backend", "cpu"]
    Path("torch.py").write_text("raise ModuleNotFoundError(name='torch')")
    process = run_python("-m", "edge.run_camera", *argv, "--input-size", "384x256")
    assert process.returncode == 0, process.stderr
    assert 0.1 < compute_mean_abs_error(read_mask("mask.png"), ras_model(load_photo(size=(400, 300)))) < 20


@pytest.mark.slow
def test_fine_tuned_checkpoint_runs_under_its_own_name_without_torch():
    weights = safetensors.numpy.load_file(path := find_model("ras-fast").weights)
    weights["stages.2.residual.bias"] += 100
    safetensors.numpy.save_file(weights, "belt.safetensors", {METADATA_KEY: read_checkpoint_spec(path).to_json()})
    cv2.imwrite("black.png", np.zeros((40, 40, 3), np.uint8))
    Path("torch.py").write_text("raise ModuleNotFoundError(name='torch')")
    process = run_python("-m", "edge.run_camera", "black.png", "--view", "mask", "--model", "belt.safetensors")
    assert process.returncode == 0, process.stderr
    assert "belt in" in process.stderr
    assert "ras" not in process.stderr
    assert read_mask("black-mask.png").min() == 255


@pytest.mark.slow
def test_cached_model_runs_without_importing_the_conversion_libraries(ras_model):
    argv = "run demo -o out.mp4 --headless --frames 5 --backend cpu --model ras --precision fp32"
    program = (
        f"import sys; from edge.cli import main; assert not main({argv.split()}); "
        "assert not {'torch', 'onnx', 'openvino_telemetry'} & set(sys.modules)"
    )
    process = run_python("-c", program)
    assert process.returncode == 0, process.stderr
    assert len(read_all_frames("out.mp4")) == 5
