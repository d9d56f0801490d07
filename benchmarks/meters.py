"""Measures memory use and power draw."""

import contextlib
import functools
import re
import threading
from collections.abc import Callable
from typing import Any

import psutil

from edge.backends.cuda import open_cuda
from edge.core import system_info
from edge.core.errors import BackendError

_INPUT_RAILS = ("VDD_IN", "VIN")
_SAMPLE_INTERVAL_SECONDS = 0.05


def read_peak_host_mb() -> float:
    """Return this process's peak RSS. getrusage would include the parent's peak, which is inherited across exec."""
    match = re.search(r"VmHWM:\s+(\d+)", system_info.read_system_file("proc/self/status"))
    return (int(match[1]) * 1024 if match else psutil.Process().memory_info().rss) / 1e6


def read_gpu_mb() -> float | None:
    """Return the GPU memory used by all processes, or None if it is unavailable. A runner's use is the increase."""
    if match := re.search(r"NvMapMemUsed:\s+(\d+)", system_info.read_system_file("proc/meminfo")):
        return int(match[1]) * 1024 / 1e6
    return _query_nvml(lambda nvml, device: nvml.nvmlDeviceGetMemoryInfo(device).used / 1e6)


def read_board_watts(is_gpu: bool) -> float | None:
    """Return a Jetson's input power or, if `is_gpu`, a discrete GPU's power. None if neither is available."""
    rails = _read_power_rails()
    if not rails:
        return _query_nvml(lambda nvml, device: nvml.nvmlDeviceGetPowerUsage(device) / 1000) if is_gpu else None
    return next((rails[name] for name in _INPUT_RAILS if name in rails), sum(rails.values()))


def _read_power_rails() -> dict[str, float]:
    """Return watts by rail, from a Jetson's INA3221 monitors and from Thor's INA238, which measures its input."""
    rails = {}
    for label in system_info.ROOT.glob("sys/bus/i2c/drivers/ina3221/*/hwmon/hwmon*/in[1-3]_label"):
        channel = label.name.removeprefix("in").removesuffix("_label")
        millivolts = system_info.read_system_file(label.with_name(f"in{channel}_input"))
        milliamps = system_info.read_system_file(label.with_name(f"curr{channel}_input"))
        if millivolts and milliamps:
            rails[system_info.read_system_file(label)] = int(millivolts) * int(milliamps) / 1e6
    rails.pop("VDDQ_VDD2_1V8AO", None)  # part of AGX Orin's VIN_SYS_5V0
    for power_input in system_info.ROOT.glob("sys/bus/i2c/drivers/ina238/*/hwmon/hwmon*/power1_input"):
        if microwatts := system_info.read_system_file(power_input):
            rails["VIN"] = int(microwatts) / 1e6
    return rails


def _query_nvml(query: Callable[[Any, Any], float]) -> float | None:
    """NVML ignores CUDA_VISIBLE_DEVICES, so the GPU in use is looked up by its PCI address."""
    with contextlib.suppress(ImportError, BackendError):
        import pynvml

        with contextlib.suppress(pynvml.NVMLError):
            pynvml.nvmlInit()
            return float(query(pynvml, pynvml.nvmlDeviceGetHandleByPciBusId(_get_pci_bus_id())))
    return None


@functools.cache
def _get_pci_bus_id() -> str:
    with contextlib.closing(open_cuda()) as cuda:
        return cuda.pci_bus_id


class PowerMeter:
    """A context manager that samples the board's power. `watts` is the mean."""

    def __init__(self, is_gpu: bool = False) -> None:
        self._is_gpu = is_gpu
        self._readings: list[float] = []
        self._stop_event = threading.Event()
        self._thread = threading.Thread(target=self._sample_power, daemon=True)

    def __enter__(self) -> "PowerMeter":
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop_event.set()
        self._thread.join()

    @property
    def watts(self) -> float | None:
        return sum(self._readings) / len(self._readings) if self._readings else None

    def _sample_power(self) -> None:
        while (watts := read_board_watts(self._is_gpu)) is not None:
            self._readings.append(watts)
            if self._stop_event.wait(_SAMPLE_INTERVAL_SECONDS):
                return
