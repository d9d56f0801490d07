"""Plot a network's side outputs for one image, with RAS's reverse attention or PiCANet's attention maps."""

import argparse
from pathlib import Path

from convert.exporting.model_selection import ModelSelection
from edge.core.dependencies import require_extra
from edge.core.errors import InputError
from edge.core.overwrite import OverwritePolicy
from edge.media.image_reader import read_picture
from edge.media.image_writer import write_picture


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("image", type=Path)
    ModelSelection.add_arguments(parser, allow_untrained=False)
    parser.add_argument("--pixel", nargs=2, type=int, metavar=("X", "Y"), help="for PiCANet; default: the center")
    parser.add_argument("-o", "--output", type=Path, help="default: IMAGE-MODEL.png")


def run_command(arguments: argparse.Namespace) -> None:
    image = read_picture(arguments.image)
    height, width = image.shape[:2]
    x, y = arguments.pixel or (width // 2, height // 2)
    if not (0 <= x < width and 0 <= y < height):
        raise InputError(f"--pixel {x} {y} is outside the {width}x{height} image. Choose a pixel inside it.")
    selection = ModelSelection.from_arguments(arguments)
    network = selection.create_network()
    name = selection.get_output_name(network.spec.name)
    output_path = arguments.output or Path(f"{arguments.image.stem}-{name}.png")
    OverwritePolicy([arguments.image, arguments.weights]).check(output_path)
    with require_extra("convert"):
        from convert.visualization.figures import draw_figure
        from convert.visualization.introspection import Point, capture_activations
    point = Point((x + 0.5) / width, (y + 0.5) / height)
    write_picture(output_path, draw_figure(capture_activations(network, image, point), name, image, point))
    print(f"Wrote {output_path}.")
