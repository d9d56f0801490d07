"""`python -m calib`, which is `edge-saliency calibrate`."""

import sys

import edge.cli

if __name__ == "__main__":
    sys.exit(edge.cli.main(["calibrate", *sys.argv[1:]]))
