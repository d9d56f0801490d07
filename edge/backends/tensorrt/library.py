"""Imports TensorRT or TensorRT-RTX, and receives its log messages."""

import enum
import functools
import importlib
import importlib.util
import logging
import re
from collections import deque
from importlib import metadata
from types import ModuleType
from typing import SupportsInt

from edge.core import system_info
from edge.core.errors import MissingLibraryError

log = logging.getLogger("edge.tensorrt")

MIN_VERSION = (10, 3)


class Library(enum.Enum):
    """The values are module names."""

    CLASSIC = "tensorrt"
    RTX = "tensorrt_rtx"

    @classmethod
    def from_description(cls, description: str) -> "Library":
        """Parse the output of `describe`."""
        return cls.RTX if description.startswith(cls.RTX.value) else cls.CLASSIC

    @classmethod
    def find_installed(cls, *libraries: "Library") -> "Library":
        for library in libraries:
            if importlib.util.find_spec(library.value):
                return library
        title = "TensorRT" if cls.CLASSIC in libraries else "TensorRT-RTX"
        raise MissingLibraryError(f"{title} is not installed. {_format_remedy(*libraries)}")

    @property
    def extra(self) -> str:
        return "rtx" if self is Library.RTX else "tensorrt"

    def load(self) -> ModuleType:
        try:
            module = importlib.import_module(self.value)
        except (ImportError, OSError) as error:
            raise MissingLibraryError(f"{self.value} does not load ({error}). {_format_remedy(self)}") from error
        if self is Library.CLASSIC and get_version(module) < MIN_VERSION:
            raise MissingLibraryError(
                f"TensorRT {module.__version__} is not supported: 10.3 or later is required. {_format_remedy(self)}"
            )
        return module

    def describe(self) -> str:
        return f"{self.value} {self.load().__version__}"

    def get_cuda_major_version(self) -> int | None:
        """Return the CUDA version that pip's libraries need, or None for JetPack's, which match their driver."""
        pattern = rf"{self.value.replace('_', '-')}-cu(\d+)-libs"
        matches = [match for name in list_installed_packages() if (match := re.fullmatch(pattern, name))]
        return max((int(match[1]) for match in matches), default=None)


def list_installed_packages() -> dict[str, str]:
    """Return the versions of TensorRT's installed packages, whose names differ by library and by CUDA release."""
    suffixes = ("", "-cu12", "-cu13", "-cu12-libs", "-cu13-libs")
    names = [stem + suffix for stem in ("tensorrt", "tensorrt-rtx") for suffix in suffixes]
    return {name: package.version for name in names for package in metadata.distributions(name=name)}


def get_version(module: ModuleType) -> tuple[int, ...]:
    return tuple(int(part) for part in module.__version__.split(".")[:2])


def _format_remedy(*libraries: Library) -> str:
    if system_info.get_jetson_release():
        return (
            "On a Jetson it comes with JetPack 6.1 or later: sudo apt install python3-libnvinfer, and create the "
            "environment with python3 -m venv --system-site-packages. To run without TensorRT, use --backend cpu."
        )
    commands = {
        Library.CLASSIC: 'pip install ".[tensorrt]"',
        Library.RTX: 'pip install ".[rtx]" (RTX cards, and builds with no GPU)',
    }
    return (
        f"In the checkout, run: {', or '.join(commands[library] for library in libraries)}. With a driver older than "
        "r580, add -cu12 to the extra's name. To run without TensorRT, use --backend cpu."
    )


class MessageLog:
    """Keeps TensorRT's latest errors for exception messages, and logs its other messages at the DEBUG level."""

    def __init__(self, trt: ModuleType) -> None:
        errors: deque[str] = deque(maxlen=3)

        class Logger(trt.ILogger):  # type: ignore[name-defined]
            def log(self, severity: SupportsInt, message: str) -> None:
                if int(severity) <= int(trt.ILogger.Severity.ERROR):
                    errors.append(message)
                else:
                    log.debug(message)

        self._errors = errors
        self.logger = Logger()

    def clear(self) -> None:
        self._errors.clear()

    def format_errors(self) -> str:
        return " ".join(self._errors) or "no error was logged."


@functools.cache
def get_message_log(trt: ModuleType) -> MessageLog:
    """TensorRT keeps its first logger for the lifetime of the process, so there is only one."""
    return MessageLog(trt)
