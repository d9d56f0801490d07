"""Write the speed report or the accuracy report."""

import argparse
import sys

from edge.cli import main

_COMMAND_NAMES = {"speed": "bench", "accuracy": "eval"}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("report", choices=_COMMAND_NAMES)
    sys.exit(main([_COMMAND_NAMES[parser.parse_args(sys.argv[1:2]).report], *sys.argv[2:]]))
