"""Reads the manual's code blocks, and runs them."""

import importlib.util
import re
import runpy
import shlex
import sys
import textwrap
from dataclasses import dataclass
from unittest.mock import patch

from edge import cli
from tests.support.system import REPOSITORY_ROOT

PAGES = [REPOSITORY_ROOT / "README.md", REPOSITORY_ROOT / "CHANGELOG.md", *sorted(REPOSITORY_ROOT.glob("docs/*.md"))]
# Commands that install or start software are skipped. `.ci/run` covers the README's.
SETUP_PREFIXES = ("sudo ", "source ", "pip install ", "python3 -m venv ", "python3.14 -m venv ", "python -m pytest")
# Appended to each command, so that a camera run ends and a long job is short. A later option overrides an earlier one.
EXTRA_ARGUMENTS = {
    "run": "--frames 12",
    "edge.run_camera": "--frames 12",
    "train": "--input-size 64x64 --epochs 1",
    "calibrate": "--count 16 --method max",
    "bench": "--input-size 64x64 --seconds 0.01 --no-compile --tables commands",
}


@dataclass(frozen=True)
class CodeBlock:
    language: str
    text: str


def read_code_blocks(page):
    matches = re.findall(r"^ *```(\w*)\n(.*?)^ *```$", (REPOSITORY_ROOT / page).read_text(), re.S | re.M)
    return [CodeBlock(language, textwrap.dedent(text)) for language, text in matches]


def parse_commands(script):
    for line in script.replace(".venv/bin/", "").splitlines():
        for command in line.split(" && "):
            if not command.startswith(SETUP_PREFIXES):
                yield shlex.split(command, comments=True)


def run_command(argv, extra_arguments=EXTRA_ARGUMENTS):
    """Run in this process, where the cameras are mocks, and return the exit status."""
    program, *arguments = argv
    name = arguments[1] if arguments[0] == "-m" else arguments[0]
    arguments += extra_arguments.get(name, "").split()
    if program == "edge-saliency":
        return cli.main(arguments)
    assert program == "python", f"program={program!r} is not a command of this package"
    try:
        if arguments[0] == "-m":
            with patch.object(sys, "argv", arguments[1:]):
                runpy.run_path(importlib.util.find_spec(name).origin, run_name="__main__")
        else:
            with patch.object(sys, "argv", arguments), patch.object(sys, "path", [*sys.path]):
                runpy.run_path(str(REPOSITORY_ROOT / name), run_name="__main__")
    except SystemExit as system_exit:
        return system_exit.code
    raise AssertionError(f"{name} ran no command")


def run_page(page, extra_arguments=EXTRA_ARGUMENTS):
    """Run every command and example of a page in order, and return the examples' global namespace."""
    namespace = {"__name__": __name__}
    for block in read_code_blocks(page):
        if block.language == "python":
            exec(block.text, namespace)
        elif block.language == "sh":
            for argv in parse_commands(block.text):
                assert run_command(argv, extra_arguments) == 0, shlex.join(argv)
    return namespace
