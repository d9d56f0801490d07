"""Rejects the operators that an imported model must not contain."""

import onnx

from edge.core.errors import InputError
from edge.graph.editor import get_attributes

STANDARD_DOMAINS = ("", "ai.onnx")
# The standard operators that TensorRT 10's ONNX parser does not support, according to its operator table.
_UNSUPPORTED_BY_TENSORRT = frozenset(
    """
    AffineGrid Bernoulli BitShift BitwiseAnd BitwiseNot BitwiseOr BitwiseXor BlackmanWindow CenterCropPad Col2Im
    Compress ConcatFromSequence DFT Det HammingWindow HannWindow ImageDecoder MaxRoiPool MaxUnpool MelWeightMatrix
    Multinomial NegativeLogLikelihoodLoss Optional OptionalGetElement OptionalHasElement RegexFullMatch STFT SequenceAt
    SequenceConstruct SequenceEmpty SequenceErase SequenceInsert SequenceLength SequenceMap SoftmaxCrossEntropyLoss
    SplitToSequence StringConcat StringNormalizer StringSplit TfIdfVectorizer Unique
    """.split()  # noqa: SIM905
)
_QUANTIZED = ("QuantizeLinear", "DequantizeLinear", "DynamicQuantizeLinear", "QLinear", "ConvInteger", "MatMulInteger")


def require_standard_operators(model: onnx.ModelProto) -> None:
    functions = {(function.domain, function.name) for function in model.functions}
    nodes = [*model.graph.node, *(node for function in model.functions for node in function.node)]
    if quantized := sorted({node.op_type for node in nodes if node.op_type.startswith(_QUANTIZED)}):
        raise InputError(f"The model is quantized ({', '.join(quantized)}). Import it in FP32, and calibrate.")
    custom_operators = {
        (node.domain, node.op_type) for node in nodes if node.domain not in STANDARD_DOMAINS
    } - functions
    if custom_operators:
        names = ", ".join(f"{domain}.{name}" for domain, name in sorted(custom_operators))
        raise InputError(f"TensorRT does not support the custom operator {names}. Export the model without it.")


def require_tensorrt_support(model: onnx.ModelProto) -> None:
    unsupported = set()
    for node in model.graph.node:
        if node.op_type in _UNSUPPORTED_BY_TENSORRT:
            unsupported.add(node.op_type)
        if node.op_type == "MaxPool" and any(node.output[1:]):
            unsupported.add("MaxPool with indices")
        if node.op_type == "Resize" and get_attributes(node).get("antialias"):
            unsupported.add("Resize with antialiasing")
    if unsupported:
        raise InputError(
            f"TensorRT does not support {', '.join(sorted(unsupported))}. Export the model without it, or pass "
            "--cpu-only to import the model for the CPU backends only."
        )
