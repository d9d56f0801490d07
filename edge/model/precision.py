"""Numeric precisions and quantization schemes. This module does not import onnx."""

import enum
from dataclasses import dataclass

import msgspec

from edge.core.errors import InputError

AUTO = "auto"


class Precision(str, enum.Enum):
    FP32 = "fp32"
    FP16 = "fp16"
    BF16 = "bf16"
    INT8 = "int8"

    @classmethod
    def parse(cls, text: str) -> "Precision | None":
        """Return None for "auto", which the compiler resolves."""
        if text not in PRECISION_CHOICES:
            raise InputError(f"There is no precision {text!r}. Choose one of: {', '.join(PRECISION_CHOICES)}.")
        return None if text == AUTO else cls(text)

    @property
    def graph_precision(self) -> "Precision":
        """The precision of the ONNX graph. BF16 is a runtime's execution mode for an FP32 graph."""
        return Precision.FP32 if self is Precision.BF16 else self

    def __str__(self) -> str:
        return str(self.value)


PRECISION_CHOICES = (AUTO, *map(str, Precision))


def resolve_precision(ranges: object, requested_precision: Precision | None) -> Precision | None:
    """Return INT8 if the user passed `ranges`, and otherwise `requested_precision`."""
    if not ranges:
        return requested_precision
    if requested_precision and requested_precision is not Precision.INT8:
        raise InputError(f"Ranges are for INT8, but precision is {requested_precision.name}. Omit ranges or precision.")
    return Precision.INT8


@dataclass(frozen=True)
class QuantizationScheme:
    """The placement and format of the quantize and dequantize (Q/DQ) nodes that a runtime requires."""

    is_symmetric: bool = False  # signed with zero point 0; skip connections and Concat inputs are quantized too
    uses_fp16: bool = False  # the scales and all unquantized nodes are FP16
    quantizes_depthwise: bool = True  # depthwise convolutions are INT8 too
    quantizes_outputs: bool = False  # each output and bias is quantized as well
    weight_levels: int = 127  # the maximum magnitude of an integer weight


class PrecisionCounts(msgspec.Struct, frozen=True):
    """The number of a graph's convolutions in each precision."""

    fp32: int
    fp16: int
    int8: int
    multiply_adds: int
    int8_fraction: float = msgspec.field(name="int8_share")  # of the multiply-adds
