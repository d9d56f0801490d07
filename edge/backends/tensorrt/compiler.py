"""Compiles a typed ONNX graph into a serialized engine (a plan). Runs in a subprocess."""

import contextlib
from types import ModuleType

from edge.backends.base import CompiledModel, Device, OnnxGraph
from edge.backends.tensorrt.device import DEFAULT_RTX_TARGET
from edge.backends.tensorrt.library import Library, get_message_log, get_version
from edge.core.cache import get_cache_path, load_bytes, save_bytes
from edge.core.errors import BackendError, StaleArtifactError, classify_runtime_error
from edge.core.progress import ProgressBar
from edge.model.precision import Precision
from edge.model.spec import INPUT_NAME

STRONGLY_TYPED = "strongly typed"
PRECISION_FLAGS = "precision flags"


class UnsupportedGraphError(BackendError):
    """TensorRT cannot build this graph for this GPU."""


def compile_plan(graph: OnnxGraph, device: Device) -> CompiledModel:
    """Build strongly typed. TensorRT 10's support for that is incomplete, so it retries with precision flags."""
    compiler = _Compiler(device, graph.max_batch_size)
    try:
        return compiler.build(graph.onnx, flag_precision=None)
    except UnsupportedGraphError:
        if not compiler.has_precision_flags or graph.precision is Precision.FP32:
            raise
    return compiler.build(graph.weakly_typed or graph.onnx, flag_precision=graph.precision)


class _Compiler:
    def __init__(self, device: Device, max_batch_size: int | None) -> None:
        library = Library.from_description(device.library)
        self._device = device
        self._max_batch_size = max_batch_size
        self._trt = library.load()
        self._is_rtx = library is Library.RTX
        self._message_log = get_message_log(self._trt)
        self._timing_cache_path = get_cache_path("tensorrt", ".timings", device)
        self.has_precision_flags = not self._is_rtx and get_version(self._trt)[0] == 10

    def build(self, model: bytes, flag_precision: Precision | None) -> CompiledModel:
        """Build a strongly typed network if `flag_precision` is None."""
        trt = self._trt
        self._message_log.clear()
        try:
            builder = trt.Builder(self._message_log.logger)
        except TypeError as error:  # the bindings raise this when the builder cannot access the GPU
            raise self._create_error(self._message_log.format_errors(), BackendError) from error
        strongly_typed_flag = 1 << int(trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED)
        network = builder.create_network(0 if flag_precision else strongly_typed_flag)
        parser = trt.OnnxParser(network, self._message_log.logger)
        if not parser.parse(model):
            raise self._create_error(" ".join(str(parser.get_error(index)) for index in range(parser.num_errors)))
        config = builder.create_builder_config()
        config.profiling_verbosity = trt.ProfilingVerbosity.DETAILED
        progress = _create_progress_monitor(trt)
        config.progress_monitor = progress
        config.clear_flag(trt.BuilderFlag.TF32)  # FP32 must not be computed in TF32
        if self._max_batch_size:
            frame_shape = tuple(network.get_input(0).shape)[1:]
            max_shape = trt.Dims((self._max_batch_size, *frame_shape))
            profile = builder.create_optimization_profile()
            profile.set_shape(INPUT_NAME, trt.Dims((1, *frame_shape)), max_shape, max_shape)  # min, optimum, max
            config.add_optimization_profile(profile)
        if flag_precision:
            config.set_flag(trt.BuilderFlag.FP16)
        if flag_precision is Precision.INT8:
            config.set_flag(trt.BuilderFlag.INT8)
        timing_cache = None
        if self._is_rtx:
            config.set_flag(trt.BuilderFlag.REQUIRE_USER_ALLOCATION)  # required for CUDA graph capture
            if self._device.processor != DEFAULT_RTX_TARGET:
                target = "CURRENT" if self._device.is_present else self._device.processor.upper()
                config.num_compute_capabilities = 1
                config.set_compute_capability(trt.ComputeCapability.__members__[target], 0)
        else:
            timing_cache = config.create_timing_cache(self._load_timing_cache())
            config.set_timing_cache(timing_cache, False)
        plan = builder.build_serialized_network(network, config)
        del progress  # the config does not keep it alive
        if plan is None:
            raise self._create_error(self._message_log.format_errors())
        if timing_cache is not None:
            save_bytes(self._timing_cache_path, bytes(timing_cache.serialize()))
        return CompiledModel(bytes(plan), PRECISION_FLAGS if flag_precision else STRONGLY_TYPED)

    def _load_timing_cache(self) -> bytes:
        with contextlib.suppress(StaleArtifactError):
            return load_bytes(self._timing_cache_path)
        return b""

    def _create_error(self, reason: str, error_type: type[BackendError] = UnsupportedGraphError) -> BackendError:
        device = self._device
        remedy = " ".join(device.problems) or "Run edge-saliency doctor, try another precision, or use --backend cpu."
        message = f"{device.library} could not build the engine for {device.processor}: {reason}"
        return classify_runtime_error(message, error_type, remedy)


def _create_progress_monitor(trt: ModuleType) -> object:

    class ProgressMonitor(trt.IProgressMonitor):  # type: ignore[name-defined]
        def __init__(self) -> None:
            super().__init__()
            self.bars: dict[str, ProgressBar] = {}

        def phase_start(self, name: str, parent: str | None, step_count: int) -> None:
            self.bars[name] = ProgressBar(desc=name, total=step_count, delay=0.5)

        def step_complete(self, name: str, step: int) -> bool:
            self.bars[name].update(step + 1 - self.bars[name].n)
            return True

        def phase_finish(self, name: str) -> None:
            self.bars.pop(name).close()

    return ProgressMonitor()
