"""OpenVINO, the faster CPU backend on x86-64."""

import functools
import importlib.util
import io
import sys
from typing import TYPE_CHECKING

from edge.backends.base import CompiledModel, CpuBackend, Device, OnnxGraph, get_cpu_weight_levels
from edge.backends.session import Session
from edge.core.errors import BackendError, MissingLibraryError, StaleArtifactError, classify_runtime_error
from edge.core.types import Floats
from edge.model.precision import Precision, QuantizationScheme

if TYPE_CHECKING:
    import openvino

_CONVERTER_MODULE = "openvino.tools.ovc"
_REMEDY = "Use --backend onnxruntime."


@functools.cache
def get_openvino_core() -> "openvino.Core":
    """Import OpenVINO without its model converter, which is slow to load and reports usage to Intel."""
    is_converter_blocked = sys.modules.setdefault(_CONVERTER_MODULE, None) is None  # type: ignore[arg-type]
    try:
        import openvino
    except ImportError as error:
        raise MissingLibraryError(f"OpenVINO does not load ({error}). {_REMEDY}") from error
    finally:
        if is_converter_blocked:
            del sys.modules[_CONVERTER_MODULE]
    return openvino.Core()


class OpenVinoSession(Session):
    """One infer request. Its clones share `model`, which has a stream for each of them."""

    def __init__(self, model: "openvino.CompiledModel", has_multiple_streams: bool) -> None:
        self.model = model
        self._has_multiple_streams = has_multiple_streams
        self._request = model.create_infer_request()
        self.inputs = self._request.get_input_tensor().data

    def forward(self) -> Floats:
        if self._has_multiple_streams:  # only an asynchronous request is dispatched to whichever stream is idle
            self._request.start_async()
            self._request.wait()
        else:
            self._request.infer(share_outputs=True)
        return self._request.get_output_tensor().data[:, 0]

    def clone(self) -> Session:
        return OpenVinoSession(self.model, self._has_multiple_streams)

    def close(self) -> None:
        del self.inputs, self._request, self.model


class OpenVinoBackend(CpuBackend):
    name = "openvino"
    title = "OpenVINO"
    suffix = ".openvino"
    precisions = (Precision.FP32, Precision.BF16, Precision.INT8)
    auto_precisions = (Precision.INT8, Precision.BF16, Precision.FP32)
    quantization_scheme = QuantizationScheme(weight_levels=get_cpu_weight_levels())

    def is_available(self) -> bool:
        return importlib.util.find_spec("openvino") is not None

    def find_device(self, target: str | None = None, library: str = "") -> Device:
        core = get_openvino_core()
        has_bf16 = core.get_property("CPU", "INFERENCE_PRECISION_HINT").get_type_name() == "bf16"
        version = core.get_versions("CPU")["CPU"].build_number.split("-")[0]
        return Device.from_cpu(f"openvino {version}", () if has_bf16 else (Precision.BF16,))

    def compile(self, graph: OnnxGraph, device: Device) -> CompiledModel:
        core = get_openvino_core()
        model = _rewrite_int8_graph(graph.onnx) if graph.precision is Precision.INT8 else graph.onnx
        stream = io.BytesIO()
        try:
            core.compile_model(core.read_model(model), "CPU", _get_precision_hint(graph.precision)).export_model(stream)
        except RuntimeError as error:
            reason = f"OpenVINO cannot compile the model: {error}."
            raise classify_runtime_error(reason, BackendError, _REMEDY) from error
        return CompiledModel(stream.getvalue())

    def open_session(
        self, data: bytes, precision: Precision | None, device: Device, thread_count: int = 0, concurrency: int = 1
    ) -> Session:
        options = {"INFERENCE_NUM_THREADS": thread_count * concurrency, "ENABLE_CPU_PINNING": False}
        if concurrency > 1:  # thread_count is derived from logical cores, which OpenVINO does not use by default
            options |= {"NUM_STREAMS": concurrency, "ENABLE_HYPER_THREADING": True}
        try:
            model = get_openvino_core().import_model(io.BytesIO(data), "CPU", options | _get_precision_hint(precision))
        except RuntimeError as error:
            reason = f"OpenVINO cannot load the model: {error}."
            raise classify_runtime_error(reason, StaleArtifactError, _REMEDY) from error
        return OpenVinoSession(model, has_multiple_streams=concurrency > 1)


def _rewrite_int8_graph(graph: bytes) -> bytes:
    """OpenVINO selects integer kernels for a GPU's INT8 graph too, and would compute it incorrectly.

    The weights can overflow this CPU's accumulators, and a layer that reads a signed concatenation is miscompiled.
    """
    import onnx

    from edge.graph.dequantize import convert_activations_to_uint8, dequantize_wide_weights

    model = dequantize_wide_weights(onnx.load_model_from_string(graph), get_cpu_weight_levels())
    return convert_activations_to_uint8(model).SerializeToString()


def _get_precision_hint(precision: Precision | None) -> dict[str, str]:
    """Needed both to compile and to load, because OpenVINO defaults to BF16 on a CPU that supports it."""
    return {"INFERENCE_PRECISION_HINT": "bf16" if precision is Precision.BF16 else "f32"}


BACKEND = OpenVinoBackend()
