"""Runs a baseline ONNX model on each backend, configured as that backend's documentation shows."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from edge.backends.cuda import open_cuda
from edge.backends.onnxruntime import open_cpu_session
from edge.backends.onnxruntime_cuda import open_cuda_session
from edge.backends.openvino import get_openvino_core
from edge.backends.tensorrt.device import find_local_gpu
from edge.backends.tensorrt.engine import ExecutionContext, SharedEngine
from edge.core.errors import BackendError
from edge.core.types import Floats

_DEFAULT_INPUT_SHAPE = (1, 3, 320, 320)


@dataclass(frozen=True)
class BaselineSession:
    detail: str
    input: Floats  # NCHW
    run: Callable[[], Floats]  # returns the first output
    run_on_device: Callable[[], object]


def _open_on_onnxruntime(path: Path) -> BaselineSession:
    return _wrap_session(open_cpu_session(path.read_bytes()), "ONNX Runtime, FP32")


def _open_on_cuda(path: Path) -> BaselineSession:
    """`run_on_device` includes the transfers, as `InferenceSession.run` does."""
    return _wrap_session(open_cuda_session(path.read_bytes(), {}), "ONNX Runtime CUDA, in its exported types")


def _wrap_session(session: Any, detail: str) -> BaselineSession:
    model_input = session.get_inputs()[0]
    blob = np.zeros(_resolve_input_shape(model_input.shape), np.float32)

    def run() -> Floats:
        return session.run(None, {model_input.name: blob})[0]

    return BaselineSession(detail, blob, run, run)


def _open_on_openvino(path: Path) -> BaselineSession:
    core = get_openvino_core()
    model = core.read_model(path)
    shape = [axis.get_length() if axis.is_static else None for axis in model.inputs[0].partial_shape]
    model.reshape(_resolve_input_shape(shape))
    compiled = core.compile_model(model, "CPU")
    request = compiled.create_infer_request()
    precision = compiled.get_property("INFERENCE_PRECISION_HINT").get_type_name().replace("f32", "fp32")

    def run() -> Floats:
        return request.infer(share_outputs=True)[0]

    return BaselineSession(f"OpenVINO, {precision.upper()}", request.get_input_tensor(0).data, run, run)


def _open_on_tensorrt(path: Path) -> BaselineSession:
    """`path` is a serialized engine. It stays loaded until the process exits."""
    cuda = open_cuda()
    exit_stack = ExitStack()
    with cuda.activate():
        context = ExecutionContext(SharedEngine(path.read_bytes(), find_local_gpu()), cuda, exit_stack)
    blob, *_ = context.inputs.values()
    output, *_ = context.outputs.values()

    def run() -> Floats:
        with cuda.activate():
            blob.upload()
            context.enqueue()
            output.download()
            cuda.synchronize()
        return output.host

    def run_on_device() -> object:
        with cuda.activate():
            context.enqueue()
            cuda.synchronize()
        return exit_stack  # the closure keeps the buffers alive

    return BaselineSession("TensorRT, in the types that it was exported with", blob.host, run, run_on_device)


def _resolve_input_shape(shape: Sequence[int | str | None]) -> list[int]:
    if len(shape) != len(_DEFAULT_INPUT_SHAPE):
        raise BackendError(f"The model's input has shape {list(shape)}, but must be one float image in NCHW layout.")
    return [size if isinstance(size, int) else _DEFAULT_INPUT_SHAPE[axis] for axis, size in enumerate(shape)]


BASELINE_SESSION_OPENERS = {
    "tensorrt": _open_on_tensorrt,
    "cuda": _open_on_cuda,
    "openvino": _open_on_openvino,
    "onnxruntime": _open_on_onnxruntime,
}
