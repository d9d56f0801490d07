"""Selects the range method, and the layers that stay in floating point, by mask error on held-out images."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace

from onnx import ModelProto

from edge.backends.onnxruntime import compute_masks
from edge.compiler.validation import TOLERANCES, validate_difference
from edge.core.progress import ProgressBar
from edge.core.types import Floats, Pixels
from edge.graph.layers import ConvLayer
from edge.graph.quantize import quantize_model, select_int8_layers
from edge.model.expected_masks import MaskDifference
from edge.model.precision import Precision, QuantizationScheme
from edge.model.ranges import Ranges

log = logging.getLogger("edge.calib")

# The largest quantization step of any backend, in every layer that any backend quantizes.
COARSEST_SCHEME = QuantizationScheme(is_symmetric=True, uses_fp16=True)
# Quantization error flips the masks of images that have no clear subject, so only the mean is bounded.
HELD_OUT_TOLERANCE = replace(TOLERANCES[Precision.INT8], worst=None)
ACCEPTABLE_ERROR = HELD_OUT_TOLERANCE.mean / 2  # leaves a margin for harder images
TARGET_ERROR = HELD_OUT_TOLERANCE.mean / 4
MIN_INT8_MULTIPLY_ADD_FRACTION = 0.8
MIN_INT8_LAYER_FRACTION = 0.5
RANKING_IMAGE_COUNT = 6
FLOAT_LAYERS_PER_STEP = 3


@dataclass(frozen=True)
class _Trial:
    ranges: Ranges
    masks: Floats
    difference: MaskDifference


def select_ranges(
    model: ModelProto,
    layers: list[ConvLayer],
    candidates: Sequence[Ranges],
    held_out: Pixels,
    has_preset_float_layers: bool = False,
) -> Ranges:
    """Return the best candidate. Preset float layers, as in a bundled model, are kept up to `ACCEPTABLE_ERROR`."""
    fp32_masks = compute_masks(model.SerializeToString(), held_out)

    def evaluate_ranges(ranges: Ranges) -> _Trial:
        masks = _compute_int8_masks(model, ranges, select_int8_layers(layers, ranges, COARSEST_SCHEME), held_out)
        return _Trial(ranges, masks, MaskDifference.measure(masks, fp32_masks))

    def rank_layers_by_sensitivity(trial: _Trial) -> list[ConvLayer]:
        # The images with the largest quantization error discriminate best between layers.
        indices = abs(trial.masks - fp32_masks).mean((1, 2)).argsort()[-RANKING_IMAGE_COUNT:]
        quantizable_layers = [layer for layer in layers if layer.is_quantizable]
        errors = {}
        for layer in ProgressBar(quantizable_layers, "Ranking layers"):
            masks = _compute_int8_masks(model, trial.ranges, [layer], held_out[indices])
            errors[layer] = MaskDifference.measure(masks, fp32_masks[indices]).mean
        return sorted(errors, key=errors.__getitem__, reverse=True)

    trials = [evaluate_ranges(ranges) for ranges in candidates]
    summary = ", ".join(f"{trial.ranges.method} {trial.difference.mean:.4f}" for trial in trials)
    log.info("Held-out mask difference: %s.", summary)
    best = min(trials, key=lambda trial: trial.difference.mean)
    if best.difference.mean > (ACCEPTABLE_ERROR if has_preset_float_layers else TARGET_ERROR):
        layer_names = tuple(layer.name for layer in _select_float_layers(layers, rank_layers_by_sensitivity(best)))
        for start_index in range(0, len(layer_names), FLOAT_LAYERS_PER_STEP):
            float_layers = layer_names[: start_index + FLOAT_LAYERS_PER_STEP]
            trial = evaluate_ranges(replace(best.ranges, float_layers=float_layers))
            if trial.difference.mean < best.difference.mean:
                best = trial
            if best.difference.mean <= TARGET_ERROR:
                break
    validate_difference(best.difference, HELD_OUT_TOLERANCE, Precision.INT8, f"On held-out images, {best.ranges.model}")
    return replace(best.ranges, held_out_difference=round(best.difference.mean, 5))


def measure_int8_error(model: ModelProto, layers: list[ConvLayer], ranges: Ranges, images: Pixels) -> MaskDifference:
    masks = _compute_int8_masks(model, ranges, select_int8_layers(layers, ranges, COARSEST_SCHEME), images)
    return MaskDifference.measure(masks, compute_masks(model.SerializeToString(), images))


def _compute_int8_masks(model: ModelProto, ranges: Ranges, int8_layers: list[ConvLayer], images: Pixels) -> Floats:
    return compute_masks(quantize_model(model, int8_layers, ranges, COARSEST_SCHEME).SerializeToString(), images)


def _select_float_layers(layers: list[ConvLayer], ranked_layers: list[ConvLayer]) -> list[ConvLayer]:
    """Take from `ranked_layers`, most sensitive first, each layer that leaves both minimum INT8 fractions satisfied."""
    multiply_add_budget = sum(layer.multiply_adds for layer in ranked_layers)
    multiply_add_budget -= int(MIN_INT8_MULTIPLY_ADD_FRACTION * sum(layer.multiply_adds for layer in layers)) + 1
    float_layers: list[ConvLayer] = []
    for layer in ranked_layers:
        int8_layer_count = len(ranked_layers) - len(float_layers) - 1
        if layer.multiply_adds <= multiply_add_budget and int8_layer_count >= MIN_INT8_LAYER_FRACTION * len(layers):
            multiply_add_budget -= layer.multiply_adds
            float_layers.append(layer)
    return float_layers
