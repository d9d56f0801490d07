"""List the models."""

import argparse

from edge.model.files import read_bundled_spec
from edge.model.registry import ARCHITECTURES


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """This command has no options."""


def run_command(arguments: argparse.Namespace) -> None:
    print(f"{'MODEL':18}{'BACKBONE':20}{'INPUT':9}WEIGHTS")
    for name, architecture in ARCHITECTURES.items():
        weights = f"bundled ({read_bundled_spec(name).license})" if architecture.bundled else "yours, with --weights"
        print(f"{name:18}{architecture.spec.backbone:20}{architecture.spec.input_size!s:9}{weights}")
