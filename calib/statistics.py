"""Activation statistics that use constant memory and do not depend on the order of the images."""

import math

import numpy as np
import onnx
from onnx import TensorProto, helper

from edge.backends.onnxruntime import open_cpu_session
from edge.core.errors import AccuracyError
from edge.core.types import Floats, Pixels
from edge.graph.editor import GraphEditor
from edge.graph.fp16 import FP16_MAX
from edge.graph.layers import Activation, ConvLayer, infer_tensor_types
from edge.model.ranges import LayerRanges, ValueRange
from edge.model.spec import INPUT_NAME

METHODS = ("max", "percentile", "mse")
PERCENTILE = 99.99
HISTOGRAM_SAMPLE_COUNT = 8192  # values per tensor and image
_PROBE_COUNT = 4  # per tensor: the minimum, maximum and mean of each channel, and a sample of the values
_BIN_SHIFT = 19  # a float's exponent and top four mantissa bits are its bin index: 16 bins per octave
_BIN_COUNT = 1 << (31 - _BIN_SHIFT)
_FIXED_POINT_SCALE = 2.0**20  # integer sums are exact, and so independent of order
_SILU_MIN_INPUT = -8.0  # SiLU is effectively zero below this, so the quantized range ends here


class TensorStatistics:
    def __init__(self, channel_count: int) -> None:
        self.minima = np.zeros(channel_count, np.float32)
        self.maxima = np.zeros(channel_count, np.float32)
        self.mean_sums = np.zeros(channel_count, np.int64)
        self.histogram = np.zeros(_BIN_COUNT, np.int64)

    def update(self, minima: Floats, maxima: Floats, means: Floats, samples: Floats) -> None:
        if not np.isfinite(means).all():
            raise AccuracyError("The FP32 model outputs NaN on a calibration image. Check that the weights are intact.")
        np.minimum(self.minima, minima, out=self.minima)
        np.maximum(self.maxima, maxima, out=self.maxima)
        self.mean_sums += np.rint(means * _FIXED_POINT_SCALE).astype(np.int64)
        self.histogram += np.bincount(np.abs(samples).view(np.int32) >> _BIN_SHIFT, minlength=_BIN_COUNT)

    def compute_peaks(self, lower_bound: float = -math.inf) -> Floats:
        """Return each channel's largest magnitude, with values clamped to `lower_bound`."""
        return np.maximum(-np.maximum(self.minima, lower_bound), self.maxima)

    def compute_range(self, method: str) -> ValueRange:
        threshold = self._compute_clipping_threshold(method)
        low = max(float(self.minima.min()), -threshold)
        high = min(float(self.maxima.max()), threshold)
        return ValueRange(float(f"{low:.5g}"), float(f"{high:.5g}"))

    def _compute_clipping_threshold(self, method: str) -> float:
        peak = float(self.compute_peaks().max())
        if method == "max":
            return peak
        bin_indices = np.flatnonzero(self.histogram)
        counts = self.histogram[bin_indices]
        center_bits = (bin_indices << _BIN_SHIFT) + (1 << (_BIN_SHIFT - 1))
        centers = center_bits.astype(np.int32).view(np.float32).astype(float)
        if method == "percentile":
            return float(centers[np.searchsorted(counts.cumsum(), counts.sum() * PERCENTILE / 100)])
        thresholds = peak * np.geomspace(1 / 32, 1, 81)[:, None]
        rounding_errors = np.minimum(centers**2, (thresholds / 127) ** 2 / 12)
        errors = np.where(centers > thresholds, (centers - thresholds) ** 2, rounding_errors) @ counts
        return float(thresholds[errors.argmin(), 0])


class ActivationCollector:
    """Runs the FP32 model with the reductions inside the graph, so that no large tensor is copied out."""

    def __init__(self, model: onnx.ModelProto, layers: list[ConvLayer]) -> None:
        self.image_count = 0
        self._layers = layers
        tensor_types = infer_tensor_types(model)
        editor = GraphEditor(model)
        names = dict.fromkeys(name for layer in layers for name in (layer.input, layer.output))
        self._statistics = {name: TensorStatistics(tensor_types[name].shape[1]) for name in names}
        editor.copy_all()
        probes = [probe for name in names for probe in _add_probes(editor, name, tensor_types[name].shape)]
        outputs = [helper.make_tensor_value_info(probe, TensorProto.FLOAT, None) for probe in probes]
        self._session = open_cpu_session(editor.finish(outputs).SerializeToString())

    def add_image(self, image: Pixels) -> None:
        outputs = self._session.run(None, {INPUT_NAME: image[None]})
        for index, statistics in enumerate(self._statistics.values()):
            probes = outputs[_PROBE_COUNT * index : _PROBE_COUNT * (index + 1)]
            statistics.update(*(probe.ravel() for probe in probes))
        self.image_count += 1

    def compute_ranges(self, method: str) -> dict[str, LayerRanges]:
        return {layer.name: self._compute_layer_ranges(layer, method) for layer in self._layers}

    def _compute_layer_ranges(self, layer: ConvLayer, method: str) -> LayerRanges:
        input_statistics = self._statistics[layer.input]
        output_statistics = self._statistics[layer.output]
        lower_bound = _SILU_MIN_INPUT if layer.activation is Activation.SILU else -math.inf
        low, high = output_statistics.compute_range(method)
        return LayerRanges(
            input_statistics.compute_range(method),
            ValueRange(max(low, lower_bound), high),
            _round_to_fp16(input_statistics.mean_sums / _FIXED_POINT_SCALE / self.image_count),
            _round_to_fp16(input_statistics.compute_peaks()) if layer.is_depthwise else None,
            None if layer.activation.is_fusable else _round_to_fp16(output_statistics.compute_peaks(lower_bound)),
        )


def _add_probes(editor: GraphEditor, tensor_name: str, shape: tuple[int, ...]) -> list[str]:
    add_constant = editor.add_int64_constant
    size = math.prod(shape)
    step = next(step for step in range(size // HISTOGRAM_SAMPLE_COUNT + 1, size + 2) if math.gcd(step, size) == 1)
    planes = editor.add("Reshape", tensor_name, add_constant(shape[1], -1))
    reduced = [editor.add(operator, planes, add_constant(1)) for operator in ("ReduceMin", "ReduceMax", "ReduceMean")]
    flattened = editor.add("Reshape", planes, add_constant(-1))
    samples = editor.add("Slice", flattened, add_constant(0), add_constant(size), add_constant(0), add_constant(step))
    return [*reduced, samples]


def _round_to_fp16(values: Floats) -> Floats:
    """Round to the precision in which a ranges file stores `values`."""
    return np.clip(values, -FP16_MAX, FP16_MAX).astype(np.float16).astype(np.float32)
