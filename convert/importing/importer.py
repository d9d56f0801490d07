"""Imports a third-party model, and validates the result against the original."""

import copy
import hashlib
import logging
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import cv2
import numpy as np

from convert.exporting.exporter import check_onnx_suffix
from convert.importing.external_model import ExternalModel, load_external_model
from convert.importing.mask_output import MaskOutput
from convert.importing.operators import require_standard_operators, require_tensorrt_support
from convert.importing.preprocessing import resolve_preprocessing
from convert.importing.simplification import has_non_fp32_weights, require_static_graph, simplify_model
from convert.importing.wrapping import wrap_model
from edge.backends.onnxruntime import compute_masks
from edge.compiler.fp16_analysis import build_expected_masks
from edge.compiler.validation import TOLERANCES, validate_difference
from edge.core.dependencies import require_extra
from edge.core.errors import InputError
from edge.core.overwrite import ALWAYS_REPLACE, OverwritePolicy, write_atomically
from edge.core.types import Floats, PathLike, Size
from edge.graph import metadata
from edge.model.expected_masks import MaskDifference
from edge.model.precision import Precision
from edge.model.samples import load_sample_inputs
from edge.model.spec import ModelSpec

if TYPE_CHECKING:
    import torch

log = logging.getLogger("edge.import")

FP32_TOLERANCE = MaskDifference(mean=0.001, worst=0.001)


@dataclass(frozen=True)
class ImportResult:
    spec: ModelSpec
    difference: MaskDifference  # from the original model's masks, on the sample images


def import_onnx(
    source: PathLike,
    output: PathLike,
    *,
    like: str | None = None,
    mean: Sequence[float] | None = None,
    std: Sequence[float] | None = None,
    colour: str | None = None,
    input_size: tuple[int, int] | None = None,
    output_name: str | None = None,
    logits: bool | None = None,
    foreground_channel: int = 1,
    cpu_only: bool = False,
) -> ImportResult:
    """Convert a third-party ONNX model to one that every command accepts.

    Args:
        source: An ONNX file with one image input.
        output: The .onnx file to write. Its stem is the model's name.
        like: "u2net", "isnet" or "birefnet". It sets the defaults of `mean`, `std`, `input_size` and `logits`.
        mean: The normalization mean, for pixels in 0..1: one number, or one per channel.
        std: The standard deviation, in the same form. The model's input is (pixel / 255 - mean) / std.
        colour: The channel order that the model was trained on: "rgb" (the default) or "bgr".
        input_size: The width and height, if the input shape is dynamic.
        output_name: The name of the mask output. The default is the first output.
        logits: Whether the mask output needs a sigmoid or, if it has two class channels, a softmax.
        foreground_channel: The subject's channel in a two-class output: 0 or 1.
        cpu_only: Accept operators that TensorRT does not support.

    Example:
        >>> import_onnx("u2netp.onnx", "mine.onnx", like="u2net")  # doctest: +SKIP
    """
    check_onnx_suffix(output)
    overwrite_policy = OverwritePolicy([source])
    overwrite_policy.check(output)
    preprocessing = resolve_preprocessing(like, mean, std, colour, logits, foreground_channel)
    size = Size.from_pair(input_size) if input_size else None
    external = load_external_model(Path(source), preprocessing, size, output_name)
    return _import_model(external, Path(output), overwrite_policy, cpu_only)


def import_module(
    module: "torch.nn.Module",
    output: PathLike,
    *,
    like: str | None = None,
    mean: Sequence[float] | None = None,
    std: Sequence[float] | None = None,
    colour: str | None = None,
    input_size: tuple[int, int] | None = None,
    output_index: int = 0,
    logits: bool | None = None,
    foreground_channel: int = 1,
    cpu_only: bool = False,
) -> ImportResult:
    """Like `import_onnx`, for a PyTorch module with a float NCHW input. The result is validated against PyTorch.

    Args:
        module: It is not modified. A copy runs on the CPU, in evaluation mode.
        output_index: The index of the mask, if the module returns a list or tuple.

    Example:
        >>> import_module(network, "mine.onnx", mean=[0.5], std=[0.5], input_size=(256, 256))  # doctest: +SKIP
    """
    check_onnx_suffix(output)
    preprocessing = resolve_preprocessing(like, mean, std, colour, logits, foreground_channel)
    size = Size.from_pair(input_size) if input_size else preprocessing.default_size
    if size is None:
        raise InputError("input_size is None. Pass the size that the module was trained at, as (width, height).")
    with require_extra("convert"):
        from convert.importing.pytorch import MaskOutputSelector
    network = MaskOutputSelector(copy.deepcopy(module), output_index)
    with tempfile.TemporaryDirectory() as directory:
        onnx_path = Path(directory, "network.onnx")
        network.export_onnx(onnx_path, size)
        external = load_external_model(onnx_path, preprocessing, size, None)
    torch_outputs = network.predict(external.preprocess_frames(load_sample_inputs(size)))
    return _import_model(external, Path(output), ALWAYS_REPLACE, cpu_only, torch_outputs)


def _import_model(
    external: ExternalModel, path: Path, policy: OverwritePolicy, cpu_only: bool, torch_outputs: Floats | None = None
) -> ImportResult:
    size = external.input_size
    preprocessing = external.preprocessing
    require_standard_operators(external.model)
    simplified = simplify_model(external.model)
    if not cpu_only:
        require_tensorrt_support(simplified)
    inputs = load_sample_inputs(size)
    outputs = external.predict(inputs)
    require_static_graph(simplified)
    mask_output = MaskOutput.from_shape(outputs.shape[1:], preprocessing)
    mask_output.check_activation(outputs, simplified)
    if mask_output.class_axis is not None:
        log.info("The output has two classes. Channel %d is taken as the subject.", mask_output.foreground_channel)
    model = wrap_model(simplified, external, mask_output)
    spec = ModelSpec(path.stem, "imported", size, preprocessing.color_order, preprocessing.mean, preprocessing.std)
    spec = replace(spec, weights_hash=hashlib.sha256(model.SerializeToString()).hexdigest())
    reference_outputs = outputs if torch_outputs is None else torch_outputs.reshape(outputs.shape)
    reference = mask_output.compute_probabilities(reference_outputs)
    masks = compute_masks(model.SerializeToString(), inputs)
    difference = MaskDifference.measure(masks, np.stack([cv2.resize(mask, size) for mask in reference]))
    tolerance = TOLERANCES[Precision.FP16] if has_non_fp32_weights(external.model) else FP32_TOLERANCE
    validate_difference(difference, tolerance, Precision.FP32, "Compared with the original, the imported model")
    metadata.write_model_spec(model, spec)
    metadata.write_expected_masks(model, build_expected_masks(model, inputs, masks))
    write_atomically(path, model.SerializeToString(), policy)
    return ImportResult(spec, difference)
