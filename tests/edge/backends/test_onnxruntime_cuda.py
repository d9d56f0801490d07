"""The cuda backend, on the fake provider and, marked gpu, on a real GPU."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from edge import AccuracyError, BackendError, Saliency
from edge.compiler import builder
from edge.model.registry import BUNDLED_MODELS
from tests.support.gpu_fixtures import (
    cuda_bindings_gpus,
    disable_subprocesses,
    fake_and_real_gpus,
    one_fake_gpu,
    real_gpus,
)
from tests.support.graphs import RELEASE_0_1_0_DIRECTORY
from tests.support.images import compute_mean_abs_error, load_photo, make_moving_square_frames, make_square_frame
from tests.support.system import run_python

pytestmark = pytest.mark.usefixtures("cuda_provider")


@fake_and_real_gpus
def test_masks_match_the_cpu_from_any_thread(tiny_model_path, brightness_model):
    frames = make_moving_square_frames(12)
    with Saliency(tiny_model_path, "cuda") as saliency, ThreadPoolExecutor(4) as pool:
        masks = list(pool.map(saliency, frames))
        assert "FP16 with ONNX Runtime CUDA" in saliency.description
    for mask, frame in zip(masks, frames, strict=True):
        assert compute_mean_abs_error(mask, brightness_model(frame)) < 0.5


@cuda_bindings_gpus
def test_the_network_runs_as_a_cuda_graph(tiny_model_path):
    with Saliency(tiny_model_path, "cuda") as saliency:
        assert saliency.session.capture_failure is None


@one_fake_gpu
def test_a_model_with_cpu_operators_runs_without_a_graph(gpu, cuda_provider, tiny_model_path, brightness_model, caplog):
    cuda_provider.has_cpu_nodes = True
    with Saliency(tiny_model_path, "cuda") as saliency:
        assert compute_mean_abs_error(saliency(make_square_frame()), brightness_model(make_square_frame())) < 0.5
    assert "no CUDA graph" in caplog.text
    assert not gpu.has_leaks


@one_fake_gpu
def test_wrong_masks_fail_the_build(cuda_provider, tiny_model_path, monkeypatch, tmp_path):
    monkeypatch.setenv("EDGE_SALIENCY_CACHE", str(tmp_path))
    disable_subprocesses(builder, monkeypatch)
    cuda_provider.transform_masks = lambda masks: 1 - masks
    with pytest.raises(AccuracyError, match="on ONNX Runtime CUDA is not accurate"):
        Saliency(tiny_model_path, "cuda")


@one_fake_gpu
def test_a_provider_that_does_not_load_is_not_replaced_by_the_cpu(gpu, cuda_provider, tiny_model_path):
    cuda_provider.can_load_libraries = False
    with pytest.raises(BackendError, match=r"does not load.*cuDNN 9"):
        Saliency(tiny_model_path, "cuda")
    assert not gpu.has_leaks


@one_fake_gpu
def test_an_int8_file_is_rejected():
    with pytest.raises(BackendError, match="is INT8, which ONNX Runtime CUDA does not run"):
        Saliency(RELEASE_0_1_0_DIRECTORY / "tiny-int8.onnx", "cuda")


@real_gpus
@pytest.mark.parametrize("precision", ["fp32", "fp16"])
@pytest.mark.parametrize("model", BUNDLED_MODELS)
def test_bundled_models_match_the_cpu(model, precision):
    with Saliency(model, "cuda", precision) as actual, Saliency(model, "onnxruntime", "fp32") as expected:
        assert actual.session.capture_failure is None
        assert compute_mean_abs_error(actual(load_photo()), expected(load_photo())) < 0.6


@real_gpus
@pytest.mark.torch
@pytest.mark.parametrize("is_torch_first", [True, False])
def test_it_runs_beside_pytorch_in_either_import_order(tiny_model_path, is_torch_first):
    steps = [
        "import torch; torch.ones(1).cuda()",
        f"from edge import Saliency; s = Saliency({str(tiny_model_path)!r}, 'cuda')",
    ]
    check = (
        "frame = torch.full((48, 64, 3), 240, dtype=torch.uint8).cuda(); "
        "assert torch.from_dlpack(s(frame)).float().mean() > 200"
    )
    process = run_python("-c", "; ".join([*steps[:: 1 if is_torch_first else -1], check]))
    assert (process.returncode, process.stdout) == (0, ""), process.stderr
    assert "slower" not in process.stderr
