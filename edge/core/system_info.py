"""Detects the NVIDIA GPU, the Jetson board and the CPU."""

import ctypes
import math
import os
import platform
import re
from pathlib import Path

ROOT = Path("/")
_GPU_DEVICE_NODES = ("dev/nvidia0", "dev/nvhost-gpu", "dev/nvgpu")


def read_system_file(path: str | Path) -> str:
    """Return the text of a /proc, /sys or /etc file, or "" if it cannot be read."""
    try:
        return (ROOT / path).read_text(errors="replace").strip("\0\n ")
    except OSError:
        return ""


def get_jetson_release() -> str:
    """Return the Jetson Linux (L4T) release, such as "36.4.3", or "" on any other machine."""
    match = re.search(r"R(\d+).*?REVISION: ([\d.]+)", read_system_file("etc/nv_tegra_release"))
    return f"{match[1]}.{match[2]}" if match else ""


def get_board_name() -> str:
    return read_system_file("sys/firmware/devicetree/base/model") or f"{platform.system()} {platform.machine()}"


def has_nvidia_gpu() -> bool:
    """Return True even if the driver is broken, so that the GPU's failure is reported instead of skipped."""
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        return False
    if any((ROOT / node).exists() for node in _GPU_DEVICE_NODES):
        return True
    try:
        return bool(ctypes.CDLL("nvcuda.dll" if os.name == "nt" else "libcuda.so.1").cuInit(0) == 0)
    except OSError:
        return False


def count_usable_cores() -> int:
    return get_cpu_quota() or _count_affinity_cores()


def get_cpu_quota() -> int:
    """Return the cgroup CPU quota (of a container or systemd unit) in cores, or 0 if it is not a limit."""
    cgroup_root = Path("sys/fs/cgroup")
    cgroup = Path(read_system_file("proc/self/cgroup").rpartition("0::/")[2])
    limits = [read_system_file(cgroup_root / ancestor / "cpu.max") for ancestor in (cgroup, *cgroup.parents)]
    limits.append(" ".join(read_system_file(cgroup_root / f"cpu/cpu.cfs_{name}_us") for name in ("quota", "period")))
    matches = filter(None, (re.fullmatch(r"(\d+) (\d+)", limit) for limit in limits))
    core_count = min((math.ceil(int(match[1]) / int(match[2])) for match in matches), default=0)
    return core_count if core_count < _count_affinity_cores() else 0


def _count_affinity_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def get_cpu_name() -> str:
    return _read_cpuinfo_field("model name") or platform.machine()


def get_cpu_flags() -> list[str]:
    return _read_cpuinfo_field("flags").split()


def _read_cpuinfo_field(name: str) -> str:
    match = re.search(rf"^{name}\s*: (.*)$", read_system_file("proc/cpuinfo"), re.MULTILINE)
    return match[1] if match else ""
