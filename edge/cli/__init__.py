"""The edge-saliency command. It imports only the subcommand that is called."""

import argparse
import importlib
import sys
from collections.abc import Sequence
from importlib import metadata
from typing import NamedTuple

from edge.cli.runner import run_with_exit_status
from edge.core.dependencies import require_opencv

_PROGRAM = "edge-saliency"


class Command(NamedTuple):
    """The module has `add_arguments(parser)` and `run_command(arguments)`. Its docstring is the help's description."""

    module_name: str
    summary: str
    needs_opencv: bool = True


COMMANDS = {
    "run": Command("edge.cli.run", "segment cameras, streams, videos, images or directories (try: run demo)"),
    "serve": Command("edge.cli.serve", "serve masks, cutouts and regions of images over HTTP"),
    "build": Command("convert.commands.build", "build and validate a TensorRT engine"),
    "export": Command("convert.commands.export", "export and validate an ONNX file"),
    "import": Command("convert.commands.import_model", "convert a third-party ONNX model"),
    "calibrate": Command("calib.command", "measure INT8 ranges on your images"),
    "train": Command("convert.commands.train", "train or fine-tune a network"),
    "explain": Command("convert.commands.explain", "plot a network's side outputs and attention maps"),
    "eval": Command("benchmarks.accuracy.command", "write the accuracy report"),
    "bench": Command("benchmarks.speed.command", "write the speed report"),
    "models": Command("edge.cli.models", "list the models", needs_opencv=False),
    "doctor": Command("edge.cli.doctor", "diagnose this system", needs_opencv=False),
}


def main(argv: Sequence[str] | None = None) -> int:
    argv = sys.argv[1:] if argv is None else argv
    name = _create_parser().parse_args(argv[:1] or ["--help"]).command
    return run_with_exit_status(lambda: _run_command(name, argv[1:]))


def _create_parser() -> argparse.ArgumentParser:
    summaries = "\n".join(f"  {name:11}{command.summary}" for name, command in COMMANDS.items())
    description = f"Salient-object masks for live video. `{_PROGRAM} COMMAND --help` describes each command."
    parser = argparse.ArgumentParser(
        _PROGRAM, description=f"{description}\n\n{summaries}", formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--version", action="version", version=metadata.version(_PROGRAM))
    parser.add_argument("command", choices=sorted(COMMANDS), metavar="COMMAND")
    return parser


def _run_command(name: str, argv: Sequence[str]) -> int | None:
    command = COMMANDS[name]
    if command.needs_opencv:
        require_opencv()
    module = importlib.import_module(command.module_name)
    parser = argparse.ArgumentParser(f"{_PROGRAM} {name}", description=module.__doc__)
    module.add_arguments(parser)
    exit_status: int | None = module.run_command(parser.parse_intermixed_args(argv))
    return exit_status
