"""For maintainers: write a bundled model's graph and expected masks and, for a new model, its weights and ranges."""

import argparse
import logging
from dataclasses import replace
from pathlib import Path

from calib.calibrate import calibrate
from convert.checkpoints import load_network
from convert.checkpoints.native import save_checkpoint
from convert.exporting.exporter import copy_model_files, export_network
from edge.core.errors import InputError, SaliencyError
from edge.core.overwrite import ALWAYS_REPLACE
from edge.model.files import get_bundled_files
from edge.model.registry import BUNDLED_MODELS


def bundle_model(weights: Path, calibration_source: str | None, license_text: str | None) -> None:
    network = load_network(None, weights)
    name = network.spec.name
    if name not in BUNDLED_MODELS:
        raise InputError(f"{weights} contains {name}, which is not a bundled model ({', '.join(BUNDLED_MODELS)}).")
    bundled_files = get_bundled_files(name)
    assert bundled_files.weights
    assert bundled_files.ranges
    if not bundled_files.weights.exists():
        network.spec = replace(network.spec, license=license_text or network.spec.license)
        save_checkpoint(network, bundled_files.weights, ALWAYS_REPLACE)
    elif load_network(name).spec.weights_hash != network.spec.weights_hash:
        raise InputError(f"Users' ranges depend on the released weights of {name}. Register {weights} as a new model.")
    with export_network(load_network(name)) as files:
        copy_model_files(files, replace(bundled_files, weights=None))
    if calibration_source:
        calibrate(calibration_source, replace(bundled_files, ranges=None)).save(bundled_files.ranges, ALWAYS_REPLACE)
    print(f"Bundled {name}.")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m convert.bundle", description=__doc__)
    parser.add_argument("weights", type=Path, help="a checkpoint, or the name of a model that is already bundled")
    parser.add_argument("--calib", help="a directory of images to calibrate the INT8 ranges on")
    parser.add_argument("--licence", help="license terms to record in a new model's checkpoint")
    arguments = parser.parse_args()
    logging.basicConfig(format="%(message)s")
    logging.getLogger("edge").setLevel(logging.INFO)
    try:
        bundle_model(arguments.weights, arguments.calib, arguments.licence)
    except (SaliencyError, OSError) as error:
        raise SystemExit(f"error: {error}") from error


if __name__ == "__main__":
    main()
