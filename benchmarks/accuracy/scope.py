"""The rows of the accuracy report that a run includes."""

import argparse
import enum

from benchmarks.options import format_choices, make_set_parser
from edge.backends import BACKEND_CHOICES
from edge.model.precision import PRECISION_CHOICES


class RowGroup(enum.Enum):
    DEFAULT = "default"  # always scored: the backend and precision that `run` selects
    PYTORCH = "pytorch"
    PRECISIONS = "precisions"  # of the default backend
    BACKENDS = "backends"  # each precision of the other CPU backends, and the INT8 graphs of absent GPU backends


def add_scope_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    rows_help = f"the rows to score: {format_choices(RowGroup)}; default: default"
    add("--rows", type=make_set_parser(RowGroup), metavar="NAME,...", help=rows_help)
    add("--all", action="store_true", help="every row; each is compiled first, which can take minutes")
    add("--precision", choices=PRECISION_CHOICES, help="score this precision on each backend, and PyTorch")
    add("--backend", choices=BACKEND_CHOICES, help="score each precision on this backend, and PyTorch")


def read_row_groups(arguments: argparse.Namespace, model_count: int) -> frozenset[RowGroup]:
    """For one model, `--backend` and `--precision` select among all rows."""
    has_filter = bool(arguments.backend or arguments.precision) and model_count == 1
    return arguments.rows or frozenset(RowGroup if arguments.all or has_filter else [RowGroup.DEFAULT])
