"""The summary that `build` prints: the engine's properties, and which validations ran."""

from collections.abc import Iterator

from edge.compiler.record import BuildRecord
from edge.compiler.validation import get_tolerance
from edge.model.expected_masks import MaskDifference
from edge.model.interface import Interface
from edge.model.precision import Precision


def format_summary(record: BuildRecord, model_name: str, interface: Interface) -> str:
    lines = (*_describe_build(record, model_name, interface), *_describe_validation(record), *_describe_gpu_run(record))
    return "\n".join(f"  {line}" for line in lines)


def _describe_build(record: BuildRecord, model_name: str, interface: Interface) -> Iterator[str]:
    batch_range = f"1 to {record.batch_size}" if interface.has_dynamic_batch else record.batch_size
    shape = f"{record.spec.input_size}, batch {batch_range}, {interface.layout.pixel_format} {interface.layout.name}"
    yield f"{record.spec.format_label(model_name)}, {record.precision.name}, {shape}, for {record.processor}"
    yield f"Built with {record.library}, {record.typing_mode}"
    counts = record.convolutions
    suffix = (
        f"; {counts.int8_fraction:.1%} of their multiply-adds in INT8" if record.precision is Precision.INT8 else ""
    )
    yield f"Convolutions: {counts.int8} INT8, {counts.fp16} FP16, {counts.fp32} FP32{suffix}"
    if record.fp32_nodes:
        yield f"{len(record.fp32_nodes)} nodes stay in FP32, because their values are outside the range of FP16"
    if calibration := record.calibration:
        yield (
            f"Ranges: {calibration.method}, from {calibration.image_count} images; "
            f"{len(calibration.float_layers)} layers left in FP16 for accuracy; "
            f"mean mask difference on held-out images {calibration.held_out_difference}"
        )


def _describe_validation(record: BuildRecord) -> Iterator[str]:
    tolerance = get_tolerance(record.precision, record.expected)
    reference = "FP32" if record.is_compared_with_fp32 else "its graph on the CPU"

    def format_difference(difference: MaskDifference) -> str:
        return (
            f"mask difference from {reference} {difference.mean:.5f} over the sample images "
            f"(tolerance {tolerance.mean:.3g}), {difference.worst:.5f} on the worst (tolerance {tolerance.worst:.3g})"
        )

    if record.graph_difference:
        yield f"Checked the ONNX file on the CPU: {format_difference(record.graph_difference)}"
    if record.engine_difference:
        yield f"Checked the engine: {format_difference(record.engine_difference)}"
    else:
        yield "Not checked: the engine itself, which needs its GPU. It is checked whenever it is loaded there"
    if not record.is_compared_with_fp32:
        yield "Not checked: accuracy against FP32, as this ONNX file has no expected masks. Build from the FP32 export"


def _describe_gpu_run(record: BuildRecord) -> Iterator[str]:
    if record.engine_layers:
        yield "Layers as built: " + ", ".join(f"{count} {name.upper()}" for name, count in record.engine_layers.items())
    if record.capture_failure:
        yield f"No CUDA graph: {record.capture_failure}"
    if timing := record.timing:
        advice = "" if timing.is_int8_faster else ". INT8 is slower on this GPU: prefer --fp16"
        yield f"INT8 {timing.int8:.2f} ms, FP16 {timing.fp16:.2f} ms: {timing.fp16 / timing.int8:.2f}x{advice}"
