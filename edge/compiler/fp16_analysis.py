"""Runs an FP32 graph to find the nodes that would overflow, underflow or lose precision in FP16."""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from edge.backends.onnxruntime import run_in_batches
from edge.core.types import Floats, Pixels
from edge.graph.editor import GraphEditor
from edge.graph.fp16 import FP16_MAX
from edge.graph.layers import infer_tensor_types, map_producers
from edge.model.expected_masks import ExpectedMasks

_MAX_PEAK = FP16_MAX / 4  # headroom for images that give larger activations than the samples do
_MIN_PEAK = 1e-4  # a tensor with a lower peak is mostly subnormal
_MAX_BIAS_RATIO = 2  # of a convolution's bias to its peak output
_EPSILON_PROPAGATING_OPERATORS = ("Add", "Max", "Clip", "Sqrt", "Pow", "Reciprocal", "Expand")


def build_expected_masks(model: onnx.ModelProto, inputs: Pixels, masks: Floats) -> ExpectedMasks:
    """Record with `masks` whether `model` fits FP16, so that later builds need not run it."""
    return ExpectedMasks.from_masks(masks, fits_fp16=not find_fp32_nodes(model, inputs))


def find_fp32_nodes(model: onnx.ModelProto, inputs: Pixels) -> set[str]:
    """Return the nodes that read or write a tensor that FP16 cannot represent for `inputs`.

    A very small scalar is usually an epsilon that prevents division by zero on a uniform image, so the nodes between
    it and the division are included.
    """
    peaks = _measure_peaks(model, inputs)
    fp32_tensors = {name for name, peak in peaks.items() if not peak <= _MAX_PEAK or 0 < peak < _MIN_PEAK}
    fp32_tensors |= _find_cancellation_tensors(model, peaks)
    epsilon_tensors = set()
    for tensor in model.graph.initializer:
        if tensor.data_type == TensorProto.FLOAT:
            values = numpy_helper.to_array(tensor)
            peak = np.abs(values).max(initial=0)
            if peak > _MAX_PEAK:
                fp32_tensors.add(tensor.name)
            elif values.size == 1 and 0 < peak < _MIN_PEAK:
                epsilon_tensors.add(tensor.name)
    fp32_nodes = set()
    for node in model.graph.node:
        reads_epsilon = node.op_type != "Conv" and bool(epsilon_tensors.intersection(node.input))
        if reads_epsilon and node.op_type in _EPSILON_PROPAGATING_OPERATORS:
            epsilon_tensors.update(node.output)
        if reads_epsilon or fp32_tensors.intersection([*node.input, *node.output]):
            fp32_nodes.add(node.name)
    return fp32_nodes


def _find_cancellation_tensors(model: onnx.ModelProto, peaks: dict[str, float]) -> set[str]:
    """Return each bias that is much larger than its convolution's output, and the large inputs that it cancels.

    That output is a small difference of large terms, for which FP16 has too few significant digits.
    """
    constants = {tensor.name: tensor for tensor in model.graph.initializer}
    producers = map_producers(model)
    tensors = set()
    for node in model.graph.node:
        bias = constants.get(node.input[2]) if node.op_type == "Conv" and len(node.input) > 2 else None
        if bias is None or np.abs(numpy_helper.to_array(bias)).max() <= _MAX_BIAS_RATIO * peaks[node.output[0]]:
            continue
        tensors.add(bias.name)
        pending_names = [node.input[0]]
        while pending_names:
            name = pending_names.pop()
            if name not in tensors and peaks.get(name, 0) > peaks[node.output[0]]:
                tensors.add(name)
                pending_names += [] if producers[name].op_type == "Conv" else producers[name].input
    return tensors


def _measure_peaks(model: onnx.ModelProto, inputs: Pixels) -> dict[str, float]:
    """Return the maximum magnitude of each FP32 activation."""
    types = infer_tensor_types(model)
    activations = [name for name in map_producers(model) if name and types[name].dtype == TensorProto.FLOAT]
    editor = GraphEditor(model)
    editor.copy_all()
    # An Abs node would copy each activation.
    probes = [editor.add(operator, name, keepdims=0) for name in activations for operator in ("ReduceMin", "ReduceMax")]
    probe_model = editor.finish([helper.make_tensor_value_info(name, TensorProto.FLOAT, []) for name in probes])
    extremes = np.array(list(run_in_batches(probe_model.SerializeToString(), inputs)))
    peaks = np.abs(extremes).reshape(-1, len(activations), 2).max((0, 2))
    return dict(zip(activations, peaks, strict=True))
