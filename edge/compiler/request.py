"""The input and the results of a build."""

from dataclasses import dataclass
from functools import partial

from edge.backends import AUTO
from edge.backends.base import Backend, Device, OnnxGraph
from edge.backends.pool import SessionPools
from edge.backends.session import Session
from edge.compiler.record import Artifact
from edge.core.errors import InputError
from edge.model.files import ModelFiles
from edge.model.interface import NATIVE_INTERFACE, Interface
from edge.model.precision import Precision
from edge.model.spec import MAX_BATCH_SIZE, ModelSpec


@dataclass(frozen=True)
class BuildRequest:
    model: ModelFiles
    backend: str = AUTO
    precision: Precision | None = None  # None is "auto"
    batch_size: int = 1  # for a GPU; an ONNX file with a static batch size keeps that size
    thread_count: int = 0  # for a CPU; 0 is all cores
    target: str | None = None  # a GPU to cross-compile for
    interface: Interface = NATIVE_INTERFACE  # of a TensorRT engine; `batch_size` is the maximum of a dynamic batch

    def __post_init__(self) -> None:
        if not 1 <= self.batch_size <= MAX_BATCH_SIZE:
            raise InputError(f"batch_size={self.batch_size} is not valid. Use a batch size from 1 to {MAX_BATCH_SIZE}.")


@dataclass(frozen=True)
class BuildResult:
    """A new artifact, and the graph that it was compiled from."""

    artifact: Artifact
    graph: OnnxGraph
    session: Session | None = None  # open, unless the artifact was cross-compiled


@dataclass(frozen=True)
class LoadedModel:
    """A validated artifact with an open session."""

    backend: Backend
    device: Device
    data: bytes
    precision: Precision | None  # None for an engine file without a build record
    spec: ModelSpec
    session: Session
    thread_count: int

    def create_pools(self) -> SessionPools:
        """Call this once: the pools take ownership of `session`."""
        open_session = partial(self.backend.open_session, self.data, self.precision, self.device)
        return SessionPools(self.session, open_session, self.backend.is_gpu, self.thread_count)
