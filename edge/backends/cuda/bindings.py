"""The CUDA protocol on NVIDIA's cuda-bindings. It uses the driver API, so it needs no CUDA toolkit."""

import ctypes
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
from cuda.bindings import driver

from edge.backends.cuda import DRIVER_REMEDY, DriverVersion, GpuTask, PinnedMemory
from edge.core.errors import BackendError, classify_runtime_error
from edge.core.types import Pixels


def _call(function_name: str, *arguments: object) -> Any:
    try:
        status, *values = getattr(driver, function_name)(*arguments)
    except RuntimeError as error:  # libcuda itself is missing
        raise BackendError(f"The CUDA driver does not load. {DRIVER_REMEDY}") from error
    if status != driver.CUresult.CUDA_SUCCESS:
        raise classify_runtime_error(f"{function_name} failed with {status.name}.", BackendError, DRIVER_REMEDY)
    return values[0] if len(values) == 1 else values


def _enable_blocking_sync(device: object) -> None:
    """By default a thread that waits for the GPU spins on a core. A context that is already in use keeps its flags."""
    _, is_active = _call("cuDevicePrimaryCtxGetState", device)
    if not is_active:
        _call("cuDevicePrimaryCtxSetFlags", device, driver.CUctx_flags.CU_CTX_SCHED_BLOCKING_SYNC.value)


class BindingsCuda:
    package_name = "cuda-bindings"
    has_graphs = True

    def __init__(self) -> None:
        _call("cuInit", 0)
        device = _call("cuDeviceGet", 0)

        def get_attribute(name: str) -> int:
            key = getattr(driver.CUdevice_attribute, f"CU_DEVICE_ATTRIBUTE_{name}")
            return int(_call("cuDeviceGetAttribute", key, device))

        self.name: str = _call("cuDeviceGetName", 128, device).split(b"\0")[0].decode()
        major, minor = map(get_attribute, ("COMPUTE_CAPABILITY_MAJOR", "COMPUTE_CAPABILITY_MINOR"))
        self.architecture = f"sm{major}{minor}"
        self.is_integrated = bool(get_attribute("INTEGRATED"))
        self.driver_version = DriverVersion.from_number(_call("cuDriverGetVersion"))
        self.total_memory = int(_call("cuDeviceTotalMem", device))
        self.pci_bus_id: str = _call("cuDeviceGetPCIBusId", 32, device).split(b"\0")[0].decode()
        _enable_blocking_sync(device)
        with ExitStack() as exit_stack:
            self._context = _call("cuDevicePrimaryCtxRetain", device)
            exit_stack.callback(_call, "cuDevicePrimaryCtxRelease", device)
            with self.activate():
                self._stream = _call("cuStreamCreate", driver.CUstream_flags.CU_STREAM_NON_BLOCKING.value)
            self.stream = int(self._stream)
            self._exit_stack = exit_stack.pop_all()

    @contextmanager
    def activate(self) -> Iterator[None]:
        _call("cuCtxPushCurrent", self._context)
        try:
            yield
        finally:
            _call("cuCtxPopCurrent")

    def allocate(self, byte_count: int, exit_stack: ExitStack) -> int:
        address = _call("cuMemAlloc", byte_count)
        exit_stack.callback(_call, "cuMemFree", address)
        return int(address)

    def allocate_pinned(self, byte_count: int, exit_stack: ExitStack) -> PinnedMemory:
        pointer = _call("cuMemHostAlloc", byte_count, driver.CU_MEMHOSTALLOC_DEVICEMAP if self.is_integrated else 0)
        exit_stack.callback(_call, "cuMemFreeHost", pointer)
        host = np.ctypeslib.as_array((ctypes.c_uint8 * byte_count).from_address(int(pointer)))
        return PinnedMemory(host, int(_call("cuMemHostGetDevicePointer", pointer, 0)) if self.is_integrated else None)

    def upload(self, address: int, host: Pixels) -> None:
        _call("cuMemcpyHtoDAsync", address, host.ctypes.data, host.nbytes, self._stream)

    def download(self, host: Pixels, address: int) -> None:
        _call("cuMemcpyDtoHAsync", host.ctypes.data, address, host.nbytes, self._stream)

    def copy(self, target: int, source: int, byte_count: int) -> None:
        _call("cuMemcpyDtoDAsync", target, source, byte_count, self._stream)

    def synchronize(self, stream: int | None = None) -> None:
        _call("cuStreamSynchronize", self._stream if stream is None else stream)

    def capture(self, task: GpuTask, exit_stack: ExitStack) -> GpuTask:
        mode = driver.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_THREAD_LOCAL
        with ExitStack() as graph_exit_stack:
            _call("cuStreamBeginCapture", self._stream, mode)
            try:
                task()
            finally:
                graph = _call("cuStreamEndCapture", self._stream)
                graph_exit_stack.callback(_call, "cuGraphDestroy", graph)
            replay = _call("cuGraphInstantiate", graph, 0)
        exit_stack.callback(_call, "cuGraphExecDestroy", replay)
        return lambda: _call("cuGraphLaunch", replay, self._stream)

    def close(self) -> None:
        with self._exit_stack, self.activate():
            _call("cuStreamDestroy", self._stream)
