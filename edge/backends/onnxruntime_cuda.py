"""ONNX Runtime's CUDA provider: the FP16 file on any NVIDIA GPU, with no engine build."""

import contextlib
import functools
import io
from collections.abc import Mapping
from contextlib import closing
from importlib import metadata
from typing import TYPE_CHECKING

import numpy as np

from edge.backends.base import Device, GpuBackend
from edge.backends.cuda import describe_gpu, open_cuda
from edge.backends.cuda.session import Buffer, GpuSession
from edge.backends.onnxruntime import get_onnxruntime_version
from edge.backends.session import Session
from edge.core import system_info
from edge.core.errors import BackendError, MissingLibraryError, classify_runtime_error
from edge.model.precision import Precision
from edge.model.spec import INPUT_NAME, OUTPUT_NAME

if TYPE_CHECKING:
    from onnxruntime import InferenceSession

PROVIDER = "CUDAExecutionProvider"
REPAIR_COMMAND = "pip install --force-reinstall --no-deps onnxruntime-gpu"
INSTALL_COMMAND = f'pip install ".[cuda]" && {REPAIR_COMMAND}'
_PROVIDER_OPTIONS = {"use_tf32": "0"}  # FP32 must not be computed in TF32


def is_gpu_package_installed() -> bool:
    return any(metadata.distributions(name="onnxruntime-gpu"))


def require_provider() -> None:
    """onnxruntime and onnxruntime-gpu install into one directory, so the later one overwrites the other."""
    try:
        get_onnxruntime_version()
        import onnxruntime

        if PROVIDER in onnxruntime.get_available_providers():
            return
    except MissingLibraryError:
        if system_info.get_jetson_release() or not is_gpu_package_installed():
            raise
    if is_gpu_package_installed():
        raise MissingLibraryError(f"The files of onnxruntime-gpu were overwritten or removed. Run: {REPAIR_COMMAND}")
    raise MissingLibraryError(f"onnxruntime-gpu is not installed. In the checkout, run: {INSTALL_COMMAND}")


def open_cuda_session(
    model: bytes, provider_options: Mapping[str, str], allow_cpu_nodes: bool = True
) -> "InferenceSession":
    require_provider()
    import onnxruntime

    _load_cuda_libraries()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4  # errors are raised as exceptions too
    options.add_session_config_entry("session.disable_cpu_ep_fallback", "0" if allow_cpu_nodes else "1")
    try:
        session = onnxruntime.InferenceSession(model, options, [(PROVIDER, provider_options)], enable_fallback=False)
    except Exception as error:  # its errors share no base class
        reason = f"ONNX Runtime cannot load the model on the GPU: {error}."
        raise classify_runtime_error(reason, BackendError, "Run edge-saliency doctor.") from error
    if PROVIDER not in session.get_providers():
        raise MissingLibraryError(
            f"{PROVIDER} does not load. It needs CUDA 13, cuDNN 9 and driver r580. "
            f"In the checkout, run: {INSTALL_COMMAND}"
        )
    return session


@functools.cache
def _load_cuda_libraries() -> None:
    """Load pip's CUDA and cuDNN libraries, which are not on the loader's path."""
    import onnxruntime

    if hasattr(onnxruntime, "preload_dlls"):  # from 1.21; JetPack's libraries need no preloading
        with contextlib.redirect_stdout(io.StringIO()):
            onnxruntime.preload_dlls()


class CudaSession(GpuSession):
    """An InferenceSession on this session's stream, with its input and output bound to fixed buffers."""

    def __init__(self, model: bytes) -> None:
        self._model = model
        self._has_cpu_nodes = False
        super().__init__()

    def clone(self) -> Session:
        """Load the model again, because an InferenceSession is tied to one stream."""
        return CudaSession(self._model)

    def _bind_network(self) -> None:
        provider_options = {**_PROVIDER_OPTIONS, "user_compute_stream": str(self._cuda.stream)}
        try:
            session = open_cuda_session(self._model, provider_options, allow_cpu_nodes=False)
        except BackendError:
            session = open_cuda_session(self._model, provider_options)
            self._has_cpu_nodes = True
        batch_size, height, width, _ = input_shape = tuple(session.get_inputs()[0].shape)
        output_shape = (batch_size, 1, height, width)
        self._frames = Buffer(self._cuda, input_shape, np.uint8, self._exit_stack)
        self._masks = Buffer(self._cuda, output_shape, np.float32, self._exit_stack)
        self._session = session
        self._binding = session.io_binding()
        self._exit_stack.callback(self._release_network)
        self._binding.bind_input(INPUT_NAME, "cuda", 0, np.uint8, input_shape, self._frames.address)
        self._binding.bind_output(OUTPUT_NAME, "cuda", 0, np.float32, output_shape, self._masks.address)
        self._run_network()  # the first run plans the memory and the second allocates it, which a capture must not do

    def _run_network(self, synchronize: bool = True) -> None:
        import onnxruntime

        options = onnxruntime.RunOptions()
        options.add_run_config_entry("disable_synchronize_execution_providers", "0" if synchronize else "1")
        try:
            self._session.run_with_iobinding(self._binding, options)
        except Exception as error:
            reason = f"ONNX Runtime could not run the model on the GPU: {error}."
            raise classify_runtime_error(reason, BackendError, "Run edge-saliency doctor.") from error

    def _record_network(self) -> None:
        """ONNX Runtime's own CUDA graphs are tied to one thread, so GpuSession captures the run instead."""
        if self._has_cpu_nodes:
            raise BackendError(f"The model has operators that {PROVIDER} does not support, which run on the CPU.")
        self._run_network(synchronize=False)

    def _release_network(self) -> None:
        del self._binding, self._session


class CudaBackend(GpuBackend):
    name = "cuda"
    title = "ONNX Runtime CUDA"
    suffix = ".cuda"
    precisions = (Precision.FP32, Precision.FP16)

    def find_device(self, target: str | None = None, library: str = "") -> Device:
        require_provider()
        with closing(open_cuda()) as cuda:
            return Device(f"onnxruntime-gpu {get_onnxruntime_version()}", describe_gpu(cuda))

    def open_session(
        self, data: bytes, precision: Precision | None, device: Device, thread_count: int = 0, concurrency: int = 1
    ) -> Session:
        return CudaSession(data)


BACKEND = CudaBackend()
