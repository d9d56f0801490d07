"""TensorRT 10.3's requirements for a strongly typed graph, and the Q/DQ placement that it can fuse."""

from collections import Counter

import numpy as np
from onnx import TensorProto, numpy_helper

from edge.graph.layers import infer_tensor_types, map_consumers, map_producers
from edge.graph.portability import remove_runtime_workarounds


def assert_tensorrt_form(model):
    model = remove_runtime_workarounds(model)  # as `build` does before it compiles a file
    types = infer_tensor_types(model)
    producers = map_producers(model)
    consumers = map_consumers(model)
    constants = {tensor.name: numpy_helper.to_array(tensor) for tensor in model.graph.initializer}

    def is_dequantized(name):
        return name in producers and producers[name].op_type == "DequantizeLinear"

    assert [(entry.domain, entry.version) for entry in model.opset_import] == [("", 19)]
    assert [node.op_type for node in consumers["frames"]] == ["Cast"]
    assert all(all(tensor_type.shape) for tensor_type in types.values()), "every shape is static"
    quantize_counts = Counter(node.input[0] for node in model.graph.node if node.op_type == "QuantizeLinear")
    assert set(quantize_counts.values()) <= {1}, "a tensor's consumers share one Q/DQ"
    for node in model.graph.node:
        assert not node.domain
        assert node.op_type not in ("BatchNormalization", "ConvInteger", "QLinearConv")
        assert node.op_type not in ("LSTM", "Loop", "Scan"), "a loop cannot be captured in a CUDA graph"
        if node.op_type in ("QuantizeLinear", "DequantizeLinear"):
            scale = constants[node.input[1]]
            zero_point = constants[node.input[2]]
            float_tensor = node.input[0] if node.op_type == "QuantizeLinear" else node.output[0]
            assert zero_point.dtype == np.int8
            assert not zero_point.any()
            assert (np.isfinite(scale) & (scale > 0)).all()
            assert types[node.input[1]].dtype == types[float_tensor].dtype == TensorProto.FLOAT16
            if node.input[0] in constants:
                assert [attribute.i for attribute in node.attribute] == [0]
                assert scale.shape == constants[node.input[0]].shape[:1]
            else:
                assert scale.ndim == 0
        if node.op_type == "Conv":
            assert is_dequantized(node.input[0]) == is_dequantized(node.input[1])
            assert all(name in constants for name in node.input[2:]), "the bias stays in floating point"
            assert {consumer.op_type for consumer in consumers[node.output[0]]} != {"QuantizeLinear", "Relu"}
        if node.op_type == "Add":
            assert not all(map(is_dequantized, node.input)), "only the skip connection of a residual block is quantized"
        if node.op_type == "Concat":
            input_dqs = [producers[name] for name in node.input if is_dequantized(name)]
            output_qs = [consumer for consumer in consumers[node.output[0]] if consumer.op_type == "QuantizeLinear"]
            assert len({float(constants[qdq_node.input[1]]) for qdq_node in input_dqs + output_qs}) <= 1
