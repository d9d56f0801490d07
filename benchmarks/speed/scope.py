"""The parts of the speed report that a run includes."""

import argparse
import enum
import importlib.util
from dataclasses import dataclass

from benchmarks.options import format_choices, make_set_parser
from benchmarks.speed.results import FRAME_WORKLOADS, MASK_1080P, NETWORK, OVERLAY_1080P, Workload


class RowGroup(enum.Enum):
    DEFAULT = "default"  # always timed, since every ratio refers to it
    PRECISIONS = "precisions"
    EAGER = "eager"
    OPTIMIZED = "optimized"
    EXPORT = "export"
    REMBG = "rembg"


class Table(enum.Enum):
    SIZES = "sizes"  # 480p and 4K for every row; the other tables profile the default row
    VIEWS = "views"
    COMMANDS = "commands"
    STAGES = "stages"
    BATCHES = "batches"
    SOURCES = "sources"


@dataclass(frozen=True)
class ReportScope:
    row_groups: frozenset[RowGroup]
    tables: frozenset[Table]

    @property
    def frame_workloads(self) -> list[Workload]:
        return FRAME_WORKLOADS if Table.SIZES in self.tables else [NETWORK, MASK_1080P, OVERLAY_1080P]

    @property
    def omitted_baselines(self) -> list[RowGroup]:
        baselines = [RowGroup.EAGER, RowGroup.OPTIMIZED, RowGroup.EXPORT]
        return [group for group in baselines if group not in self.row_groups]


def add_scope_arguments(parser: argparse.ArgumentParser) -> None:
    rows_help = f"the rows to time: {format_choices(RowGroup)}; default: default"
    parser.add_argument("--rows", type=make_set_parser(RowGroup), metavar="NAME,...", help=rows_help)
    tables_help = f"further tables: {format_choices(Table)}"
    parser.add_argument("--tables", type=make_set_parser(Table), metavar="NAME,...", help=tables_help)
    parser.add_argument("--all", action="store_true", help="every row and table, which takes several minutes")


def read_scope(arguments: argparse.Namespace) -> ReportScope:
    row_groups = set(arguments.rows or (_list_installed_row_groups() if arguments.all else ()))
    if arguments.calib or arguments.ranges:  # they apply to the INT8 row
        row_groups.add(RowGroup.PRECISIONS)
    default_tables = frozenset(Table) if arguments.all else frozenset()
    return ReportScope(frozenset(row_groups), arguments.tables or default_tables)


def _list_installed_row_groups() -> list[RowGroup]:
    """rembg is in no extra, so its absence is not reported as a baseline that failed."""
    return [group for group in RowGroup if group is not RowGroup.REMBG or importlib.util.find_spec("rembg")]
