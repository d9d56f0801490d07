"""The command-line options of the views, derived from the fields of the registered renderers."""

import argparse
from dataclasses import Field
from typing import Any

from edge.core.errors import InputError
from edge.core.options import ArgumentContainer, add_option, list_options
from edge.views.view import DEFAULT_CROP_VIEW, DEFAULT_VIEW, VIEWS, View, get_default_view_name, load_renderer_type


def add_view_arguments(container: ArgumentContainer) -> None:
    view_help = f"default: {DEFAULT_VIEW}, {DEFAULT_CROP_VIEW} with --crop, or the view that an option implies"
    container.add_argument("--view", choices=VIEWS, help=view_help)
    for field in collect_view_options().values():
        add_option(container, field, default=None)


def create_view(arguments: argparse.Namespace, is_cropped: bool = False) -> View:
    """Without --view, select the default view if it has all of the options, and otherwise the first that does."""
    options = {name: value for name in collect_view_options() if (value := getattr(arguments, name)) is not None}
    for view_name in [arguments.view] if arguments.view else [get_default_view_name(is_cropped), *VIEWS]:
        if options.keys() <= load_renderer_type(view_name).get_option_names():
            return View(view_name, **options)
    values = ", ".join(f"{name}={value!r}" for name, value in options.items())
    problem = f"--view {arguments.view} does not accept" if arguments.view else "No view accepts"
    raise InputError(f"{problem} {values}. See --help for the options of each view.")


def collect_view_options() -> dict[str, Field[Any]]:
    return {field.name: field for view_name in VIEWS for field in list_options(load_renderer_type(view_name))}
