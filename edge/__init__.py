"""Salient-object masks for live video, on TensorRT or the CPU."""

import importlib
from typing import TYPE_CHECKING

from edge.core.dependencies import require_opencv
from edge.core.errors import AccuracyError, BackendError, InputError, SaliencyError

if TYPE_CHECKING:
    from edge.inference.result import Result
    from edge.inference.saliency import Saliency
    from edge.media.image_reader import read_picture
    from edge.media.image_writer import write_picture
    from edge.postprocess.regions import Region
    from edge.sinks import open_sink
    from edge.sources.base import Notice
    from edge.views import View

__all__ = [
    "AccuracyError",
    "BackendError",
    "InputError",
    "Notice",
    "Region",
    "Result",
    "Saliency",
    "SaliencyError",
    "View",
    "open_sink",
    "read_picture",
    "write_picture",
]

# Imported on first use, so that `doctor` and the commands' error messages work even if OpenCV fails to load.
_LAZY_EXPORTS = {
    "Notice": "edge.sources.base",
    "Region": "edge.postprocess.regions",
    "Result": "edge.inference.result",
    "Saliency": "edge.inference.saliency",
    "View": "edge.views",
    "open_sink": "edge.sinks",
    "read_picture": "edge.media.image_reader",
    "write_picture": "edge.media.image_writer",
}


def __getattr__(name: str) -> object:
    if name not in _LAZY_EXPORTS:
        raise AttributeError(f"module 'edge' has no attribute {name!r}")
    require_opencv()
    return getattr(importlib.import_module(_LAZY_EXPORTS[name]), name)


def __dir__() -> list[str]:
    return __all__
