"""The TensorRT backend. Its other modules are imported on first use, so that a CPU run does not load them."""

from typing import TYPE_CHECKING

from edge.backends.base import CompiledModel, Device, GpuBackend, OnnxGraph
from edge.backends.session import Session
from edge.model.precision import Precision, QuantizationScheme

if TYPE_CHECKING:
    from onnx import ModelProto


class TensorRtBackend(GpuBackend):
    name = "tensorrt"
    title = "TensorRT"
    suffix = ".engine"
    precisions = (Precision.FP32, Precision.FP16, Precision.INT8)
    # TensorRT-RTX pads an INT8 depthwise layer's input fourfold, which costs more memory traffic than INT8 saves.
    quantization_scheme = QuantizationScheme(is_symmetric=True, uses_fp16=True, quantizes_depthwise=False)
    has_slow_build = True
    needs_weakly_typed_graph = True  # for TensorRT 10's precision flags
    needs_fp16_baseline = True

    def find_device(self, target: str | None = None, library: str = "") -> Device:
        from edge.backends.tensorrt.device import find_local_gpu, find_target_gpu

        return find_target_gpu(target) if target else find_local_gpu(library)

    def prepare_graph(self, model: "ModelProto") -> "ModelProto":
        from edge.graph.metadata import read_precision
        from edge.graph.portability import remove_runtime_workarounds

        return remove_runtime_workarounds(model) if read_precision(model) is Precision.INT8 else model

    def compile(self, graph: OnnxGraph, device: Device) -> CompiledModel:
        from edge.backends.tensorrt.compiler import compile_plan

        return compile_plan(graph, device)

    def open_session(
        self, data: bytes, precision: Precision | None, device: Device, thread_count: int = 0, concurrency: int = 1
    ) -> Session:
        from edge.backends.tensorrt.engine import SharedEngine, TensorRtSession

        return TensorRtSession(SharedEngine(data, device))


BACKEND = TensorRtBackend()
