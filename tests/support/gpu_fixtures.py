"""GPU fixtures and marks: a discrete fake, an integrated fake and the real GPU, each through both CUDA packages."""

import importlib.util
from dataclasses import dataclass

import pytest

from edge import BackendError, Saliency
from edge.backends import onnxruntime_cuda
from edge.backends.cuda.memory import GpuMemory
from edge.backends.tensorrt.device import find_local_gpu
from edge.backends.tensorrt.library import Library
from edge.compiler import builder
from edge.core import system_info
from edge.diagnostics import checks
from tests.support import fake_gpu
from tests.support.fake_cuda_provider import FakeCudaProvider
from tests.support.fake_tensorrt import FakeTensorRt

CUDA_MODULES = {"cuda-bindings": "cuda.bindings", "pycuda": "pycuda.driver"}


@dataclass(frozen=True)
class GpuConfig:
    package_name: str
    is_real: bool = False
    is_integrated: bool = False


REAL_GPUS = [
    pytest.param(GpuConfig(package_name, is_real=True), marks=pytest.mark.gpu, id=f"{package_name}-gpu")
    for package_name in CUDA_MODULES
]
FAKE_GPUS = [
    pytest.param(GpuConfig(package_name, is_integrated=is_integrated), id=f"{package_name}-{name}")
    for package_name in CUDA_MODULES
    for name, is_integrated in (("discrete", False), ("integrated", True))
]
fake_and_real_gpus = pytest.mark.parametrize("gpu", FAKE_GPUS + REAL_GPUS, indirect=True)
all_fake_gpus = pytest.mark.parametrize("gpu", FAKE_GPUS, indirect=True)
one_fake_gpu = pytest.mark.parametrize("gpu", FAKE_GPUS[:1], indirect=True)
cuda_bindings_gpus = pytest.mark.parametrize("gpu", FAKE_GPUS[:2] + REAL_GPUS[:1], indirect=True)
real_gpus = pytest.mark.parametrize("gpu", REAL_GPUS, indirect=True)


@pytest.fixture
def gpu(request, monkeypatch):
    """The FakeGpu, or None on a real GPU."""
    config = request.param
    monkeypatch.setenv("EDGE_SALIENCY_CUDA", config.package_name)
    if config.is_real or config.package_name == "cuda-bindings":
        pytest.importorskip(CUDA_MODULES[config.package_name])
    if config.is_real:
        return None
    device = fake_gpu.FakeGpu(config.package_name, config.is_integrated)
    patch_driver = fake_gpu.patch_pycuda if config.package_name == "pycuda" else fake_gpu.patch_bindings
    patch_driver(device, monkeypatch)
    monkeypatch.setattr(system_info, "has_nvidia_gpu", lambda: True)
    if importlib.util.find_spec("warp"):
        fake_gpu.patch_warp(device, monkeypatch)
    close_memory_at_teardown(request, monkeypatch)
    return device


def disable_subprocesses(module, monkeypatch):
    """Make `module` run its subprocess calls in this process, where the fakes are installed."""
    monkeypatch.setattr(module, "run_in_subprocess", lambda function, *arguments: function(*arguments))


def close_memory_at_teardown(request, monkeypatch):
    """pytest keeps a test's objects alive after the fake driver is unpatched, when they could no longer be freed."""
    initialize = GpuMemory.__init__

    def initialize_and_register(memory):
        initialize(memory)
        finalizers.append(memory._finalizer)

    finalizers = []
    monkeypatch.setattr(GpuMemory, "__init__", initialize_and_register)
    request.addfinalizer(lambda: [finalizer() for finalizer in finalizers])


@pytest.fixture
def cuda_provider(gpu, monkeypatch):
    """The fake provider, or None for the real one. An installed provider that is broken fails the test."""
    if gpu:
        disable_subprocesses(checks, monkeypatch)
        return FakeCudaProvider(gpu, monkeypatch)
    if not onnxruntime_cuda.is_gpu_package_installed():
        pytest.skip("onnxruntime-gpu is not installed")
    return None


@pytest.fixture
def gpu_model(cuda_provider, tiny_model_path, caplog):
    """The brightness model on the cuda backend. The test fails if the kernels fell back to the CPU."""
    pytest.importorskip("warp")
    with Saliency(tiny_model_path, "cuda") as saliency:
        assert saliency.frame_ops.load_kernels(), caplog.text
        yield saliency


@pytest.fixture
def to_gpu(gpu):
    """Copies a NumPy array into a caller's GPU array: a fake one, or a PyTorch tensor."""
    if gpu:
        return lambda image: gpu.create_frame(image, "dlpack")
    torch = pytest.importorskip("torch")
    return lambda image: torch.from_numpy(image.copy()).cuda()


@pytest.fixture
def trt(gpu, monkeypatch, tmp_path):
    """The FakeTensorRt, or None on a real GPU. Skips if TensorRT is missing or does not support the GPU."""
    try:
        library = Library.find_installed(*Library)
        problems = () if gpu else find_local_gpu().problems
    except BackendError as error:
        problems = [str(error)]
    if problems:
        pytest.skip(problems[0])
    if not gpu:
        return None
    monkeypatch.setenv("EDGE_SALIENCY_CACHE", str(tmp_path / "cache"))
    for module in (builder, checks):  # a subprocess would use the real compiler
        disable_subprocesses(module, monkeypatch)
    return FakeTensorRt(gpu, library.load(), monkeypatch)
