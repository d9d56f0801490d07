"""Measure a model's activation ranges for INT8, on your own images, video or camera."""

import argparse
from pathlib import Path

from calib.calibrate import DEFAULT_DURATION_SECONDS, DEFAULT_IMAGE_COUNT, MAX_IMAGE_COUNT, calibrate
from calib.statistics import METHODS
from edge.core.options import add_input_size, make_positive_parser
from edge.core.overwrite import OverwritePolicy
from edge.model.lookup import find_model
from edge.model.registry import BUNDLED_MODELS, DEFAULT_MODEL


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("source", help="a directory of images, a video, a camera or a stream")
    model_help = f"{', '.join(BUNDLED_MODELS)}, a checkpoint or an .onnx file; default: %(default)s"
    add("--model", default=DEFAULT_MODEL, help=model_help)
    add_input_size(add)
    add("-o", "--output", type=Path, required=True, help="the JSON file to write")
    count_help = "the maximum number of images; default: %(default)s"
    add("--count", type=make_positive_parser(int, MAX_IMAGE_COUNT), default=DEFAULT_IMAGE_COUNT, help=count_help)
    seconds_help = "the capture duration for a live source; default: %(default)s"
    add("--seconds", type=make_positive_parser(float), default=DEFAULT_DURATION_SECONDS, help=seconds_help)
    add("--method", choices=METHODS, help="default: the one with the lowest mask error on held-out images")


def run_command(arguments: argparse.Namespace) -> None:
    policy = OverwritePolicy([arguments.source, arguments.model])
    policy.check(arguments.output)
    files = find_model(arguments.model, input_size=arguments.input_size)
    methods = [arguments.method] if arguments.method else METHODS
    ranges = calibrate(arguments.source, files, arguments.count, arguments.seconds, methods)
    ranges.save(arguments.output, policy)
    print(
        f"Wrote {arguments.output}: {ranges.method} ranges for {ranges.model} from {ranges.image_count} images, "
        f"{len(ranges.float_layers)} layers in floating point, held-out mask difference {ranges.held_out_difference}."
    )
