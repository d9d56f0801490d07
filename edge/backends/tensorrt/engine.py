"""A deserialized engine, its execution contexts, and the session that runs one of them."""

import contextlib
import json
import re
from collections import Counter
from contextlib import ExitStack
from typing import Any

import numpy as np

from edge.backends.base import Device
from edge.backends.cuda import Cuda
from edge.backends.cuda.session import Buffer, GpuSession
from edge.backends.session import Session
from edge.backends.tensorrt.library import Library, get_message_log
from edge.core.cache import get_cache_path, load_bytes, save_bytes
from edge.core.errors import BackendError, InputError, StaleArtifactError, classify_runtime_error
from edge.core.types import Pixels
from edge.model.interface import convert_frames_to_nchw
from edge.model.spec import INPUT_NAME, OUTPUT_NAME

_TYPE_PATTERNS = {"int8": r"\bInt8", "fp16": r"\b(FP16|Half)", "fp32": r"\b(FP32|Float)"}
_BUILD_REMEDY = "Build the engine with: edge-saliency build"


class SharedEngine:
    """Deserialized by its first execution context, and released with its last."""

    def __init__(self, plan: bytes, device: Device) -> None:
        self.device = device
        self.library = Library.from_description(device.library)
        self.trt = self.library.load()
        self._plan = plan
        self._message_log = get_message_log(self.trt)
        self._runtime: Any = None
        self._engine: Any = None
        self._reference_count = 0

    def acquire(self, exit_stack: ExitStack) -> Any:
        """Return the ICudaEngine, which is valid until `exit_stack` closes. Not thread-safe."""
        self._reference_count += 1
        exit_stack.callback(self._release)
        self._message_log.clear()
        if self._engine is None:
            try:
                self._runtime = self.trt.Runtime(self._message_log.logger)
            except TypeError as error:  # the bindings raise this when the runtime cannot access the GPU
                raise self.create_error("cannot start") from error
            self._engine = self._runtime.deserialize_cuda_engine(self._plan)
            if self._engine is None:
                raise self.create_error("cannot load the engine", StaleArtifactError, remedy="")
        return self._engine

    def count_layer_precisions(self) -> dict[str, int]:
        """Return the number of layers by the type of their first input, as TensorRT's inspector reports it."""
        inspector = self._engine.create_engine_inspector()
        layers = json.loads(inspector.get_engine_information(self.trt.LayerInformationFormat.JSON))["Layers"]
        tensors = [layer["Inputs"][0] for layer in layers if isinstance(layer, dict) and layer.get("Inputs")]
        return dict(Counter(_parse_tensor_type(json.dumps(tensor)) for tensor in tensors))

    def create_error(
        self, failure: str, error_type: type[BackendError] = BackendError, remedy: str = "Run edge-saliency doctor."
    ) -> BackendError:
        reason = f"TensorRT {failure}: {self._message_log.format_errors()}"
        return classify_runtime_error(reason, error_type, " ".join(self.device.problems) or remedy)

    def _release(self) -> None:
        self._reference_count -= 1
        if not self._reference_count:
            self._engine = None  # must be destroyed before its runtime
            self._runtime = None


class ExecutionContext:
    """Has a buffer for each tensor, and is valid until `exit_stack` closes. Use it inside `cuda.activate()`.

    A dynamic input has its minimum shape, which gives the lowest latency.
    """

    def __init__(self, shared_engine: SharedEngine, cuda: Cuda, exit_stack: ExitStack) -> None:
        self._shared_engine = shared_engine
        self._cuda = cuda
        self._engine = shared_engine.acquire(exit_stack)
        exit_stack.callback(self._release)
        is_rtx = shared_engine.library is Library.RTX
        self._context = self._create_rtx_context() if is_rtx else self._engine.create_execution_context()
        if self._context is None:
            raise shared_engine.create_error("cannot create an execution context")
        self.inputs: dict[str, Buffer] = {}
        self.outputs: dict[str, Buffer] = {}
        for index in range(self._engine.num_io_tensors):
            self._bind_tensor(self._engine.get_tensor_name(index), exit_stack)

    def enqueue(self) -> None:
        if not self._context.execute_async_v3(self._cuda.stream):
            raise self._shared_engine.create_error("could not run the engine")

    def _bind_tensor(self, name: str, exit_stack: ExitStack) -> None:
        trt = self._shared_engine.trt
        tensor_type = self._engine.get_tensor_dtype(name)
        dtype = {trt.DataType.UINT8: np.uint8, trt.DataType.FLOAT: np.float32}.get(tensor_type)
        is_input = self._engine.get_tensor_mode(name) == trt.TensorIOMode.INPUT
        if is_input and -1 in tuple(self._engine.get_tensor_shape(name)):
            min_shape, _, _ = self._engine.get_tensor_profile_shape(name, 0)
            self._context.set_input_shape(name, min_shape)  # this fixes the outputs' shapes, which are bound later
        shape = tuple(self._context.get_tensor_shape(name))
        if dtype is None or min(shape, default=0) < 1:
            raise InputError(
                f"The engine's tensor {name} has type {tensor_type.name} and shape {shape}, "
                f"but must be UINT8 or FLOAT with a known shape. {_BUILD_REMEDY}"
            )
        buffer = Buffer(self._cuda, shape, dtype, exit_stack)
        buffers = self.inputs if is_input else self.outputs
        buffers[name] = buffer
        if not self._context.set_tensor_address(name, buffer.address):
            raise self._shared_engine.create_error(f"rejected the buffer for tensor {name}")

    def _create_rtx_context(self) -> Any:
        """TensorRT-RTX compiles its kernels when a context is created. Its runtime cache is persisted."""
        path = get_cache_path("rtx", ".kernels", self._shared_engine.device)
        self._config = self._engine.create_runtime_config()
        self._kernel_cache = self._config.create_runtime_cache()
        cached_kernels = b""
        with contextlib.suppress(StaleArtifactError):
            cached_kernels = load_bytes(path)
            self._kernel_cache.deserialize(cached_kernels)
        self._config.set_runtime_cache(self._kernel_cache)
        context = self._engine.create_execution_context(self._config)
        if context is not None:
            kernels = bytes(self._kernel_cache.serialize())
            if len(kernels) != len(cached_kernels):
                save_bytes(path, kernels)
        return context

    def _release(self) -> None:
        """Each object must be destroyed before those that it refers to."""
        self._context = None
        self._config = None
        self._kernel_cache = None
        self._engine = None


class TensorRtSession(GpuSession):
    """One execution context. Its clones share the engine, so the weights are in GPU memory once."""

    def __init__(self, engine: SharedEngine) -> None:
        self._engine = engine
        super().__init__()

    def clone(self) -> Session:
        return TensorRtSession(self._engine)

    def count_layer_precisions(self) -> dict[str, int]:
        return self._engine.count_layer_precisions()

    def _bind_network(self) -> None:
        self._context = ExecutionContext(self._engine, self._cuda, self._exit_stack)
        input_names = list(self._context.inputs)
        output_names = list(self._context.outputs)
        if (input_names, output_names) != ([INPUT_NAME], [OUTPUT_NAME]):
            raise InputError(
                f"The engine has inputs {input_names} and outputs {output_names}, "
                f"but must have {INPUT_NAME!r} and {OUTPUT_NAME!r}. {_BUILD_REMEDY}"
            )
        self._frames = self._context.inputs[INPUT_NAME]
        self._masks = self._context.outputs[OUTPUT_NAME]

    @property
    def _is_nchw(self) -> bool:
        return self._frames.host.dtype == np.float32

    def _create_inputs(self) -> Pixels:
        if not self._is_nchw:
            return super()._create_inputs()
        batch_size, channel_count, height, width = self._frames.host.shape
        return np.zeros((batch_size, height, width, channel_count), np.uint8)

    def _upload_inputs(self) -> None:
        if self._is_nchw:
            self._frames.host[:] = convert_frames_to_nchw(self.inputs)
        super()._upload_inputs()

    def _run_network(self) -> None:
        self._context.enqueue()


def _parse_tensor_type(description: str) -> str:
    matches = (name for name, pattern in _TYPE_PATTERNS.items() if re.search(pattern, description, re.IGNORECASE))
    return next(matches, "other")
