"""ONNX Runtime on the CPU. It runs on every platform and executes every graph, so it is the reference backend."""

import functools
import importlib.util
import math
import os
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from edge.backends.base import CompiledModel, CpuBackend, Device, OnnxGraph, get_cpu_weight_levels
from edge.backends.session import Session
from edge.core.errors import MissingLibraryError, StaleArtifactError, classify_runtime_error
from edge.core.subprocess_runner import SubprocessCrashError, run_in_subprocess
from edge.core.types import Floats, Pixels
from edge.model.interface import convert_frames_to_nchw
from edge.model.precision import Precision, QuantizationScheme
from edge.model.spec import INPUT_NAME, OUTPUT_NAME

if TYPE_CHECKING:
    from onnxruntime import InferenceSession

# This optimizer divides biases by a product of scales that underflows in FP16, which corrupts TensorRT's INT8 graphs.
_UNSAFE_OPTIMIZERS = ["WeightBiasQuantization"]
_MIN_FP16_ROUNDING_VERSION = (1, 30)


@functools.cache
def get_onnxruntime_version() -> str:
    """Import it in a subprocess first, because the import can abort the process."""
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # read on import; its wheels report to Microsoft otherwise
    try:
        if not importlib.util.find_spec("onnxruntime"):
            raise ImportError("it is not installed")
        return _import_version() if "onnxruntime" in sys.modules else run_in_subprocess(_import_version)
    except ImportError as error:
        raise MissingLibraryError(f"ONNX Runtime does not load ({error}). Run: pip install onnxruntime") from error
    except SubprocessCrashError as error:
        raise MissingLibraryError(
            "ONNX Runtime is required, but crashes on import. On a Jetson this happens while some cores are offline: "
            "select a power mode with all cores using sudo nvpmodel (sudo nvpmodel -q shows the current mode). "
            "On other machines, reinstall onnxruntime."
        ) from error


def _import_version() -> str:
    import onnxruntime

    return str(onnxruntime.__version__)


def fix_fp16_quantize_rounding(model: bytes) -> bytes:
    """Before 1.30, QuantizeLinear truncates an FP16 input instead of rounding it. GPU INT8 graphs have those."""
    major, minor = map(int, get_onnxruntime_version().split(".")[:2])
    if (major, minor) >= _MIN_FP16_ROUNDING_VERSION:
        return model
    import onnx

    from edge.graph.dequantize import convert_qdq_to_fp32

    return convert_qdq_to_fp32(onnx.load_model_from_string(model)).SerializeToString()


def open_cpu_session(model: bytes, thread_count: int = 0) -> "InferenceSession":
    get_onnxruntime_version()
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = thread_count
    options.log_severity_level = 3
    options.add_session_config_entry("session.force_spinning_stop", "1")  # leave the cores to decoding and encoding
    providers = ["CPUExecutionProvider"]
    try:
        return onnxruntime.InferenceSession(model, options, providers, disabled_optimizers=_UNSAFE_OPTIMIZERS)
    except Exception as error:  # its errors share no base class
        reason = f"ONNX Runtime cannot load the model: {error}."
        raise classify_runtime_error(reason, StaleArtifactError, "Export it again.") from error


def run_in_batches(model: bytes, inputs: Pixels, output_names: list[str] | None = None) -> Iterator[list[Floats]]:
    """Yield the outputs of `model` for each batch of `inputs`. The last batch is padded with the first inputs."""
    session = open_cpu_session(model)
    (model_input,) = session.get_inputs()
    has_dynamic_batch = not isinstance(model_input.shape[0], int)
    batch_size = len(inputs) if has_dynamic_batch else model_input.shape[0]
    needs_nchw = inputs.dtype == np.uint8 and model_input.type == "tensor(float)"
    batch_count = math.ceil(len(inputs) / batch_size)
    for frames in np.resize(inputs, (batch_count, batch_size, *inputs.shape[1:])):
        yield session.run(output_names, {INPUT_NAME: convert_frames_to_nchw(frames) if needs_nchw else frames})


def compute_masks(model: bytes, inputs: Pixels) -> Floats:
    """Return the probabilities for any number of network inputs, as [count, height, width]."""
    masks = np.concatenate([masks for (masks,) in run_in_batches(model, inputs, [OUTPUT_NAME])])
    return masks[: len(inputs), 0]


class OnnxRuntimeSession(Session):
    def __init__(self, model: bytes, thread_count: int) -> None:
        self._model = model
        self._thread_count = thread_count
        self._session = open_cpu_session(model, thread_count)
        self.inputs = np.zeros(self._session.get_inputs()[0].shape, np.uint8)

    def forward(self) -> Floats:
        return self._session.run([OUTPUT_NAME], {INPUT_NAME: self.inputs})[0][:, 0]

    def clone(self) -> Session:
        """Load the model again, because concurrent runs of one InferenceSession would share its thread pool."""
        return OnnxRuntimeSession(self._model, self._thread_count)

    def close(self) -> None:
        del self._session


class OnnxRuntimeBackend(CpuBackend):
    name = "onnxruntime"
    title = "ONNX Runtime"
    suffix = ".onnxruntime"
    precisions = (Precision.FP32, Precision.FP16, Precision.INT8)
    auto_precisions = (Precision.FP32,)
    # It selects an integer kernel only for a layer whose output is quantized too.
    quantization_scheme = QuantizationScheme(quantizes_outputs=True, weight_levels=get_cpu_weight_levels())

    def find_device(self, target: str | None = None, library: str = "") -> Device:
        return Device.from_cpu(f"onnxruntime {get_onnxruntime_version()}")

    def compile(self, graph: OnnxGraph, device: Device) -> CompiledModel:
        is_int8 = graph.precision is Precision.INT8
        return CompiledModel(fix_fp16_quantize_rounding(graph.onnx) if is_int8 else graph.onnx)

    def open_session(
        self, data: bytes, precision: Precision | None, device: Device, thread_count: int = 0, concurrency: int = 1
    ) -> Session:
        return OnnxRuntimeSession(data, thread_count)


BACKEND = OnnxRuntimeBackend()
