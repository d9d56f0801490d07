"""The CUDA protocol on PyCUDA, which has no CUDA graphs."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import numpy as np
from pycuda import driver

from edge.backends.cuda import DRIVER_REMEDY, LEGACY_STREAM, DriverVersion, GpuTask, PinnedMemory
from edge.core.errors import BackendError, classify_runtime_error
from edge.core.types import Pixels


@contextmanager
def _translate_errors() -> Iterator[None]:
    try:
        yield
    except driver.Error as error:
        raise classify_runtime_error(f"{error}.", BackendError, DRIVER_REMEDY) from error


class PyCuda:
    package_name = "PyCUDA"
    has_graphs = False

    def __init__(self) -> None:
        with _translate_errors():
            driver.init()
            device = driver.Device(0)
            self.name: str = device.name()
            self.architecture = "sm{}{}".format(*device.compute_capability())
            self.driver_version = DriverVersion.from_number(driver.get_driver_version())
            self.is_integrated = bool(device.get_attribute(driver.device_attribute.INTEGRATED))
            self.total_memory: int = device.total_memory()
            self.pci_bus_id: str = device.pci_bus_id()
            self._context = device.retain_primary_context()
        with self.activate():
            self._stream = driver.Stream(1)  # CU_STREAM_NON_BLOCKING
        self.stream: int = self._stream.handle

    @contextmanager
    def activate(self) -> Iterator[None]:
        with _translate_errors():
            self._context.push()
            try:
                yield
            finally:
                self._context.pop()

    def allocate(self, byte_count: int, exit_stack: ExitStack) -> int:
        allocation = driver.mem_alloc(byte_count)
        exit_stack.callback(allocation.free)
        return int(allocation)

    def allocate_pinned(self, byte_count: int, exit_stack: ExitStack) -> PinnedMemory:
        flags = driver.host_alloc_flags.DEVICEMAP if self.is_integrated else 0
        host = driver.pagelocked_empty(byte_count, np.uint8, mem_flags=flags)
        exit_stack.callback(host.base.free)
        return PinnedMemory(host, int(host.base.get_device_pointer()) if self.is_integrated else None)

    def upload(self, address: int, host: Pixels) -> None:
        driver.memcpy_htod_async(address, host, self._stream)

    def download(self, host: Pixels, address: int) -> None:
        driver.memcpy_dtoh_async(host, address, self._stream)

    def copy(self, target: int, source: int, byte_count: int) -> None:
        driver.memcpy_dtod_async(target, source, byte_count, self._stream)

    def synchronize(self, stream: int | None = None) -> None:
        if stream is None:
            self._stream.synchronize()
        elif stream == LEGACY_STREAM:
            driver.Event().record().synchronize()
        else:  # PyCUDA cannot wrap another library's stream
            self._context.synchronize()

    def capture(self, task: GpuTask, exit_stack: ExitStack) -> GpuTask:
        raise BackendError("PyCUDA has no CUDA graphs. Install cuda-bindings.")

    def close(self) -> None:
        with self.activate():
            del self._stream
        del self._context  # PyCUDA releases the primary context with its last reference
