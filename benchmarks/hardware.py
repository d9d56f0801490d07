"""Describes the hardware and software that a report was measured on."""

import contextlib
import os
import platform
import re
from importlib import metadata
from pathlib import Path

from edge.backends.cuda import describe_gpu, open_cuda
from edge.backends.tensorrt.library import list_installed_packages
from edge.core import system_info
from edge.core.errors import SaliencyError

_CPU_FLAGS = ("avx2", "avx512f", "avx512_vnni", "avx512_bf16")
_PACKAGES = (
    "edge-saliency",
    "torch",
    "openvino",
    "onnxruntime",
    "onnxruntime-gpu",
    "warp-lang",
    "av",
    "opencv-python-headless",
)


def describe_machine() -> dict[str, str]:
    flags = [flag for flag in _CPU_FLAGS if flag in system_info.get_cpu_flags()]
    cpu = ", ".join([system_info.get_cpu_name(), f"{os.cpu_count()} cores", *flags])
    description = {"Board": system_info.get_board_name(), "CPU": cpu, "GPU": "none"}
    if system_info.has_nvidia_gpu():
        try:
            with contextlib.closing(open_cuda()) as cuda:
                description["GPU"] = describe_gpu(cuda)
        except SaliencyError as error:
            description["GPU"] = str(error)
    if system_info.get_jetson_release():
        description |= _describe_jetson()
    description["Python"] = platform.python_version()
    for package in _PACKAGES:
        with contextlib.suppress(metadata.PackageNotFoundError):
            description[package] = metadata.version(package)
    tensorrt_packages = list_installed_packages()
    return description | {name: version for name, version in tensorrt_packages.items() if not name.endswith("-libs")}


def _describe_jetson() -> dict[str, str]:
    read_file = system_info.read_system_file
    mode_id = re.search(r"pmode:0*(\d+)", read_file("var/lib/nvpmodel/status"))
    mode = mode_id and re.search(rf"POWER_MODEL ID={mode_id[1]} NAME=(\S+)", read_file("etc/nvpmodel.conf"))
    description = {"Jetson Linux": system_info.get_jetson_release(), "Power mode": mode[1] if mode else "unknown"}
    cpufreq = Path("sys/devices/system/cpu/cpu0/cpufreq")
    clock_limits = {"CPU clock": [read_file(cpufreq / f"scaling_{limit}_freq") + "000" for limit in ("min", "max")]}
    for directory in sorted((system_info.ROOT / "sys/class/devfreq").glob("*")):
        if re.search("gpu|ga10b", directory.name):
            clock_limits.setdefault("GPU clock", [read_file(directory / f"{limit}_freq") for limit in ("min", "max")])
    for name, limits in clock_limits.items():
        min_mhz, max_mhz = (int(hertz or 0) // 10**6 for hertz in limits)
        description[name] = f"fixed at {max_mhz} MHz" if min_mhz == max_mhz else f"{min_mhz} to {max_mhz} MHz"
    return description
