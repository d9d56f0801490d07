"""`python convert/export_onnx.py` is equivalent to `edge-saliency export`."""

import sys
from pathlib import Path

if not __package__:  # run as a script: put the repository root on the path instead of this directory
    sys.path[0] = str(Path(__file__).resolve().parents[1])

import edge.cli

if __name__ == "__main__":
    sys.exit(edge.cli.main(["export", *sys.argv[1:]]))
