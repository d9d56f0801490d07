"""Converts a model's files to the graph that a backend compiles, in the requested precision. Runs in a subprocess."""

from dataclasses import dataclass, replace

import onnx

from edge.backends.base import Backend, OnnxGraph
from edge.backends.onnxruntime import compute_masks, fix_fp16_quantize_rounding
from edge.compiler.fp16_analysis import find_fp32_nodes
from edge.compiler.record import BuildRecord, Calibration
from edge.core.errors import InputError
from edge.graph import metadata
from edge.graph.dequantize import remove_quantization
from edge.graph.fp16 import convert_to_fp16
from edge.graph.interface import apply_interface
from edge.graph.layers import count_layer_precisions, list_convolutions
from edge.graph.load import load_graph
from edge.graph.portability import add_runtime_workarounds
from edge.graph.quantize import quantize_model, select_int8_layers
from edge.model.expected_masks import ExpectedMasks
from edge.model.files import ModelFiles
from edge.model.interface import NATIVE_INTERFACE, Interface
from edge.model.precision import Precision
from edge.model.ranges import Ranges
from edge.model.samples import load_sample_inputs
from edge.model.spec import ModelSpec


@dataclass(frozen=True)
class TypedGraph:
    """A graph whose tensor types encode its precision, and its initial build record."""

    graph: OnnxGraph
    record: BuildRecord


def convert_precision(files: ModelFiles, precision: Precision, backend: Backend, batch_size: int = 1) -> TypedGraph:
    """An FP16 or INT8 file keeps its types. ONNX Runtime runs only if the model has no expected masks."""
    model = load_graph(files, batch_size)
    source_precision = metadata.read_precision(model)
    if source_precision not in (Precision.FP32, precision):
        raise InputError(
            f"{files.graph} is already {source_precision.name}. For {precision.name}, use the FP32 export."
        )
    record = create_record(model, precision, files)
    model = backend.prepare_graph(model)
    weakly_typed = model
    if source_precision is not precision.graph_precision:
        scheme = backend.quantization_scheme
        uses_fp16 = precision is Precision.FP16 or scheme.uses_fp16
        if uses_fp16 and not (record.expected and record.expected.fits_fp16):
            fp32_nodes = find_fp32_nodes(model, load_sample_inputs(record.spec.input_size))
            record = replace(record, fp32_nodes=sorted(fp32_nodes))
        if precision is Precision.INT8:
            ranges = _load_ranges(files, record.spec)
            layers = select_int8_layers(list_convolutions(model), ranges, scheme)
            layers = [layer for layer in layers if layer.name not in record.fp32_nodes]
            weakly_typed = quantize_model(model, layers, ranges, scheme)
            record = _add_calibration(record, ranges)
        model = convert_to_fp16(weakly_typed, set(record.fp32_nodes)) if uses_fp16 else weakly_typed
        metadata.write_expected_masks(model, record.expected)
    metadata.write_precision(model, precision.graph_precision)
    model = backend.finalize_graph(model)
    graph = OnnxGraph(model.SerializeToString(), precision)
    if backend.needs_weakly_typed_graph:
        graph = replace(graph, weakly_typed=backend.finalize_graph(weakly_typed).SerializeToString())
    record = replace(record, convolutions=count_layer_precisions(model))
    return TypedGraph(graph, record)


def build_fp16_baseline(graph: OnnxGraph) -> OnnxGraph:
    """Return a GPU's INT8 `graph` with the same layers in FP16, to compare their speed."""
    model = remove_quantization(onnx.load_model_from_string(graph.onnx))
    return OnnxGraph(model.SerializeToString(), Precision.FP16, max_batch_size=graph.max_batch_size)


def convert_interface(graph: OnnxGraph, interface: Interface, batch_size: int) -> OnnxGraph:
    """Return the native `graph` with `interface`. `batch_size` is the maximum of a dynamic batch."""
    if interface == NATIVE_INTERFACE:
        return graph

    def convert_model(data: bytes) -> bytes:
        return apply_interface(onnx.load_model_from_string(data), interface).SerializeToString()

    weakly_typed = graph.weakly_typed and convert_model(graph.weakly_typed)
    max_batch_size = batch_size if interface.has_dynamic_batch else None
    return OnnxGraph(convert_model(graph.onnx), graph.precision, weakly_typed, max_batch_size)


def make_portable(graph: OnnxGraph) -> OnnxGraph:
    """Return a GPU's `graph` as it is written to a file, which other runtimes may load."""
    if graph.precision is not Precision.INT8:
        return graph
    model = add_runtime_workarounds(onnx.load_model_from_string(graph.onnx))
    return replace(graph, onnx=model.SerializeToString())


def create_record(model: onnx.ModelProto, precision: Precision, files: ModelFiles) -> BuildRecord:
    """If `model` has no expected masks, they are computed from it on the CPU."""
    spec = metadata.read_model_spec(model)
    expected = metadata.read_expected_masks(model, files.graph)
    is_compared_with_fp32 = expected is not None or metadata.read_precision(model) is Precision.FP32
    if expected is None:
        graph = fix_fp16_quantize_rounding(model.SerializeToString())
        expected = ExpectedMasks.from_masks(compute_masks(graph, load_sample_inputs(spec.input_size)))
    batch_size = metadata.read_batch_size(model)
    return BuildRecord(spec, precision, batch_size, count_layer_precisions(model), expected, is_compared_with_fp32)


def _load_ranges(files: ModelFiles, spec: ModelSpec) -> Ranges:
    if not files.ranges:
        raise InputError(
            f"INT8 requires calibration ranges, and {files.name} has none. Pass --calib SOURCE to the build, "
            "or create them with edge-saliency calibrate and pass --ranges."
        )
    return Ranges.load(files.ranges, spec)


def _add_calibration(record: BuildRecord, ranges: Ranges) -> BuildRecord:
    expected = record.expected and replace(record.expected, int8_difference=ranges.sample_difference)
    calibration = Calibration(
        ranges.model,
        ranges.weights_hash,
        ranges.image_count,
        ranges.method,
        list(ranges.float_layers),
        ranges.held_out_difference,
    )
    return replace(record, calibration=calibration, expected=expected)
