"""Report the system's libraries and hardware, test the GPU, and give the remedy for each problem."""

import argparse
import time
from pathlib import Path

from edge.core.overwrite import NEVER_REPLACE
from edge.diagnostics.archive import write_archive
from edge.diagnostics.checks import run_checks


def add_arguments(parser: argparse.ArgumentParser) -> None:
    report_help = "also run a short benchmark, and write a ZIP archive for a bug report; default: %(const)s"
    default_path = Path(time.strftime("edge-saliency-report-%Y%m%d-%H%M%S.zip"))
    parser.add_argument("--report", type=Path, nargs="?", const=default_path, metavar="FILE", help=report_help)


def run_command(arguments: argparse.Namespace) -> int:
    if arguments.report:
        NEVER_REPLACE.check(arguments.report)
    findings = []
    for finding in run_checks():
        print(finding, flush=True)
        findings.append(finding)
    if arguments.report:
        print("Running a short benchmark.", flush=True)
        write_archive(arguments.report, "\n".join(map(str, findings)))
        print(f"Wrote {arguments.report}.")
    return int(any(finding.is_problem for finding in findings))
