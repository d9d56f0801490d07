"""Convert a third-party ONNX model, with one image input and a mask output, to one that every command accepts."""

import argparse
import shlex
from pathlib import Path

from convert.importing.importer import import_onnx
from convert.importing.preprocessing import CLASS_CHANNELS, COLOR_ORDERS, FAMILIES
from edge.core.options import add_input_size


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Each `dest` is a parameter of `import_onnx`."""
    add = parser.add_argument
    add("source", type=Path, metavar="FILE.onnx")
    add("-o", "--output", type=Path, help="default: FILE-imported.onnx")
    add("--like", choices=FAMILIES, help="the model family whose preprocessing to use")
    add("--mean", type=_parse_numbers, nargs="+", help="for pixels in 0..1: one number, or one per channel")
    add("--std", type=_parse_numbers, nargs="+", help="the model's input is (pixel / 255 - mean) / std")
    add("--colour", "--color", choices=COLOR_ORDERS, help="the channel order that it was trained on; default: rgb")
    add_input_size(add)
    add("--output-name", metavar="NAME", help="the mask output; default: the first")
    add("--logits", action=argparse.BooleanOptionalAction, help="whether the mask output needs a sigmoid or softmax")
    add(
        "--foreground-channel",
        type=int,
        choices=CLASS_CHANNELS,
        default=1,
        help="the subject's channel in a two-class output; default: %(default)s",
    )
    add("--cpu-only", action="store_true", help="accept operators that TensorRT does not support")


def run_command(arguments: argparse.Namespace) -> None:
    arguments.output = arguments.output or Path(f"{arguments.source.stem}-imported.onnx")
    arguments.mean = arguments.mean and [number for numbers in arguments.mean for number in numbers]
    arguments.std = arguments.std and [number for numbers in arguments.std for number in numbers]
    result = import_onnx(**vars(arguments))
    print(
        f"Wrote {arguments.output}, with an input size of {result.spec.input_size}. Its masks differ from the "
        f"original's by {result.difference.worst:.1e} on the worst sample image."
    )
    print(f"Next: {shlex.join(['edge-saliency', 'run', 'demo', '--model', str(arguments.output)])}")


def _parse_numbers(text: str) -> list[float]:
    """Parse one argument, which may be a comma-separated list."""
    return [float(part) for part in text.split(",") if part]
