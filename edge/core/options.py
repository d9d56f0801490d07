"""Options that are declared once, as dataclass fields, and the argparse types that several commands share."""

import argparse
import dataclasses
import math
import re
from collections.abc import Callable
from typing import Any, TypeVar

from edge.core.types import Size

Number = TypeVar("Number", int, float)
Options = TypeVar("Options")
ArgumentContainer = argparse._ActionsContainer  # a parser or an argument group

INPUT_SIZE_HELP = "the network's input size; default: the model's"
MAX_PORT = 65535
_METADATA_KEY = "option"


@dataclasses.dataclass(frozen=True)
class _Declaration:
    flags: tuple[str, ...]
    argparse_keywords: dict[str, Any]


def declare_option(default: Any, help: str, *flags: str, **argparse_keywords: Any) -> Any:
    """Return a dataclass field that is also a command-line option.

    Args:
        default: The default of the field and of the option. A bool makes the option a switch that negates it.
        help: The text in --help.
        flags: The option strings. The default is the field's name, as in --min-area.
        argparse_keywords: Further arguments of `add_argument`, such as `type`, `choices` and `metavar`.
    """
    if isinstance(default, bool):
        argparse_keywords.setdefault("action", "store_false" if default else "store_true")
    declaration = _Declaration(flags, {"default": default, "help": help, **argparse_keywords})
    return dataclasses.field(default=default, metadata={_METADATA_KEY: declaration})


def list_options(options_type: type) -> list[dataclasses.Field[Any]]:
    """Return the fields that `declare_option` created."""
    return [field for field in dataclasses.fields(options_type) if _METADATA_KEY in field.metadata]


def format_flag(field_name: str) -> str:
    return "--" + field_name.replace("_", "-")


def add_option(container: ArgumentContainer, field: dataclasses.Field[Any], **overrides: Any) -> None:
    """Add one declared field. Its `dest` is the field's name, and `overrides` replace its argparse keywords."""
    declaration = field.metadata[_METADATA_KEY]
    flags = declaration.flags or (format_flag(field.name),)
    container.add_argument(*flags, **{"dest": field.name, **declaration.argparse_keywords, **overrides})


def add_options(container: ArgumentContainer, options_type: type, **overrides: Any) -> None:
    for field in list_options(options_type):
        add_option(container, field, **overrides)


def read_options(options_type: type[Options], arguments: argparse.Namespace) -> Options:
    """Return an instance with the parsed value of each declared field."""
    return options_type(**{field.name: getattr(arguments, field.name) for field in list_options(options_type)})


def make_positive_parser(number_type: Callable[[str], Number], max_value: float = math.inf) -> Callable[[str], Number]:
    """Return an argparse type for finite numbers above zero, up to `max_value`."""

    def parse_number(text: str) -> Number:
        value = number_type(text)
        if not (0 < value <= max_value and math.isfinite(value)):
            limit = "" if math.isinf(max_value) else f" and at most {max_value:g}"
            raise argparse.ArgumentTypeError(f"{text} must be above 0{limit}")
        return value

    parse_number.__name__ = "number"  # argparse reports "invalid number value"
    return parse_number


def parse_size(text: str) -> Size:
    match = re.fullmatch(r"([1-9]\d{0,4})x([1-9]\d{0,4})", text)
    if not match:
        raise argparse.ArgumentTypeError(f"{text} is not a size such as 1280x720")
    return Size(int(match[1]), int(match[2]))


def parse_port(text: str) -> int:
    if not (text.isdecimal() and int(text) <= MAX_PORT):
        raise argparse.ArgumentTypeError(f"{text} is not a port number from 0 to {MAX_PORT}")
    return int(text)


def add_input_size(add_argument: Callable[..., object]) -> None:
    add_argument("--input-size", type=parse_size, metavar="WxH", help=INPUT_SIZE_HELP)
