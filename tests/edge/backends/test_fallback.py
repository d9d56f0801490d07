"""The fallback of backend="auto" from one backend to the next."""

import pytest

from edge import Saliency
from edge.backends import onnxruntime_cuda
from tests.support.fake_tensorrt import simulate_missing_tensorrt
from tests.support.gpu_fixtures import cuda_bindings_gpus, one_fake_gpu
from tests.support.images import make_square_frame

pytestmark = pytest.mark.usefixtures("cuda_provider")


@cuda_bindings_gpus
def test_auto_falls_back_from_tensorrt_to_cuda(tiny_model_path, monkeypatch, caplog):
    simulate_missing_tensorrt(monkeypatch)
    with Saliency(tiny_model_path) as saliency:
        assert saliency.backend.name == "cuda"
    assert 'Skipped the tensorrt backend. TensorRT is not installed. Run: pip install ".[tensorrt]"' in caplog.text


@one_fake_gpu
def test_auto_falls_back_to_the_cpu_with_each_remedy(cuda_provider, tiny_model_path, monkeypatch, caplog):
    simulate_missing_tensorrt(monkeypatch)
    cuda_provider.simulate_overwritten_files()
    with Saliency(tiny_model_path) as saliency:
        assert not saliency.backend.is_gpu
        assert saliency(make_square_frame()).max() > 200
    assert "Skipped the tensorrt backend" in caplog.text
    assert onnxruntime_cuda.REPAIR_COMMAND in caplog.text


@one_fake_gpu
def test_auto_skips_a_tensorrt_that_fails_to_build(trt, tiny_model_path, caplog):
    trt.should_reject = lambda build: True
    with Saliency(tiny_model_path) as saliency:
        assert saliency.backend.name == "cuda"
    assert "Could not find any implementation" in caplog.text
