"""The CUDA driver protocol, implemented on cuda-bindings and on PyCUDA. Both use the primary context."""

import importlib.util
import os
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass
from typing import Protocol

from edge.core.errors import BackendError, MissingLibraryError
from edge.core.types import Pixels

GpuTask = Callable[[], None]
LEGACY_STREAM = 1  # CU_STREAM_LEGACY: the default stream of PyTorch, CuPy and FFmpeg
DRIVER_REMEDY = "Check the NVIDIA driver with edge-saliency doctor, or use --backend cpu."


@dataclass(frozen=True)
class DriverVersion:
    """The newest CUDA release that the driver supports."""

    major: int
    minor: int

    @classmethod
    def from_number(cls, number: int) -> "DriverVersion":
        return cls(number // 1000, number % 1000 // 10)

    def __str__(self) -> str:
        return f"{self.major}.{self.minor}"


@dataclass(frozen=True)
class PinnedMemory:
    """Page-locked memory."""

    host: Pixels
    gpu_address: int | None  # the same memory in an integrated GPU's address space


class Cuda(Protocol):
    """GPU 0 and one dedicated stream. Call every method except `close` inside `activate()`.

    An allocation is freed when its `exit_stack` closes. Copies are asynchronous, on the stream.
    """

    package_name: str
    has_graphs: bool
    name: str
    architecture: str  # such as "sm87"
    driver_version: DriverVersion
    is_integrated: bool
    total_memory: int  # in bytes
    pci_bus_id: str
    stream: int

    def activate(self) -> AbstractContextManager[None]: ...

    def allocate(self, byte_count: int, exit_stack: ExitStack) -> int: ...

    def allocate_pinned(self, byte_count: int, exit_stack: ExitStack) -> PinnedMemory: ...

    def upload(self, address: int, host: Pixels) -> None: ...

    def download(self, host: Pixels, address: int) -> None: ...

    def copy(self, target: int, source: int, byte_count: int) -> None: ...

    def synchronize(self, stream: int | None = None) -> None:
        """Wait for `stream`, or for this object's stream if it is None."""

    def capture(self, task: GpuTask, exit_stack: ExitStack) -> GpuTask:
        """Return a replay of `task` as a CUDA graph. A failed capture raises, and the stream stays usable."""

    def close(self) -> None: ...


def open_cuda() -> Cuda:
    """Use the package that EDGE_SALIENCY_CUDA names; by default cuda-bindings if it is installed, else PyCUDA."""
    package_name = os.environ.get("EDGE_SALIENCY_CUDA") or ("cuda-bindings" if _has_bindings() else "pycuda")
    try:
        if package_name == "cuda-bindings":
            from edge.backends.cuda.bindings import BindingsCuda

            return BindingsCuda()
        if package_name == "pycuda":
            from edge.backends.cuda.pycuda import PyCuda

            return PyCuda()
    except ImportError as error:
        raise MissingLibraryError(
            f"{package_name} does not load ({error}). Run: pip install cuda-bindings "
            "(on JetPack 6, 'cuda-bindings<13'), or use --backend cpu."
        ) from error
    raise BackendError(f"EDGE_SALIENCY_CUDA={package_name!r} is not valid. Set it to cuda-bindings or pycuda.")


def describe_gpu(cuda: Cuda) -> str:
    return f"{cuda.name} ({cuda.architecture})"


def _has_bindings() -> bool:
    return bool(importlib.util.find_spec("cuda") and importlib.util.find_spec("cuda.bindings"))
