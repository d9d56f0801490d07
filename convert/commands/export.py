"""Export a network to ONNX, optionally with a configuration for Triton or DeepStream. It is validated first."""

import argparse
import contextlib
from dataclasses import dataclass
from pathlib import Path

import onnx

from convert.deployment import RUNTIMES
from convert.deployment.runtime import ExportedModel, Runtime
from convert.exporting.exporter import DEFAULT_ATTENTION_FORM, check_onnx_suffix, export_network
from convert.exporting.model_selection import ModelSelection
from edge.backends.onnxruntime import compute_masks
from edge.compiler.fp16_analysis import build_expected_masks
from edge.compiler.validation import validate_masks
from edge.core.errors import InputError
from edge.core.options import make_positive_parser
from edge.core.overwrite import OverwritePolicy, write_atomically
from edge.graph import metadata
from edge.graph.interface import apply_interface, read_interface
from edge.graph.load import load_graph, load_graph_for_any_batch, read_onnx
from edge.graph.lstm import unroll_lstms
from edge.model.expected_masks import ExpectedMasks
from edge.model.files import ModelFiles
from edge.model.interface import NATIVE_INTERFACE, Interface, Layout
from edge.model.precision import Precision
from edge.model.registry import BUNDLED_MODELS
from edge.model.samples import load_sample_inputs
from edge.model.spec import MAX_BATCH_SIZE, ModelSpec

DYNAMIC_BATCH = "dynamic"


@dataclass(frozen=True)
class _BatchAxis:
    size: int  # the maximum, if it is dynamic
    is_dynamic: bool


def add_arguments(parser: argparse.ArgumentParser) -> None:
    ModelSelection.add_arguments(parser)
    add = parser.add_argument
    add("-o", "--output", type=Path, help="default: MODEL.onnx; with --for, a directory, by default MODEL-RUNTIME")
    add("--for", dest="runtime", choices=RUNTIMES, help="write the model with this runtime's configuration")
    layout_help = "nhwc: uint8 BGR (the default); nchw: float RGB in 0..1 (the default for deepstream)"
    add("--layout", type=Layout, choices=list(Layout), help=layout_help)
    add("--batch", type=_parse_batch, help=f"batch size, or {DYNAMIC_BATCH}; default: 1; with --for, the maximum")
    add("--attention", choices=("bands", "shifts"), default=DEFAULT_ATTENTION_FORM, help="PiCANet's local attention")
    add("--lstm", choices=("operator", "unrolled"), default="operator", help="the form of PiCANet's LSTMs")


def run_command(arguments: argparse.Namespace) -> None:
    runtime = RUNTIMES.get(arguments.runtime)
    _check_arguments(arguments, runtime)
    selection = ModelSelection.from_arguments(arguments)
    needs_tracing = _needs_tracing(selection, arguments.attention)
    files_context = (
        export_network(selection.create_network(), arguments.attention) if needs_tracing else selection.open_files()
    )
    with files_context as files:
        batch_axis = _resolve_batch_axis(arguments.batch, runtime, files)
        model = load_graph_for_any_batch(files) if batch_axis.is_dynamic else load_graph(files, batch_axis.size)
    spec = metadata.read_model_spec(model)
    name = selection.get_output_name(spec.name)
    expected = metadata.read_expected_masks(model) or _add_expected_masks(model, spec)
    if arguments.lstm == "unrolled":
        model = unroll_lstms(model)
    layout = arguments.layout or (runtime.layouts[0] if runtime else Layout.NHWC)
    interface = Interface(layout, batch_axis.is_dynamic)
    data = apply_interface(model, interface).SerializeToString()
    is_traced_graph = needs_tracing and batch_axis.size == 1 and arguments.lstm == "operator"
    if not (is_traced_graph and interface == NATIVE_INTERFACE):  # export_network has validated that graph
        masks = compute_masks(data, load_sample_inputs(spec.input_size))
        validate_masks(masks, expected, Precision.FP32, f"The export of {spec.name}")

    policy = OverwritePolicy([arguments.weights, arguments.model])
    description = f"{spec.format_label(name)}, {interface.format_input(spec.input_size, batch_axis.size)}"
    if runtime:
        exported = ExportedModel(name, data, interface, spec.input_size, batch_axis.size, expected.fits_fp16)
        deployment = runtime.create_deployment(exported, arguments.output or Path(f"{name}-{arguments.runtime}"))
        _require_replaceable(deployment.onnx_path, spec)
        write_atomically(deployment.onnx_path, data, policy)
        deployment.write_config()
        print(f"Wrote {deployment.config_path} and {deployment.onnx_path}: {description} to float32 masks.")
        print(f"Checked the model on the CPU. The configuration has not been run in {runtime.title}.")
    else:
        output_path = arguments.output or Path(f"{name}.onnx")
        if not arguments.output:
            _require_replaceable(output_path, spec)
        write_atomically(output_path, data, policy)
        print(f"Wrote {output_path}: {description} to float32 masks.")


def _parse_batch(text: str) -> int | str:
    try:
        return text if text == DYNAMIC_BATCH else make_positive_parser(int, MAX_BATCH_SIZE)(text)
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text} is neither an integer nor {DYNAMIC_BATCH}") from None


def _check_arguments(arguments: argparse.Namespace, runtime: Runtime | None) -> None:
    output = arguments.output
    if output and not runtime:
        check_onnx_suffix(output)
    if output and runtime and (output.is_file() or output.suffix.lower() == ".onnx"):
        raise InputError(f"With --for, the output must be a directory, but {output} names a file.")
    if runtime and arguments.layout not in (None, *runtime.layouts):
        raise InputError(f"{runtime.title} does not feed --layout {arguments.layout}. Omit --layout.")


def _needs_tracing(selection: ModelSelection, attention_form: str) -> bool:
    """A bundled model and an ONNX file need no PyTorch: each was validated against its source when it was made."""
    is_onnx_file = Path(selection.model or "").suffix.lower() == ".onnx"
    has_graph = not selection.needs_tracing and (is_onnx_file or selection.model in (None, *BUNDLED_MODELS))
    return not has_graph or attention_form != DEFAULT_ATTENTION_FORM


def _resolve_batch_axis(requested: int | str | None, runtime: Runtime | None, files: ModelFiles) -> _BatchAxis:
    """A runtime's batch is dynamic unless the source is an ONNX file with a static batch, such as an import."""
    static_size = _read_static_batch_size(files.graph) if files.is_self_contained else None
    if static_size is None:
        default_size = runtime.default_max_batch_size if runtime else 1
        size = requested if isinstance(requested, int) else default_size
        return _BatchAxis(size, is_dynamic=bool(runtime) or requested == DYNAMIC_BATCH)
    if requested not in (None, static_size):
        raise InputError(f"{files.graph} has a static batch size of {static_size}, which cannot change. Omit --batch.")
    if runtime and static_size != 1:
        raise InputError(f"{files.graph} has a static batch size of {static_size}. Export it with --batch dynamic.")
    return _BatchAxis(static_size, is_dynamic=False)


def _read_static_batch_size(path: Path) -> int | None:
    """Raise InputError unless `path` is an FP32 file of this package."""
    model = read_onnx(path)
    metadata.read_model_spec(model, path)
    if (precision := metadata.read_precision(model)) is not Precision.FP32:
        raise InputError(f"{path} is {precision.name}. Export the FP32 model, and pass the result to build.")
    return None if read_interface(model).has_dynamic_batch else metadata.read_batch_size(model)


def _add_expected_masks(model: onnx.ModelProto, spec: ModelSpec) -> ExpectedMasks:
    """A bundled model has expected masks only for its default input size."""
    inputs = load_sample_inputs(spec.input_size)
    expected = build_expected_masks(model, inputs, compute_masks(model.SerializeToString(), inputs))
    metadata.write_expected_masks(model, expected)
    return expected


def _require_replaceable(path: Path, spec: ModelSpec) -> None:
    """A file that the user did not name is replaced only if it is an earlier export of the same architecture."""
    if not path.exists():
        return
    with contextlib.suppress(InputError):
        existing = metadata.read_model_spec(read_onnx(path))
        if (existing.name, existing.backbone) == (spec.name, spec.backbone):
            return
    raise InputError(f"{path} would be overwritten, and is not an export of {spec.name}. Move it, or pass -o.")
