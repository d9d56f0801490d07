"""The backend interface: an inference runtime's capabilities, and how to compile and load a model for it.

This module is imported to parse the command line, so it imports neither OpenCV nor ONNX.
"""

import platform
from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from edge.core import system_info
from edge.model.precision import Precision, QuantizationScheme

if TYPE_CHECKING:
    from onnx import ModelProto

    from edge.backends.session import Session


@dataclass(frozen=True)
class Device:
    """A library and the processor that it compiles for. An artifact is valid only for an equal Device."""

    library: str  # name and version
    processor: str
    features: tuple[str, ...] = ()
    unsupported_precisions: tuple[Precision, ...] = ()
    is_present: bool = True  # False when cross-compiling: the artifact cannot run on this machine
    problems: tuple[str, ...] = ()  # known incompatibilities of `library` and `processor`, with their remedies

    @classmethod
    def from_cpu(cls, library: str, unsupported_precisions: tuple[Precision, ...] = ()) -> "Device":
        return cls(library, system_info.get_cpu_name(), tuple(system_info.get_cpu_flags()), unsupported_precisions)

    def __str__(self) -> str:
        return f"{self.processor} with {self.library}"


@dataclass(frozen=True)
class OnnxGraph:
    onnx: bytes
    precision: Precision
    weakly_typed: bytes | None = None  # the same graph without FP16 types; see Backend.needs_weakly_typed_graph
    max_batch_size: int | None = None  # if the batch axis is dynamic


@dataclass(frozen=True)
class CompiledModel:
    data: bytes
    typing_mode: str = ""  # how the compiler was told the precision


class Backend(ABC):
    """Stateless and picklable: `prepare_graph`, `finalize_graph` and `compile` run in a subprocess."""

    name: str  # the value of --backend
    title: str
    suffix: str  # of its artifact files
    is_gpu: bool
    precisions: tuple[Precision, ...]
    auto_precisions: tuple[Precision, ...]  # the order in which precision="auto" tries them
    quantization_scheme = QuantizationScheme()
    has_slow_build = False
    needs_weakly_typed_graph = False  # `compile` reads OnnxGraph.weakly_typed
    needs_fp16_baseline = False  # INT8 can be slower than FP16, so an INT8 build times both

    def is_available(self) -> bool:
        """Return whether "auto" may select this backend on this machine."""
        return True

    def is_artifact_path(self, path: Path) -> bool:
        return path.suffix.lower() == self.suffix

    @abstractmethod
    def find_device(self, target: str | None = None, library: str = "") -> Device:
        """Return the local device, or `target` to cross-compile. `library` is that of an existing artifact."""

    def prepare_graph(self, model: "ModelProto") -> "ModelProto":
        """Rewrite `model` before its precision is converted."""
        return model

    def finalize_graph(self, model: "ModelProto") -> "ModelProto":
        """Rewrite `model` after its precision is converted."""
        return model

    def compile(self, graph: OnnxGraph, device: Device) -> CompiledModel:
        """Return the artifact to cache. The default suits a runtime that loads ONNX directly."""
        return CompiledModel(graph.onnx)

    @abstractmethod
    def open_session(
        self, data: bytes, precision: Precision | None, device: Device, thread_count: int = 0, concurrency: int = 1
    ) -> "Session":
        """Load the artifact `data`. Up to `concurrency` sessions, this one and its clones, will run at once.

        Each may use `thread_count` CPU threads, or all cores if it is 0.
        """


class CpuBackend(Backend):
    is_gpu = False

    def prepare_graph(self, model: "ModelProto") -> "ModelProto":
        from edge.graph.resize import replace_resize_with_matmul

        return replace_resize_with_matmul(model)


class GpuBackend(Backend):
    is_gpu = True
    auto_precisions = (Precision.FP16,)

    def is_available(self) -> bool:
        return system_info.has_nvidia_gpu()

    def finalize_graph(self, model: "ModelProto") -> "ModelProto":
        from edge.graph.lstm import unroll_lstms

        return unroll_lstms(model)  # a loop cannot be captured in a CUDA graph


def get_cpu_weight_levels() -> int:
    """Return the largest INT8 weight. Without VNNI, x86 sums pairs of products in 16 bits, which 127 overflows."""
    is_x86 = platform.machine() in ("x86_64", "AMD64")
    has_vnni = any("vnni" in flag for flag in system_info.get_cpu_flags())
    return 63 if is_x86 and not has_vnni else 127
