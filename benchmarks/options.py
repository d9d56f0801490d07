"""The command-line options that both reports have."""

import argparse
import enum
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from edge.core.options import add_input_size
from edge.model.registry import DEFAULT_MODEL

EnumT = TypeVar("EnumT", bound=enum.Enum)


def add_report_arguments(parser: argparse.ArgumentParser, model_help: str) -> None:
    add = parser.add_argument
    add("--model", action="append", help=f"{model_help}; repeatable; default: {DEFAULT_MODEL}")
    add("--weights", type=Path, help="a checkpoint: safetensors, a PyTorch state dict or a .caffemodel")
    add_input_size(add)
    add("--ranges", type=Path, help="INT8 ranges, for a model that is not bundled")
    add("-o", "--output", type=Path, default=Path("reports"), help="the output directory; default: %(default)s")


def format_choices(choices: type[enum.Enum]) -> str:
    return ", ".join(choice.value for choice in choices)


def make_set_parser(choices: type[EnumT]) -> Callable[[str], frozenset[EnumT]]:
    """Return an argparse type for comma-separated values of `choices`."""

    def parse_set(text: str) -> frozenset[EnumT]:
        try:
            return frozenset(choices(name.strip()) for name in text.split(","))
        except ValueError:
            message = f"{text!r} must be one or more of {format_choices(choices)}, separated by commas"
            raise argparse.ArgumentTypeError(message) from None

    return parse_set
