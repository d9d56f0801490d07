"""Build and validate a TensorRT engine. Writes X.engine, X.onnx in the same precision, and the build record X.json."""

import argparse
import shlex
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

from calib.calibrate import calibrate
from convert.commands.build_outputs import BuildOutputs
from convert.commands.build_summary import format_summary
from convert.exporting.model_selection import ModelSelection
from edge.backends.tensorrt.backend import BACKEND as TENSORRT
from edge.backends.tensorrt.device import DEFAULT_RTX_TARGET
from edge.compiler.builder import build_model
from edge.compiler.record import Artifact
from edge.compiler.request import BuildRequest
from edge.core import system_info
from edge.core.errors import InputError
from edge.core.options import make_positive_parser
from edge.core.overwrite import ALWAYS_REPLACE, OverwritePolicy
from edge.core.subprocess_runner import run_in_subprocess
from edge.graph.interface import read_interface
from edge.graph.load import read_onnx
from edge.graph.metadata import read_batch_size, read_model_spec, read_precision
from edge.model.files import ModelFiles
from edge.model.interface import DEFAULT_MAX_BATCH_SIZE, NATIVE_INTERFACE, Interface
from edge.model.precision import Precision, resolve_precision
from edge.model.spec import MAX_BATCH_SIZE


@dataclass(frozen=True)
class _Source:
    """The graph that the engine is built from."""

    precision: Precision
    batch_size: int  # the maximum, for a dynamic batch
    interface: Interface = NATIVE_INTERFACE

    @property
    def default_precision(self) -> Precision:
        """An FP16 or INT8 file keeps its precision."""
        return TENSORRT.auto_precisions[0] if self.precision is Precision.FP32 else self.precision


def add_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_mutually_exclusive_group()
    for precision in TENSORRT.precisions:
        help_text = f"{precision.name} (the default)" if precision in TENSORRT.auto_precisions else precision.name
        group.add_argument(f"--{precision}", dest="precision", action="store_const", const=precision, help=help_text)
    ModelSelection.add_arguments(parser)
    add = parser.add_argument
    add("--calib", metavar="SOURCE", help="for INT8: a directory, video or camera to calibrate on, or a ranges file")
    add("--ranges", type=Path, help="a file from edge-saliency calibrate; implies --int8")
    add("--target", help="the GPU to build for, such as sm86; it need not be present (TensorRT-RTX only)")
    batch_help = f"batch size; default: 1; for a dynamic batch, the maximum, by default {DEFAULT_MAX_BATCH_SIZE}"
    add("--batch", type=make_positive_parser(int, MAX_BATCH_SIZE), help=batch_help)
    add("-o", "--output", type=Path, help="default: MODEL-PRECISION.engine")


def run_command(arguments: argparse.Namespace) -> None:
    arguments.precision = resolve_precision(arguments.ranges, arguments.precision)
    _check_arguments(arguments)
    target = arguments.target or (None if system_info.has_nvidia_gpu() else DEFAULT_RTX_TARGET)
    TENSORRT.find_device(target)  # fail before the export and the calibration
    is_ranges_file = arguments.calib and arguments.calib.lower().endswith(".json")
    ranges_path = Path(arguments.calib) if is_ranges_file else arguments.ranges
    selection = ModelSelection.from_arguments(arguments)
    with selection.open_files(ranges_path) as files, tempfile.TemporaryDirectory() as directory:
        source = _inspect_source(files, arguments.batch)
        precision = arguments.precision or source.default_precision
        stem = files.name.removesuffix(f"-{precision}")
        outputs = BuildOutputs(
            engine_path=arguments.output or Path(f"{stem}-{precision}{TENSORRT.suffix}"),
            policy=OverwritePolicy([files.graph, arguments.weights, arguments.calib, arguments.ranges]),
            typed_source_path=files.graph if source.precision is precision else None,
        )
        outputs.require_replaceable()
        if arguments.calib and not ranges_path:
            ranges_path = Path(directory, "ranges.json")
            run_in_subprocess(calibrate, arguments.calib, files).save(ranges_path, ALWAYS_REPLACE)
            files = replace(files, ranges=ranges_path)
        request = BuildRequest(
            files, TENSORRT.name, arguments.precision, source.batch_size, target=target, interface=source.interface
        )
        result = build_model(request)
    if result.session:
        result.session.close()
    command = _format_rebuild_command(arguments, precision, source.batch_size, outputs.engine_path)
    record = replace(result.artifact.record, command=command)
    outputs.write_files(Artifact(result.artifact.data, record), result.graph)
    print(f"Wrote {outputs.engine_path}, {outputs.onnx_path.name} and {outputs.record_path.name}.")
    print(format_summary(record, files.name, source.interface))


def _check_arguments(arguments: argparse.Namespace) -> None:
    if arguments.ranges and arguments.calib:
        raise InputError("--ranges and --calib both provide the INT8 ranges. Remove one.")
    if arguments.calib and arguments.precision is not Precision.INT8:
        raise InputError("--calib applies only to INT8. Add --int8, or remove --calib.")
    if arguments.output and not TENSORRT.is_artifact_path(arguments.output):
        raise InputError(f"The output {arguments.output} must end in {TENSORRT.suffix}.")
    if arguments.model and TENSORRT.is_artifact_path(Path(arguments.model)):
        raise InputError(f"--model {arguments.model} is already an engine. Pass the .onnx file that is beside it.")


def _inspect_source(files: ModelFiles, requested_batch_size: int | None) -> _Source:
    """Reject an invalid ONNX file or batch size before the build, which can take minutes."""
    if not files.is_self_contained:
        return _Source(Precision.FP32, requested_batch_size or 1)
    model = read_onnx(files.graph)
    read_model_spec(model, files.graph)
    interface = read_interface(model)
    if interface.has_dynamic_batch:
        return _Source(read_precision(model), requested_batch_size or DEFAULT_MAX_BATCH_SIZE, interface)
    batch_size = read_batch_size(model)
    if requested_batch_size not in (None, batch_size):
        raise InputError(
            f"{files.graph} has batch size {batch_size}. Export it again with --batch {requested_batch_size}."
        )
    return _Source(read_precision(model), batch_size, interface)


def _format_rebuild_command(arguments: argparse.Namespace, precision: Precision, batch_size: int, output: Path) -> str:
    """Omit a live source's URL, which may contain a password."""
    source = arguments.calib and (arguments.calib if Path(arguments.calib).exists() else "SOURCE")
    options = {"--model": arguments.model, "--weights": arguments.weights, "--input-size": arguments.input_size}
    options |= {"--calib": source, "--ranges": arguments.ranges, "--batch": batch_size}
    options |= {"--target": arguments.target, "-o": output}
    argv = ["edge-saliency", "build", f"--{precision}"]
    if arguments.untrained:
        argv.append("--untrained")
    argv += [str(token) for flag, value in options.items() if value for token in (flag, value)]
    return shlex.join(argv)
