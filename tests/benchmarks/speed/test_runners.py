from pathlib import Path

import numpy as np
import pytest

from benchmarks.speed.runners import BaselineExportRunner
from edge.core.types import Size
from edge.model.lookup import find_model
from tests.support.gpu_fixtures import one_fake_gpu
from tests.support.images import compute_mean_abs_error, load_photo
from tests.support.models import make_channel_mean_graph


@pytest.mark.slow
@pytest.mark.torch
@pytest.mark.filterwarnings("ignore")
def test_baseline_outputs_match_saliency(ras_model):
    from benchmarks.speed import torch_runners

    weights = find_model("ras").weights
    frame = load_photo(size=(640, 480))
    torch_runners.export_baseline(weights, None, Path("baseline.onnx"), is_gpu=False)
    for runner in (
        torch_runners.OptimizedTorchRunner(weights, None, is_gpu=False, use_compile=False),
        torch_runners.GpuPipelineRunner(weights, None, use_compile=False, is_gpu=False),
        BaselineExportRunner(Path("baseline.onnx"), "onnxruntime"),
    ):
        tolerance = 2.55 if "BF16" in runner.detail else 1  # PyTorch's BF16 also rounds its BatchNorms and sums
        assert compute_mean_abs_error(runner.compute_mask(frame), ras_model(frame)) < tolerance
        assert compute_mean_abs_error(runner.render_overlay(frame), ras_model.render(frame)) < tolerance


@pytest.mark.torch
def test_optimized_torch_runner_skips_a_failing_variant(monkeypatch):
    import torch

    from benchmarks.speed.torch_runners import OptimizedTorchRunner

    def raise_compile_error(model, options):
        raise RuntimeError("no C++ compiler")

    monkeypatch.setattr(torch, "compile", raise_compile_error)
    runner = OptimizedTorchRunner(find_model("ras-fast").weights, Size(64, 64), is_gpu=False, use_compile=True)
    assert runner.detail.endswith("compiled failed with RuntimeError")
    assert runner.compute_mask(load_photo()).shape == (120, 160)


@one_fake_gpu
def test_baseline_export_runs_on_tensorrt(trt):
    Path("baseline.engine").write_bytes(trt.create_plan(make_channel_mean_graph().SerializeToString()))
    runner = BaselineExportRunner(Path("baseline.engine"), "tensorrt")
    assert np.all(runner.compute_mask(np.full((9, 9, 3), 51, np.uint8)) == 51)
