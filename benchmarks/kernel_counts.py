"""Count an engine's kernels and their memory traffic: a proxy for its speed that needs TensorRT-RTX but no GPU."""

import argparse
import logging
import math
import re
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from logging.handlers import BufferingHandler

from edge.backends.tensorrt import library
from edge.backends.tensorrt.backend import BACKEND
from edge.compiler.precision_conversion import convert_precision
from edge.core.errors import BackendError, SaliencyError
from edge.model.lookup import find_model
from edge.model.precision import Precision

DEFAULT_TARGET = "sm86"
_SYNCHRONIZATION_LAYER_TYPES = ("signal", "wait")
_ITEM_SIZES = {"Bool": 1, "Int8": 1, "UInt8": 1, "Half": 2, "BFloat16": 2, "Float": 4, "Int32": 4, "Int64": 8}
_LAYER_PATTERN = re.compile(
    r"LayerType: (?P<type>\w+), Inputs: \[(?P<inputs>.*?)\], Constants: \[.*?\], "
    r"Outputs: \[(?P<outputs>.*?)\], TacticName"
)
_TENSOR_PATTERN = re.compile(r"Dimensions: \[([\d,]*)\].*?Datatype: (\w+)")


@dataclass(frozen=True)
class KernelCounts:
    kernel_count: int
    traffic_mb: float  # the total size of every kernel's inputs and outputs


def count_kernels(model: str | None, precision: Precision, target: str = DEFAULT_TARGET) -> KernelCounts:
    """Compile `model` for `target`, and parse TensorRT-RTX's verbose log."""
    device = BACKEND.find_device(target)
    graph = convert_precision(find_model(model), precision, BACKEND).graph
    handler = BufferingHandler(capacity=sys.maxsize)
    previous_level = library.log.level
    library.log.setLevel(logging.DEBUG)
    library.log.addHandler(handler)
    try:
        BACKEND.compile(graph, device)
    finally:
        library.log.removeHandler(handler)
        library.log.setLevel(previous_level)
    return parse_verbose_log(record.getMessage() for record in handler.buffer)


def parse_verbose_log(messages: Iterable[str]) -> KernelCounts:
    layers = [layer for message in messages for layer in _LAYER_PATTERN.finditer(message)]
    kernels = [layer for layer in layers if layer["type"] not in _SYNCHRONIZATION_LAYER_TYPES]
    if not kernels:
        raise BackendError("TensorRT-RTX's verbose log lists no layers in the format of release 1.7.")
    byte_count = sum(_count_bytes(kernel["inputs"]) + _count_bytes(kernel["outputs"]) for kernel in kernels)
    return KernelCounts(len(kernels), round(byte_count / 1e6, 1))


def _count_bytes(tensors: str) -> int:
    byte_count = 0
    for dimensions, datatype in _TENSOR_PATTERN.findall(tensors):
        element_count = math.prod(int(length) for length in dimensions.split(",") if length)
        byte_count += element_count * _ITEM_SIZES.get(datatype, _ITEM_SIZES["Float"])
    return byte_count


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.kernel_counts", description=__doc__)
    parser.add_argument("--model", help="a bundled model, a checkpoint or an ONNX file")
    parser.add_argument("--precision", type=Precision, choices=BACKEND.precisions, default=Precision.FP16)
    parser.add_argument("--target", default=DEFAULT_TARGET, help="the GPU architecture; default: %(default)s")
    arguments = parser.parse_args()
    try:
        counts = count_kernels(arguments.model, arguments.precision, arguments.target)
    except SaliencyError as error:
        sys.exit(str(error))
    print(f"{counts.kernel_count} kernels, which read and write {counts.traffic_mb:.0f} MB")


if __name__ == "__main__":
    main()
