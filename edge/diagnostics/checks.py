"""The checks of `doctor`. Each imports the library that it tests, so that one broken library fails only its own."""

import os
import pkgutil
import platform
import shutil
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from importlib import metadata
from typing import NamedTuple

from edge.core import system_info
from edge.core.cache import get_cache_directory
from edge.core.dependencies import require_opencv
from edge.core.disk_space import find_existing_ancestor
from edge.core.errors import BackendError, InputError, MissingLibraryError, SaliencyError
from edge.core.subprocess_runner import run_in_subprocess

_JETPACK_VERSIONS = {"32": "4", "35": "5", "36": "6", "38": "7", "39": "7"}  # by Jetson Linux release
_MIN_JETSON_RELEASE = (36, 4)
_MIN_FREE_BYTES = 200e6
_PACKAGES = ("edge-saliency", "numpy", "av", "onnx", "cuda-bindings", "pycuda", "warp-lang")


class Finding(NamedTuple):
    check_name: str
    message: str
    is_problem: bool

    def __str__(self) -> str:
        return f"{'PROBLEM' if self.is_problem else 'ok':9}{self.check_name:12}{self.message}"


def _describe_board() -> str:
    return f"{system_info.get_board_name()}, {system_info.get_cpu_name()}, {os.cpu_count()} cores"


def _check_jetpack() -> str:
    release = system_info.get_jetson_release()
    if not release:
        return "not a Jetson"
    details = f"JetPack {_JETPACK_VERSIONS.get(release.split('.')[0], 'unknown')}, Jetson Linux {release}"
    if tuple(map(int, release.split(".")[:2])) < _MIN_JETSON_RELEASE:
        raise BackendError(
            f"{details} has a TensorRT older than 10.3. Flash JetPack 6.1 or later, or use --backend cpu."
        )
    return details


def _describe_python() -> str:
    installed = {name: package.version for name in _PACKAGES for package in metadata.distributions(name=name)}
    return ", ".join([platform.python_version(), *(f"{name} {version}" for name, version in installed.items())])


def _check_opencv() -> str:
    require_opencv()
    import cv2

    from edge.sources.gstreamer import GSTREAMER_REMEDY, has_gstreamer

    details = f"{cv2.__version__} at {os.path.dirname(cv2.__file__)}"
    if has_gstreamer():
        return f"{details}, with GStreamer"
    problem = f"{details}, without GStreamer, which csi:// and pipelines need. {GSTREAMER_REMEDY}"
    if system_info.get_jetson_release():
        raise BackendError(problem)
    return problem


def _check_cuda() -> str:
    if not system_info.has_nvidia_gpu():
        return "no NVIDIA GPU, so the CPU is used. In a container, pass --gpus all or --runtime nvidia"
    from edge.backends.cuda import describe_gpu, open_cuda

    with closing(open_cuda()) as cuda:
        gpu_type = "integrated" if cuda.is_integrated else "discrete"
        return (
            f"{describe_gpu(cuda)}, {gpu_type}, with a CUDA {cuda.driver_version} driver, through {cuda.package_name}"
        )


def _check_tensorrt() -> str:
    from edge.backends.tensorrt.device import find_local_gpu
    from edge.backends.tensorrt.library import Library, list_installed_packages

    packages = ", ".join(list_installed_packages()) or "the system"
    has_gpu = system_info.has_nvidia_gpu()
    try:
        library = Library.find_installed(*Library)
        if not has_gpu:
            return f"{library.describe()}, from {packages}"
    except MissingLibraryError as error:
        return f"{'optional beside the cuda backend' if has_gpu else 'not needed with no GPU'}. {error}"
    device = find_local_gpu()
    details = f"{device.library}, from {packages}"
    if device.problems:
        raise BackendError(f"{details}. {' '.join(device.problems)}")
    return details


def _check_cuda_provider() -> str:
    require_opencv()
    from edge.backends import onnxruntime_cuda

    try:
        onnxruntime_cuda.require_provider()
    except MissingLibraryError as error:
        if onnxruntime_cuda.is_gpu_package_installed():
            raise
        return f"{'optional beside TensorRT' if system_info.has_nvidia_gpu() else 'not needed with no GPU'}. {error}"
    return f"ONNX Runtime has {onnxruntime_cuda.PROVIDER}"


def _run_gpu_check(function_name: str) -> str:
    """Each runs in a subprocess, so that a crash in the driver is reported as a finding."""
    if not system_info.has_nvidia_gpu():
        return "not tried with no GPU"
    require_opencv()
    return str(run_in_subprocess(pkgutil.resolve_name(f"edge.diagnostics.gpu_checks:{function_name}")))


def _check_cpu_backends() -> str:
    require_opencv()
    from edge.backends import list_cpu_backends

    return ", ".join(backend.find_device().library for backend in list_cpu_backends())


def _check_cameras() -> str:
    nodes = sorted((system_info.ROOT / "dev").glob("video*"))
    if denied_paths := [str(node) for node in nodes if not os.access(node, os.R_OK | os.W_OK)]:
        raise InputError(
            f"no access to {', '.join(denied_paths)}. Run: sudo usermod -aG video $USER, and log in again."
        )
    names = [system_info.read_system_file(f"sys/class/video4linux/{node.name}/name") for node in nodes]
    cameras = [f"/dev/{node.name} ({name})" for node, name in zip(nodes, names, strict=True)]
    return ", ".join(cameras) or "none found. Connect one, or try: edge-saliency run demo"


def _check_cache() -> str:
    directory = get_cache_directory()
    existing_path = find_existing_ancestor(directory.absolute())
    byte_count = sum(path.stat().st_size for path in directory.glob("*") if path.is_file())
    details = f"{directory}, {byte_count / 1e6:.0f} MB"
    if not existing_path.is_dir() or not os.access(existing_path, os.W_OK):
        return f"{details}, read-only: missing entries are rebuilt at every start. EDGE_SALIENCY_CACHE moves it"
    if shutil.disk_usage(existing_path).free < _MIN_FREE_BYTES:
        raise InputError(f"{details}, and its disk is almost full. Free some space, or set EDGE_SALIENCY_CACHE.")
    return details


_CHECKS: dict[str, Callable[[], str]] = {
    "Board": _describe_board,
    "JetPack": _check_jetpack,
    "Python": _describe_python,
    "OpenCV": _check_opencv,
    "CUDA": _check_cuda,
    "TensorRT": _check_tensorrt,
    "Provider": _check_cuda_provider,
    "Engine": partial(_run_gpu_check, "check_engine"),
    "CUDA graph": partial(_run_gpu_check, "check_graph_capture"),
    "Kernels": partial(_run_gpu_check, "check_kernels"),
    "Codecs": partial(_run_gpu_check, "check_codecs"),
    "CPU runtime": _check_cpu_backends,
    "Cameras": _check_cameras,
    "Cache": _check_cache,
}


def run_checks() -> Iterator[Finding]:
    for name, check in _CHECKS.items():
        try:
            yield Finding(name, check(), is_problem=False)
        except Exception as error:  # any failure belongs in the report
            error_type = "" if isinstance(error, SaliencyError) else f"{type(error).__name__}: "
            yield Finding(name, f"{error_type}{error}", is_problem=True)
