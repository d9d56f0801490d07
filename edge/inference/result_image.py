"""Encodes a result as an image file, for the sinks, `Result.save` and the HTTP service."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import cv2

from edge.core.overwrite import OverwritePolicy, write_atomically
from edge.media.image_writer import ALPHA_SUFFIXES, encode_image
from edge.media.output_tag import add_png_tag, format_tag
from edge.views import View

if TYPE_CHECKING:
    from edge.inference.result import Result


def encode_result(result: "Result", view: View, suffix: str = ".png", input_hash: str = "") -> bytes:
    """Encode `view` in the format of `suffix`, with square pixels, the input's metadata and `input_hash` as its tag."""
    suffix = suffix.lower()
    image = result.render(view if suffix in ALPHA_SUFFIXES else view.to_opaque())
    pixel_aspect = float(result.output_pixel_aspect or 1)
    if pixel_aspect != 1:
        image = cv2.resize(image, None, fx=max(pixel_aspect, 1), fy=max(1 / pixel_aspect, 1))
    metadata = result.origin.metadata
    if suffix == ".png":
        return add_png_tag(encode_image(image, suffix, metadata), input_hash)
    return encode_image(image, suffix, replace(metadata, software=format_tag(input_hash)))


def write_result_image(path: Path, result: "Result", view: View, input_hash: str, policy: OverwritePolicy) -> None:
    write_atomically(path, encode_result(result, view, path.suffix, input_hash), policy)
