"""Scores crops against ground-truth masks, beside a center crop and smartcrop (pip install smartcrop)."""

import argparse
import sys
from collections.abc import Sequence
from fractions import Fraction
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from convert.training.datasets import open_dataset
from edge.core.errors import SaliencyError
from edge.core.types import Box, Pixels, Size
from edge.inference.result import Result
from edge.inference.saliency import Saliency
from edge.postprocess.reframing.geometry import Window

VIDEO_RATIO = Fraction(9, 16)
THUMBNAIL_RATIO = Fraction(1)
SEQUENCE_FRAME_RATE = 24  # DAVIS's


def compute_kept_fraction(mask: Pixels, box: Box) -> float:
    """Return the fraction of the subject that is inside `box`, which is 1 if there is no subject."""
    is_subject = mask > 127
    return float(box.crop(is_subject).sum() / is_subject.sum()) if is_subject.any() else 1.0


def compute_mean_acceleration(boxes: Sequence[Box]) -> float:
    """In pixels per frame squared."""
    corners = np.array(boxes)[:, :2]
    return float(np.linalg.norm(np.diff(corners, n=2, axis=0), axis=1).mean())


def find_best_box(mask: Pixels, window: Window) -> Box:
    cumulative_areas = np.append(0, (mask > 127).sum(axis=window.axis).cumsum())
    return window.get_box(int((cumulative_areas[window.length :] - cumulative_areas[: -window.length]).argmax()))


def find_smartcrop_box(image: Pixels, window: Window) -> Box:
    """smartcrop may not zoom in, which would lose more of the subject than a window of the same size as the others."""
    import smartcrop

    pil_image = Image.fromarray(cv2.cvtColor(image, cv2.COLOR_BGR2RGB))
    crop = smartcrop.SmartCrop().crop(pil_image, *window.size, min_scale=1)["top_crop"]
    return Box(crop["x"], crop["y"], crop["width"], crop["height"])


def find_reference_boxes(image: Pixels, mask: Pixels, ratio: Fraction) -> dict[str, Box]:
    window = Window.fit(Size.from_shape(image.shape), ratio, alignment=1)
    return {
        "center": window.get_box(window.max_position / 2),
        "smartcrop": find_smartcrop_box(image, window),
        "best window": find_best_box(mask, window),
    }


def get_crop(result: Result) -> Box:
    assert result.crop
    return result.crop


def score_sequence(saliency: Saliency, directory: Path) -> None:
    images, masks = zip(*(sample.load() for sample in open_dataset(directory).samples), strict=True)
    camera = saliency.pushed_source(crop=VIDEO_RATIO)
    paths = {
        "file": list(map(get_crop, saliency.stream(iter(images), rate=SEQUENCE_FRAME_RATE, crop=VIDEO_RATIO))),
        "live": [get_crop(camera.push(image, index / SEQUENCE_FRAME_RATE)) for index, image in enumerate(images)],
    }
    for image, mask in zip(images, masks, strict=True):
        for method, box in find_reference_boxes(image, mask, VIDEO_RATIO).items():
            paths.setdefault(method, []).append(box)
    best_kept = sum(map(compute_kept_fraction, masks, paths["best window"]))
    print(f"{directory.name}, {len(images)} frames at 9:16: kept of what the best window keeps; mean acceleration")
    for method, boxes in paths.items():
        kept = sum(map(compute_kept_fraction, masks, boxes)) / best_kept
        print(f"  {method:14}{kept:7.1%}{compute_mean_acceleration(boxes):8.2f} px/frame^2")


def score_thumbnails(saliency: Saliency, directory: Path) -> None:
    losses: dict[str, list[float]] = {}
    samples = open_dataset(directory).samples
    for sample in samples:
        image, mask = sample.load()
        boxes = {
            "edge-saliency": get_crop(saliency.predict(image, crop=THUMBNAIL_RATIO)),
            **find_reference_boxes(image, mask, THUMBNAIL_RATIO),
        }
        for method, box in boxes.items():
            losses.setdefault(method, []).append(1 - compute_kept_fraction(mask, box))
    print(f"{directory.name}, {len(samples)} images at 1:1: mean fraction of the subject that is lost")
    for method, values in losses.items():
        print(f"  {method:14}{np.mean(values):7.2%}")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.reframing", description=__doc__)
    parser.add_argument("--sequences", type=Path, nargs="+", default=[], help="datasets of one video's frames each")
    parser.add_argument("--images", type=Path, nargs="+", default=[], help="datasets of still images")
    parser.add_argument("--model", help="a bundled model, a checkpoint or an ONNX file")
    arguments = parser.parse_args()
    if not (arguments.sequences or arguments.images):
        parser.error("Pass --sequences or --images, with directories that contain images/ and masks/.")
    try:
        with Saliency(arguments.model) as saliency:
            for directory in arguments.sequences:
                score_sequence(saliency, directory)
            for directory in arguments.images:
                score_thumbnails(saliency, directory)
    except SaliencyError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
