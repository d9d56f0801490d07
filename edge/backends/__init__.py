"""The backend registry. A backend's module is imported only when that backend is a candidate."""

import logging
import pkgutil
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from edge.backends.base import Backend
from edge.core.errors import AccuracyError, BackendError, InputError
from edge.model.precision import AUTO, Precision

log = logging.getLogger("edge.backends")

T = TypeVar("T")

# In order of preference. The last is the reference: it executes any graph exactly as written.
BACKENDS = {
    "tensorrt": "edge.backends.tensorrt.backend:BACKEND",
    "cuda": "edge.backends.onnxruntime_cuda:BACKEND",
    "openvino": "edge.backends.openvino:BACKEND",
    "onnxruntime": "edge.backends.onnxruntime:BACKEND",
}
CPU = "cpu"
BACKEND_CHOICES = (AUTO, CPU, *BACKENDS)


def get_backend(name: str) -> Backend:
    backend: Backend = pkgutil.resolve_name(BACKENDS[name])
    return backend


def list_cpu_backends() -> list[Backend]:
    """Return the available CPU backends, in order of preference."""
    return [backend for backend in map(get_backend, BACKENDS) if not backend.is_gpu and backend.is_available()]


def can_use_gpu(name: str) -> bool:
    return name == AUTO or (name in BACKENDS and get_backend(name).is_gpu)


def select_backend(name: str, precision: Precision | None = None, model_path: Path = Path()) -> Backend:
    """Return the backend called `name` or, for "auto" and "cpu", the fastest one that is usable on this machine."""
    return run_with_fallback(name, precision, model_path, lambda backend: backend)


def run_with_fallback(name: str, precision: Precision | None, model_path: Path, action: Callable[[Backend], T]) -> T:
    """Call `action` with each candidate for `name` until one call succeeds. Only "auto" has several candidates."""
    *gpu_backends, last_backend = _list_candidates(name, precision, model_path)
    for backend in gpu_backends:
        try:
            if problems := backend.find_device().problems:
                raise BackendError(" ".join(problems))
            return action(backend)
        except (BackendError, AccuracyError) as error:
            log.warning("Skipped the %s backend. %s", backend.name, str(error))
    return action(last_backend)


def _list_candidates(name: str, precision: Precision | None, model_path: Path) -> list[Backend]:
    if name not in BACKEND_CHOICES:
        raise InputError(f"backend={name!r} is not valid. Choose one of: {', '.join(BACKEND_CHOICES)}.")
    backends = list(map(get_backend, BACKENDS))
    for backend in backends:
        if backend.is_artifact_path(model_path):
            if name not in (AUTO, backend.name):
                onnx_path = model_path.with_suffix(".onnx")
                raise InputError(f"{model_path} runs only on {backend.title}. For backend={name!r}, use {onnx_path}.")
            return [backend]
    if name in BACKENDS:
        return [get_backend(name)]
    gpu_backends = [backend for backend in backends if name == AUTO and backend.is_gpu and backend.is_available()]
    cpu_backends = list_cpu_backends()
    capable_backends = (backend for backend in cpu_backends if precision in (None, *backend.precisions))
    return [*gpu_backends, next(capable_backends, cpu_backends[0])]
