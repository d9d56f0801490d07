"""Time each model against PyTorch, a baseline ONNX export and rembg, in interleaved rounds."""

import argparse
import logging
import tempfile
from collections.abc import Container, Sequence
from pathlib import Path

from benchmarks.accuracy.scoring import Scorer
from benchmarks.hardware import describe_machine
from benchmarks.options import add_report_arguments
from benchmarks.speed.cases import CaseBuilder
from benchmarks.speed.end_to_end import Video, prepare_video, time_commands
from benchmarks.speed.measure import measure_cases
from benchmarks.speed.profiling import measure_batch_sizes, measure_default_stages, measure_source_counts, measure_views
from benchmarks.speed.report import write_report
from benchmarks.speed.results import ModelResults, SpeedResults
from benchmarks.speed.scope import ReportScope, Table, add_scope_arguments, read_scope
from calib.calibrate import calibrate
from convert.exporting.model_selection import ModelSelection
from convert.training.datasets import Sample, open_dataset
from edge.backends import AUTO, BACKEND_CHOICES, select_backend
from edge.backends.base import Backend
from edge.core.errors import BackendError, InputError
from edge.core.options import make_positive_parser
from edge.core.overwrite import ALWAYS_REPLACE
from edge.core.subprocess_runner import run_in_subprocess
from edge.graph.load import load_graph
from edge.graph.metadata import read_model_spec
from edge.jobs.options import ModelOptions
from edge.model.registry import ARCHITECTURES, BUNDLED_MODELS

log = logging.getLogger("edge.bench")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    names = ", ".join(ARCHITECTURES)
    add_report_arguments(parser, f"{names} (untrained unless bundled or with --weights), a checkpoint or an .onnx file")
    add_scope_arguments(parser)
    add("--calib", help="images to calibrate INT8 on, instead of --ranges")
    add("--data", type=Path, metavar="DATASET", help="images with ground-truth masks, to score every row on")
    add("--video", type=Path, help="the video for the video timings; default: a generated one")
    add("--backend", choices=BACKEND_CHOICES, default=AUTO)
    add("--other", type=Path, action="append", default=[], metavar="ONNX", help="another saliency model to time")
    seconds_help = "the duration of each measurement of each row; default: %(default)s"
    add("--seconds", type=make_positive_parser(float), default=1.0, help=seconds_help)
    compile_help = "try torch.compile for the PyTorch baseline, which takes about a minute; default: yes"
    add("--compile", action=argparse.BooleanOptionalAction, default=True, help=compile_help)


def run_command(arguments: argparse.Namespace) -> None:
    for flag, path in [*(("--other", path) for path in arguments.other), ("--video", arguments.video)]:
        if path and not path.is_file():
            raise InputError(f"{flag} {path} is not a file. Check the path.")
    samples = open_dataset(arguments.data).samples if arguments.data else []
    if samples:
        Scorer()  # fails early if the eval extra is not installed
    backend = select_backend(arguments.backend)
    scope = read_scope(arguments)
    with tempfile.TemporaryDirectory() as directory:
        log.info("Preparing the video")
        video = prepare_video(arguments.video, Path(directory), arguments.seconds, backend.is_gpu)
        model_names = arguments.model or [None]
        models = [_benchmark_model(model, arguments, scope, backend, samples, video) for model in model_names]
    dataset_name = arguments.data.resolve().name if arguments.data else None
    machine = describe_machine()
    results = SpeedResults(machine, backend.is_gpu, arguments.seconds, dataset_name, video.description, models)
    write_report(results, scope, arguments.output)
    if all(row.is_baseline for model in models for row in model.successful_rows):
        raise BackendError("Every edge-saliency row failed, with the errors above. Run edge-saliency doctor.")


def _benchmark_model(
    model: str | None,
    arguments: argparse.Namespace,
    scope: ReportScope,
    backend: Backend,
    samples: Sequence[Sample],
    video: Video,
) -> ModelResults:
    duration_seconds = arguments.seconds
    is_untrained = model in ARCHITECTURES and model not in BUNDLED_MODELS
    selection = ModelSelection(model, arguments.weights, is_untrained, arguments.input_size)
    with selection.open_files(arguments.ranges) as files, tempfile.TemporaryDirectory() as directory_name:
        directory = Path(directory_name)
        ranges_path = arguments.ranges
        if arguments.calib:
            ranges_path = directory / "ranges.json"
            run_in_subprocess(calibrate, arguments.calib, files).save(ranges_path, ALWAYS_REPLACE)
        model_argument = selection.prepare_model_argument(files, directory)
        options = ModelOptions(model_argument, backend.name, input_size=arguments.input_size)
        builder = CaseBuilder(files, options, ranges_path, backend, directory)
        cases = builder.list_cases(scope.row_groups, arguments.other, arguments.compile)
        measure_cases(cases, scope.frame_workloads, duration_seconds, backend.is_gpu, samples, video.path)
        label = read_model_spec(load_graph(files)).format_label(files.name)
        results = ModelResults(label, [case.row for case in cases])
        if results.default_row:
            _profile_default_row(scope.tables, results, options, directory, duration_seconds, video)
    return results


def _profile_default_row(
    tables: Container[Table],
    results: ModelResults,
    options: ModelOptions,
    directory: Path,
    duration_seconds: float,
    video: Video,
) -> None:
    if Table.VIEWS in tables:
        log.info("Timing the views")
        results.views = run_in_subprocess(measure_views, options, duration_seconds)
    if Table.COMMANDS in tables:
        log.info("Timing whole commands")
        results.commands = time_commands(options, directory, duration_seconds, video)
    if Table.STAGES in tables:
        log.info("Timing the stages")
        results.stages = run_in_subprocess(measure_default_stages, options, video.path)
    if Table.BATCHES in tables:
        log.info("Timing batches")
        results.batches = run_in_subprocess(measure_batch_sizes, options, duration_seconds)
    if Table.SOURCES in tables:
        log.info("Timing several sources")
        results.streams = run_in_subprocess(measure_source_counts, options, video.path, duration_seconds)
