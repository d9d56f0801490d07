from pathlib import Path

import cv2
import numpy as np
import pytest

from convert.training.datasets import open_dataset
from convert.training.recipe import Recipe
from edge.core.types import Size
from tests.support.images import write_labeled_dataset

pytest.importorskip("torch")

from convert.training.batches import TrainingSet


def has_dark_red_background(image, mask):
    red, green, blue = (plane[mask[0] == 0].mean() for plane in image)
    return bool(0.12 < red < 0.75 and red > 2 * green and abs(green - blue) < 0.02)


@pytest.fixture(scope="module")
def scene_examples(tmp_path_factory):
    """The (image, mask) pairs, out of a batch of 400, whose background is the empty scene."""
    directory = tmp_path_factory.mktemp("scenes")
    samples = open_dataset(write_labeled_dataset(directory / "dataset", 4)).samples
    scene_path = Path(directory, "scene.png")
    cv2.imwrite(str(scene_path), np.full((90, 120, 3), (0, 0, 110), np.uint8))
    batch = TrainingSet(samples, [scene_path], Recipe(batch_size=400), Size(64, 64)).load_batch(0, Size(64, 64))
    return [(image, mask) for image, mask in zip(*batch, strict=True) if has_dark_red_background(image, mask)]


@pytest.fixture(scope="module")
def pasted_examples(scene_examples):
    return [(image, mask) for image, mask in scene_examples if mask.sum() > 20]


def test_some_scenes_have_pasted_subjects(scene_examples, pasted_examples):
    assert 10 < len(pasted_examples) < len(scene_examples) - 10 < 60


def test_pasted_subjects_align_with_their_masks(pasted_examples):
    assert pasted_examples
    assert all(image[1][mask[0] > 0.9].mean() > 0.5 for image, mask in pasted_examples)
