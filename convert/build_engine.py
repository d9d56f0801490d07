"""Build a checked TensorRT engine. Leaves X.onnx (the typed graph) and X.json (the record) beside X.engine."""

import argparse
import shlex
import sys
import tempfile
import timeit
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

if not __package__:  # run as a script: the checkout, not this folder, belongs on the path
    sys.path[0] = str(Path(__file__).resolve().parents[1])

from calib import calibrate
from convert.exported import add_model_options, model_files
from edge import machine
from edge.backends.tensorrt.backend import TensorRtBackend
from edge.backends.tensorrt.compiler import ANY_GPU, THIS_GPU, check_target
from edge.backends.tensorrt.library import CLASSIC, RTX, import_tensorrt
from edge.backends.tensorrt.load import checked, local_planner, open_tensorrt
from edge.backends.tensorrt.plans import Planner
from edge.cache import Artifact, keep
from edge.child import in_child
from edge.command import Arguments, command, positive
from edge.errors import BackendError, InputError
from edge.files import refuse_overwrite, write_atomically
from edge.graph.check import BOUNDS
from edge.graph.load import batch_of, load_graph, precision_of
from edge.models import ModelFiles
from edge.spec import MAX_BATCH, ModelSpec


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="edge-saliency build", description=__doc__)
    precisions = parser.add_mutually_exclusive_group()
    for name in ("fp32", "fp16", "int8"):
        text = f"{name.upper()}{' (the default)' * (name == 'fp16')}"
        precisions.add_argument(f"--{name}", dest="precision", action="store_const", const=name, help=text)
    add_model_options(parser)
    add = parser.add_argument
    add("--calib", metavar="SOURCE", help="for INT8: a folder, video or camera, or a ranges file from python -m calib")
    add("--target", help="build for this GPU, such as sm86, with none present (TensorRT-RTX only)")
    add("--batch", type=positive(int, MAX_BATCH), help="frames in each call; default: 1")
    add("-o", "--output", type=Path, help="default: MODEL-PRECISION.engine")
    return parser


@command
def main(argv: Arguments) -> None:
    args = _parser().parse_args(argv)
    if args.calib and args.precision != "int8":
        raise InputError("--calib is for INT8. Add --int8, or leave it out.")
    if args.output and args.output.suffix.lower() != ".engine":
        raise InputError(f"The output {args.output} must end in .engine.")
    if str(args.model).lower().endswith(".engine"):
        raise InputError("An engine cannot be built from another. Name the .onnx file that lies beside it.")
    planner = _planner(args.target)
    with model_files(args.model, args.weights, args.untrained) as files, tempfile.TemporaryDirectory() as scratch:
        given, batch = _given(files, args.batch)
        precision = args.precision or ("fp16" if given == "fp32" else given)
        output = args.output or Path(f"{files.name.removesuffix(f'-{precision}')}-{precision}.engine")
        typed = output.with_suffix(".onnx")
        unchanged = given == precision  # the typed graph is then the input itself, byte for byte
        inputs = [args.weights, args.calib, None if unchanged else files.graph]
        refuse_overwrite([output, typed, output.with_suffix(".json")], inputs)
        if args.calib:
            files = replace(files, ranges=_ranges(args.calib, files, Path(scratch)))
        artifact, graph = planner.network(files, precision, batch)
        if planner.target == THIS_GPU:
            artifact = checked(planner, artifact, graph)
            keep(artifact, planner.network_path(files, precision, batch))
            if precision == "int8" and not unchanged:
                artifact.record["milliseconds"] = _time_against_fp16(planner, artifact, files, batch)
    artifact.record["command"] = _rebuild_command(args, precision, batch, output)
    write_atomically(typed, graph.onnx)
    artifact.save(output)
    print(
        f"Wrote {output}, {typed.name} and {output.with_suffix('.json').name}.", *_summary(artifact.record), sep="\n  "
    )


def _planner(target: str | None) -> Planner:
    if target:
        trt = import_tensorrt(RTX)
        target = check_target(trt, target)
        return Planner(trt, target, target)
    if machine.has_nvidia_gpu():
        return local_planner()
    trt = import_tensorrt(RTX, CLASSIC)
    if trt.__name__ == CLASSIC:
        raise BackendError('TensorRT builds only on a GPU, and none is present. To build without: pip install ".[rtx]"')
    return Planner(trt, ANY_GPU, ANY_GPU)


def _given(files: ModelFiles, batch: int | None) -> tuple[str, int]:
    """The precision that the model starts in, and the batch to build."""
    if files.weights:
        return "fp32", batch or 1
    model = load_graph(files)
    if batch not in (None, batch_of(model)):
        raise InputError(f"{files.graph} has batch {batch_of(model)}. Export it again with --batch {batch}.")
    return precision_of(model), batch_of(model)


def _ranges(source: str, files: ModelFiles, scratch: Path) -> Path:
    if source.lower().endswith(".json") and Path(source).is_file():
        return Path(source)
    in_child(calibrate, source, files).save(scratch / "ranges.json")
    return scratch / "ranges.json"


def _time_against_fp16(planner: Planner, artifact: Artifact, files: ModelFiles, batch: int) -> dict[str, float]:
    def milliseconds(backend: TensorRtBackend) -> float:
        with closing(backend):
            return min(timeit.repeat(backend.forward_on_device, number=20, repeat=10)) / 20 * 1000

    integer = milliseconds(TensorRtBackend(planner, artifact))
    return {"int8": integer, "fp16": milliseconds(open_tensorrt(files, "fp16", batch))}


def _rebuild_command(args: argparse.Namespace, precision: str, batch: int, output: Path) -> str:
    """The same build for whichever GPU it is run on. A live source may hold a password, so it is left unnamed."""
    calib = args.calib and (args.calib if Path(args.calib).exists() else "SOURCE")
    options = {"--model": args.model, "--weights": args.weights, "--calib": calib, "--batch": batch, "-o": output}
    words = [str(word) for option, value in options.items() if value for word in (option, value)]
    return shlex.join(["edge-saliency", "build", f"--{precision}", *["--untrained"] * args.untrained, *words])


def _summary(record: dict[str, Any]) -> list[str]:
    spec, precision, layers = (
        ModelSpec.from_json(record["model"], "the record"),
        record["precision"],
        record["convolutions"],
    )
    lines = [
        f"{spec.label}, {precision.upper()}, batch {record['batch']}, for {record['gpu']}",
        f"Built with {record['tensorrt']}, {record['route']}",
        f"Convolutions: {layers['int8']} INT8, {layers['fp16']} FP16, {layers['fp32']} FP32",
    ]
    if precision == "int8":
        lines[-1] += f"; {layers['int8_share']:.1%} of their multiply-adds in INT8"
    if kept := record.get("fp32_nodes"):
        lines.append(f"{len(kept)} nodes stay in FP32, because their values are outside FP16's range")
    if calibration := record.get("calibration"):
        lines.append(
            f"Ranges: {calibration['method']}, from {calibration['pictures']} pictures; "
            f"{len(calibration['float_layers'])} layers left in FP16; "
            f"mean mask difference on held-out pictures {calibration['held_out_difference']}"
        )
    against = f"mean mask difference from FP32 on the sample pictures (bound {BOUNDS[precision]})"
    lines.append(f"Checked the typed graph: {record['graph_difference']:.5f} {against}")
    if "engine_difference" not in record:
        return [*lines, "The engine itself was not run, which needs its GPU"]
    lines.append(f"Checked the engine: {record['engine_difference']:.5f}")
    lines.append("Layers as built: " + ", ".join(f"{n} {kind.upper()}" for kind, n in record["engine_layers"].items()))
    if times := record.get("milliseconds"):
        verdict = "" if times["int8"] < times["fp16"] else ". INT8 is no faster on this GPU: prefer --fp16"
        ratio = times["fp16"] / times["int8"]
        lines.append(f"INT8 {times['int8']:.2f} ms, FP16 {times['fp16']:.2f} ms: {ratio:.2f}x{verdict}")
    return lines


if __name__ == "__main__":
    raise SystemExit(main())
