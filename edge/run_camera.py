"""`python -m edge.run_camera`, which is `edge-saliency run`."""

import sys

from edge import cli

if __name__ == "__main__":
    sys.exit(cli.main(["run", *sys.argv[1:]]))
