"""The options of the run command. Those of views and of detection are declared in their own classes."""

import argparse
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from edge.backends import AUTO, BACKEND_CHOICES
from edge.core.options import (
    INPUT_SIZE_HELP,
    declare_option,
    list_options,
    make_positive_parser,
    parse_port,
    parse_size,
)
from edge.core.types import Size
from edge.inference.saliency import Saliency
from edge.model.precision import PRECISION_CHOICES
from edge.model.registry import BUNDLED_MODELS, DEFAULT_MODEL
from edge.model.spec import MAX_BATCH_SIZE
from edge.postprocess.reframing.options import ReframingOptions
from edge.postprocess.resampling import EDGES_CHOICES
from edge.server.access import LOOPBACK_HOST
from edge.sinks.directory import IMAGE_FORMATS
from edge.sources.base import MAX_FRAME_RATE

_parse_count = make_positive_parser(int)
_parse_batch_size = make_positive_parser(int, MAX_BATCH_SIZE)
_parse_frame_rate = make_positive_parser(float, MAX_FRAME_RATE)


@dataclass(frozen=True)
class ModelOptions:
    """The arguments of `Saliency`, in a form that can be sent to another process."""

    model: str | None = declare_option(
        None,
        f"{', '.join(BUNDLED_MODELS)}, a checkpoint, or an .onnx or .engine file; "
        f"default: {DEFAULT_MODEL}, or the model that --ranges belongs to",
    )
    backend: str = declare_option(AUTO, "default: %(default)s", choices=BACKEND_CHOICES)
    precision: str = declare_option(AUTO, "default: %(default)s", choices=PRECISION_CHOICES)
    batch_size: int | None = declare_option(
        None, "frames in one GPU call; default: the source count", "--batch", type=_parse_batch_size
    )
    edges: str = declare_option(AUTO, "mask upsampling; auto refines still images", choices=EDGES_CHOICES)
    ranges: Path | None = declare_option(None, "a file from edge-saliency calibrate; implies INT8", type=Path)
    input_size: Size | None = declare_option(None, INPUT_SIZE_HELP, type=parse_size, metavar="WxH")
    threads: int = declare_option(0, "maximum CPU inference threads; default: every core", type=_parse_count)
    reframing: ReframingOptions = field(default_factory=ReframingOptions)
    detection_options: Mapping[str, Any] = field(default_factory=dict)

    def open(self) -> Saliency:
        arguments = {option.name: getattr(self, option.name) for option in list_options(ModelOptions)}
        return Saliency(**arguments, **vars(self.reframing), **self.detection_options)


@dataclass(frozen=True)
class InputOptions:
    frames: int | None = declare_option(None, "maximum frame count of each source", type=_parse_count)
    size: Size | None = declare_option(None, "a camera's resolution", type=parse_size, metavar="WxH")
    rate: float | None = declare_option(None, "a camera's frame rate", "--rate", "--fps", type=_parse_frame_rate)
    smooth: bool = declare_option(True, "disable temporal smoothing of video masks", "--no-smooth")
    reuse: bool = declare_option(True, "run inference on unchanged frames too", "--no-reuse")
    audio: bool | None = declare_option(
        None,
        "copy the audio to video outputs; default: on for files, off for live sources",
        action=argparse.BooleanOptionalAction,
    )
    ray: str | None = declare_option(
        None, "run a directory job on Ray, locally or on that cluster", nargs="?", const="local", metavar="ADDRESS"
    )


@dataclass(frozen=True)
class OutputOptions:
    json: Path | None = declare_option(
        None, "write each frame's regions as a JSON line; - is standard output", type=Path, metavar="FILE"
    )
    format: str | None = declare_option(None, "of the images that a job writes; default: png", choices=IMAGE_FORMATS)
    headless: bool = declare_option(False, "serve no preview page")
    preview: str | None = declare_option(None, "the preview's address; default: 127.0.0.1:8080", metavar="HOST:PORT")
    window: bool = declare_option(False, "show a native window instead of the preview page")
    status_port: int | None = declare_option(
        None, "serve /health and /metrics; 0 takes a free port", type=parse_port, metavar="PORT"
    )
    status_host: str = declare_option(LOOPBACK_HOST, "for --status-port; default: %(default)s", metavar="HOST")

    @property
    def serves_preview(self) -> bool:
        return bool(self.preview) or not (self.headless or self.window)
