"""Converts an FP32 graph to INT8. One set of ranges serves every runtime's placement of Q/DQ nodes."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np
import onnx

from edge.core.errors import InputError
from edge.core.types import Floats
from edge.graph.editor import GraphEditor
from edge.graph.fp16 import FP16_MAX
from edge.graph.layers import ConvLayer, map_producers
from edge.model.precision import QuantizationScheme
from edge.model.ranges import LayerRanges, Ranges, ValueRange

_MIN_SCALE = 2.0**-20  # still positive in FP16
_MAX_CHANNEL_GAIN = 64  # limits the gain of a channel that was almost inactive during calibration


class _QuantizationParameters(NamedTuple):
    scale: Floats
    zero_point: int


def select_int8_layers(layers: list[ConvLayer], ranges: Ranges, scheme: QuantizationScheme) -> list[ConvLayer]:
    candidates = [layer for layer in layers if layer.is_quantizable and layer.name not in ranges.float_layers]
    int8_layers = [layer for layer in candidates if scheme.quantizes_depthwise or not layer.is_depthwise]
    for layer in int8_layers:
        layer_ranges = ranges.layers.get(layer.name)
        if not layer_ranges or len(layer_ranges.means) != layer.input_channel_count:
            raise InputError(f"The ranges do not cover the layer {layer.name}. Calibrate again.")
    return int8_layers


def quantize_model(
    model: onnx.ModelProto, layers: Collection[ConvLayer], ranges: Ranges, scheme: QuantizationScheme
) -> onnx.ModelProto:
    """Return the FP32 `model` with `layers` in INT8."""
    return _Quantizer(model, layers, ranges, scheme).run()


class _Quantizer:
    def __init__(
        self, model: onnx.ModelProto, layers: Collection[ConvLayer], ranges: Ranges, scheme: QuantizationScheme
    ) -> None:
        self.model = model
        self.scheme = scheme
        self.editor = GraphEditor(model)
        self.producers = map_producers(model)
        self.layers = {layer.name: layer for layer in layers}
        self.ranges = ranges.layers
        self.shared_ranges: dict[str, ValueRange] = {}  # of the tensors whose consumers share one Q/DQ pair
        self.shared_qdq_outputs: dict[str, str] = {}
        self.output_ranges: dict[str, LayerRanges] = {}  # of the tensors that are quantized at their producer
        for layer in layers:
            layer_ranges = self.ranges[layer.name]
            if layer_ranges.input_peaks is None:
                self.shared_ranges[layer.input] = layer_ranges.input
            if scheme.quantizes_outputs:
                self.output_ranges[layer.output] = layer_ranges
        if scheme.is_symmetric:
            self._merge_scales()

    def run(self) -> onnx.ModelProto:
        for node in self.model.graph.node:
            if node.name in self.layers:
                inputs = self._quantize_conv_inputs(node)
            else:
                inputs = [self._get_shared_qdq(name) if self._needs_qdq(node, name) else name for name in node.input]
            copied = self.editor.copy(node, inputs)
            if node.output[0] in self.output_ranges:
                copied.output[0] += "_integer"
                self._quantize_output(copied.output[0], node.output[0])
        return self.editor.finish()

    def _merge_scales(self) -> None:
        """TensorRT moves Q before a Concat or MaxPool, where a second scale would cost a requantization."""
        for node in self.model.graph.node:
            if node.op_type in ("Concat", "MaxPool") and node.output[0] in self.shared_ranges:
                names = [name for name in (*node.input, *node.output) if name in self.shared_ranges]
                peak = max(abs(bound) for name in names for bound in self.shared_ranges[name])
                self.shared_ranges |= dict.fromkeys(names, ValueRange(-peak, peak))

    def _needs_qdq(self, node: onnx.NodeProto, input_name: str) -> bool:
        if not self.scheme.is_symmetric or input_name not in self.shared_ranges:
            return False
        if node.op_type == "Add":  # a skip connection, which TensorRT fuses into the other input's layer
            other_producers = (self.producers.get(name) for name in node.input if name != input_name)
            return any(producer and producer.name in self.layers for producer in other_producers)
        return node.op_type in ("Concat", "MaxPool") and node.output[0] in self.shared_ranges

    def _quantize_output(self, source: str, output: str) -> None:
        layer_ranges = self.output_ranges[output]
        if layer_ranges.output_peaks is None:
            self.editor.add("Identity", self._add_qdq(source, layer_ranges.output), output=output)
        else:
            gains, value_range = _compute_channel_gains(layer_ranges.output, layer_ranges.output_peaks)
            inverse_gains = self.editor.add_constant(1 / gains.reshape(1, -1, 1, 1))
            self.editor.add("Mul", self._add_qdq(source, value_range), inverse_gains, output=output)

    def _get_shared_qdq(self, name: str) -> str:
        if name not in self.shared_qdq_outputs:
            self.shared_qdq_outputs[name] = self._add_qdq(name, self.shared_ranges[name])
        return self.shared_qdq_outputs[name]

    def _add_qdq(self, name: str, value_range: ValueRange) -> str:
        parameters = self._compute_parameters(value_range)
        scale = self.editor.add_constant(parameters.scale)
        zero_point = self.editor.add_constant(parameters.zero_point, np.int8 if self.scheme.is_symmetric else np.uint8)
        return self.editor.add_qdq(name, scale, zero_point)

    def _compute_parameters(self, value_range: ValueRange) -> _QuantizationParameters:
        low, high = value_range
        if self.scheme.is_symmetric:
            return _QuantizationParameters(self._round_scale(np.array(max(-low, high) / 127)), zero_point=0)
        scale = self._round_scale(np.array((high - low) / 255))
        return _QuantizationParameters(scale, zero_point=round(-low / float(scale)))

    def _round_scale(self, scale: Floats) -> Floats:
        """Return the nearest positive value that the graph's scale type can represent."""
        scale = np.maximum(scale, _MIN_SCALE)
        if self.scheme.uses_fp16:
            scale = np.minimum(scale, FP16_MAX).astype(np.float16)
        return scale.astype(np.float32)

    def _quantize_conv_inputs(self, node: onnx.NodeProto) -> list[str]:
        editor = self.editor
        layer = self.layers[node.name]
        layer_ranges = self.ranges[node.name]
        kernel = editor.get_constant(node.input[1])
        has_bias = len(node.input) > 2 and node.input[2]
        bias = editor.get_constant(node.input[2]) if has_bias else np.zeros(len(kernel))
        means = layer_ranges.means
        if self.scheme.quantizes_outputs and layer_ranges.output_peaks is not None:
            gains, _ = _compute_channel_gains(layer_ranges.output, layer_ranges.output_peaks)
            kernel = kernel * _expand_per_filter(gains)
            bias = bias * gains
        if layer_ranges.input_peaks is None:
            input_range = self.shared_ranges[layer.input]
            source = self._get_shared_qdq(layer.input)
        else:
            gains, input_range = _compute_channel_gains(layer_ranges.input, layer_ranges.input_peaks)
            equalized_input = editor.add("Mul", layer.input, editor.add_constant(gains.reshape(1, -1, 1, 1)))
            source = self._add_qdq(equalized_input, input_range)
            kernel = kernel / _expand_per_filter(gains)
            means = means * gains
        levels = self.scheme.weight_levels
        scale = self._round_scale(np.abs(kernel).max((1, 2, 3)) / levels)
        integer_kernel = np.clip(np.rint(kernel / _expand_per_filter(scale)), -levels, levels)
        bias = bias - _compute_mean_shift(integer_kernel * _expand_per_filter(scale) - kernel, means)
        weights = self._add_quantized_constant(integer_kernel, scale, np.int8)
        if not self.scheme.quantizes_outputs:
            return [source, weights, editor.add_constant(bias, np.float32)]
        bias_scale = scale * self._compute_parameters(input_range).scale
        integer_bias = np.clip(np.rint(bias / bias_scale), -(2**30), 2**30)
        return [source, weights, self._add_quantized_constant(integer_bias, bias_scale, np.int32)]

    def _add_quantized_constant(self, integers: Floats, scale: Floats, dtype: type) -> str:
        add_constant = self.editor.add_constant
        zeros = add_constant(np.zeros(len(scale)), dtype)
        return self.editor.add("DequantizeLinear", add_constant(integers, dtype), add_constant(scale), zeros, axis=0)


def _expand_per_filter(values: Floats) -> Floats:
    """Reshape one value per output channel so that it broadcasts against a kernel."""
    return values.reshape(-1, 1, 1, 1)


def _compute_mean_shift(kernel_error: Floats, input_means: Floats) -> Floats:
    """Return the change in each output channel's mean that rounding the weights causes."""
    error = kernel_error.sum((2, 3))
    means_by_group = input_means.reshape(-1, error.shape[1])
    return (error * np.repeat(means_by_group, len(error) // len(means_by_group), 0)).sum(1)


def _compute_channel_gains(value_range: ValueRange, peaks: Floats) -> tuple[Floats, ValueRange]:
    """Return the gains that let every channel use the full integer range, and the value range after them."""
    limit = max(-value_range.low, value_range.high, _MIN_SCALE)
    gains = (limit / np.clip(peaks, limit / _MAX_CHANNEL_GAIN, limit)).astype(np.float16).astype(np.float32)
    return gains, ValueRange(max(-limit, value_range.low * float(gains.max())), limit)
