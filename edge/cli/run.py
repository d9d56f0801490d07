"""Segment the salient object in cameras, streams, videos, images or directories."""

import argparse
import logging
import os
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from typing import Any

import cv2

from edge.core.errors import InputError
from edge.core.logs import enable_timestamps
from edge.core.options import add_options, format_flag, list_options, read_options
from edge.core.overwrite import OverwritePolicy, reject_url
from edge.core.stdout import is_standard_output, reserve_stdout
from edge.core.types import PathLike
from edge.jobs.directory import run_directory_job
from edge.jobs.live import LiveJob, assign_outputs, run_live_job
from edge.jobs.options import InputOptions, ModelOptions, OutputOptions
from edge.jobs.tasks import create_tasks, get_default_output, is_file_job
from edge.jobs.worker import JobOptions
from edge.model.spec import MAX_BATCH_SIZE
from edge.postprocess.options import DetectionOptions, add_detection_arguments
from edge.postprocess.reframing.options import ReframingOptions
from edge.sinks import parse_output
from edge.sinks.directory import IMAGE_FORMATS
from edge.sources.base import Source
from edge.sources.registry import describe_source_types, parse_source
from edge.views import View, add_view_arguments, create_view

log = logging.getLogger("edge.run")

DEFAULT_SOURCE = "0"
DIRECTORY_BATCH_SIZE = 8
MIN_BATCHED_FILE_COUNT = 256  # for fewer files, building a batched engine costs more than it saves
LONG_RUN_SECONDS = 60  # after this, every run's log has timestamps
_LIVE_ONLY_OPTIONS = ("size", "rate", "preview", "window", "status_port")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("sources", nargs="*", metavar="SOURCE", help=f"{describe_source_types()}; default: camera 0")
    output_group = parser.add_argument_group("output")
    output_help = 'a video, image or directory, rtsp:// or rtp://, "appsrc ! ..." or - for standard output'
    output_group.add_argument("-o", "--output", type=parse_output, action="append", default=[], help=output_help)
    add_view_arguments(output_group)
    add_options(output_group, OutputOptions)
    add_options(parser.add_argument_group("reframing"), ReframingOptions)
    add_detection_arguments(parser)
    add_options(parser.add_argument_group("model"), ModelOptions)
    add_options(parser.add_argument_group("input"), InputOptions)


def run_command(arguments: argparse.Namespace) -> None:
    cv2.setNumThreads(1)  # each stage of a run has its own threads, with which OpenCV's would compete
    enable_timestamps(LONG_RUN_SECONDS)
    _check_options(arguments)
    sources = [parse_source(source, arguments.size, arguments.rate) for source in arguments.sources or [DEFAULT_SOURCE]]
    view = create_view(arguments, is_cropped=arguments.crop is not None)
    if is_file_job(sources, arguments.output):
        _run_on_files(sources, view, arguments)
    else:
        _run_on_streams(sources, view, arguments)


def _check_options(arguments: argparse.Namespace) -> None:
    """Refuse what would otherwise fail only after the model has been built."""
    if arguments.json:
        reject_url(arguments.json)
        if is_standard_output(arguments.json) and any(is_standard_output(output.target) for output in arguments.output):
            raise InputError("-o - and --json - cannot share standard output. Write one of them to a file.")
    if arguments.status_port is None and arguments.status_host != OutputOptions.status_host:
        raise InputError(f"--status-host {arguments.status_host} needs --status-port.")


def _run_on_streams(sources: list[Source], view: View, arguments: argparse.Namespace) -> None:
    if arguments.ray is not None:
        raise InputError("--ray is for directories and images. Omit it, or put the videos in a directory.")
    if arguments.format:
        raise InputError(f"--format {arguments.format} is for a job that writes image inputs to a directory. Omit it.")
    outputs = assign_outputs(sources, arguments.output)
    output_options = read_options(OutputOptions, arguments)
    targets = [output.target for output in outputs]
    _check_output_files(arguments, targets, [source.location for source in sources])
    input_options = read_options(InputOptions, arguments)
    job = LiveJob(sources, outputs, view, input_options, output_options, _read_detection_options(arguments))
    model_options = _read_model_options(arguments, default_batch_size=min(len(sources), MAX_BATCH_SIZE))
    model_options.reframing.require_video_support()
    writes_to_stdout = any(map(is_standard_output, filter(None, [arguments.json, *targets])))
    with reserve_stdout() if writes_to_stdout else nullcontext(), model_options.open() as saliency:
        run_live_job(saliency, job)


def _run_on_files(sources: list[Source], view: View, arguments: argparse.Namespace) -> None:
    if len(arguments.output) > 1:
        raise InputError(f"-o is given {len(arguments.output)} times, but images go to one directory. Give -o once.")
    image_suffix = IMAGE_FORMATS[arguments.format or "png"]
    if arguments.output:
        output = arguments.output[0]
    else:
        output = None if arguments.json else parse_output(get_default_output(sources, view, image_suffix))
    tasks = create_tasks(sources, output, view, image_suffix, bool(arguments.output))[: arguments.frames]
    if arguments.format and tasks[0].is_explicit_output:
        raise InputError(f"The suffix of -o {output.target} sets the format. Omit --format {arguments.format}.")
    output_paths = [task.output_path for task in tasks if task.output_path]
    _check_output_files(arguments, output_paths, [task.input_path for task in tasks])
    model_options = _read_model_options(arguments, DIRECTORY_BATCH_SIZE if len(tasks) >= MIN_BATCHED_FILE_COUNT else 1)
    model_options = replace(model_options, detection_options=_read_single_detection_options(arguments))
    for name in _LIVE_ONLY_OPTIONS:
        value = getattr(arguments, name)
        if value is not None and value is not False:  # port 0 is a value
            log.warning("%s is ignored for images and directories.", format_flag(name))
    collect_regions = bool(arguments.json)
    job_options = JobOptions(model_options, view, collect_regions, arguments.smooth, arguments.reuse, arguments.audio)
    run_directory_job(tasks, job_options, arguments.json, arguments.ray)


def _read_model_options(arguments: argparse.Namespace, default_batch_size: int) -> ModelOptions:
    return replace(
        read_options(ModelOptions, arguments),
        batch_size=arguments.batch_size or default_batch_size,
        reframing=read_options(ReframingOptions, arguments),
    )


def _read_detection_options(arguments: argparse.Namespace) -> dict[str, list[Any]]:
    """Return the values of each option that is given."""
    names = [option.name for option in list_options(DetectionOptions)]
    return {name: getattr(arguments, name) for name in names if getattr(arguments, name)}


def _read_single_detection_options(arguments: argparse.Namespace) -> dict[str, Any]:
    options = _read_detection_options(arguments)
    for name, values in options.items():
        if len(values) > 1:
            flag = format_flag(name)
            raise InputError(f"{flag} is given {len(values)} times, but a job over images is one source. Give it once.")
    return {name: value for name, (value,) in options.items()}


def _check_output_files(arguments: argparse.Namespace, outputs: Sequence[PathLike], inputs: Sequence[PathLike]) -> None:
    if arguments.json and os.path.realpath(arguments.json) in map(os.path.realpath, outputs):
        raise InputError(f"{arguments.json} is given for both --json and -o. Give each its own file.")
    option_inputs = [arguments.model, arguments.ranges, arguments.background, *(arguments.empty_scene or [])]
    OverwritePolicy([*inputs, *option_inputs]).check(*outputs, *filter(None, [arguments.json]))
