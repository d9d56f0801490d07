"""A request's parameters. They are the run command's options, and argparse parses them from the same declarations."""

import argparse
import re
import reprlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NoReturn

from edge.core.errors import InputError
from edge.core.options import add_options, list_options
from edge.core.types import Pixels
from edge.media.image_writer import WRITABLE_IMAGE_SUFFIXES
from edge.postprocess.options import DetectionOptions
from edge.postprocess.reframing.options import ReframingOptions
from edge.server.service.upload import IMAGE_PART_NAME, Parameter
from edge.views import add_view_arguments
from edge.views.colors import parse_color

# For the run command these are paths. A request attaches the file instead, and only `background` also takes text.
BACKGROUND = "background"
IMAGE_OPTION_NAMES = (BACKGROUND, "empty_scene")
DEFAULT_FORMAT = "png"
_PROCESSOR_OPTION_TYPES = (DetectionOptions, ReframingOptions)


@dataclass(frozen=True)
class ParameterDescription:
    name: str
    help: str
    value_type: object
    choices: Sequence[str]


class ParameterParser(argparse.ArgumentParser):
    """Thread-safe. A parameter has the name of its Python keyword or of its flag, with hyphens or underscores."""

    def __init__(self, has_view: bool) -> None:
        super().__init__("serve", add_help=False)
        if has_view:
            add_view_arguments(self)
            formats = sorted(suffix.removeprefix(".") for suffix in WRITABLE_IMAGE_SUFFIXES)
            self.add_argument("--format", choices=formats, default=DEFAULT_FORMAT, help="default: %(default)s")
        for options_type in _PROCESSOR_OPTION_TYPES:
            add_options(self, options_type, default=None)
        self._actions_by_name = {
            _normalize_name(name.removeprefix("--")): action
            for action in self._actions
            for name in (action.dest, *action.option_strings)
        }
        self.attachment_names = [name for name in IMAGE_OPTION_NAMES if name in self._actions_by_name]

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message.replace('argument --', 'Invalid ', 1)}.")

    def describe_parameters(self) -> list[ParameterDescription]:
        descriptions = []
        for action in filter(_is_text_parameter, self._actions):
            help_text = (action.help or "") % vars(action)
            if action.dest == BACKGROUND:
                help_text = "for view=replace: a color; send an image as the multipart file `background`"
            help_text = re.sub(r"for --(\w+) ", r"for \1=", help_text)
            descriptions.append(ParameterDescription(action.dest, help_text, action.type, list(action.choices or ())))
        return descriptions

    def parse_parameters(self, parameters: Sequence[Parameter], images: Mapping[str, Pixels]) -> argparse.Namespace:
        """`images` are the decoded attachments, by option name. An option that is not given is None."""
        parsed_names = set(images)
        argv = []
        for name, value in parameters:
            action = self._find_action(name)
            if action.dest in parsed_names:
                raise InputError(f"{action.dest} is given more than once. Give it once.")
            if value == "--":  # Python 3.10's argparse converts it to an empty list, with no validation
                raise InputError(f"{action.dest}='--' is not a valid value.")
            parsed_names.add(action.dest)
            argv.append(f"{action.option_strings[0]}={value}")
        arguments = self.parse_args(argv)
        if color := getattr(arguments, BACKGROUND, None):
            setattr(arguments, BACKGROUND, _parse_background_color(color))
        vars(arguments).update(images)
        return arguments

    def resolve_attachment_name(self, part_name: str) -> str:
        """Return the name of the option that a multipart file is for."""
        name = _normalize_name(part_name)
        if name not in self.attachment_names:
            names = ", ".join([IMAGE_PART_NAME, *self.attachment_names])
            raise InputError(f"The multipart file {reprlib.repr(part_name)} is unknown. Use one of: {names}.")
        return name

    def _find_action(self, name: str) -> argparse.Action:
        action = self._actions_by_name.get(_normalize_name(name))
        if action is None:
            names = ", ".join(description.name for description in self.describe_parameters())
            raise InputError(f"The parameter {reprlib.repr(name)} is unknown. Use any of: {names}.")
        if not _is_text_parameter(action):
            raise InputError(f"A request cannot name a path or URL. Send {action.dest} as a multipart file.")
        return action


def read_processor_options(arguments: argparse.Namespace) -> dict[str, Any]:
    """Return the keywords of `Saliency.create_image_processor` that are given."""
    names = [option.name for options_type in _PROCESSOR_OPTION_TYPES for option in list_options(options_type)]
    return {name: value for name in names if (value := getattr(arguments, name)) is not None}


def _normalize_name(name: str) -> str:
    return name.replace("-", "_")


def _is_text_parameter(action: argparse.Action) -> bool:
    return action.dest == BACKGROUND or action.dest not in IMAGE_OPTION_NAMES


def _parse_background_color(text: str) -> tuple[int, int, int]:
    try:
        return parse_color(text, BACKGROUND)
    except InputError:
        raise InputError(
            f"background={reprlib.repr(text)} is not a color such as white or %2300ff00. A request cannot name a path "
            "or URL: send an image as the multipart file 'background'."
        ) from None
