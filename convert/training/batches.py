"""Augmented training batches. A batch depends only on the seed and the step, so a resumed run repeats none."""

import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import torch

from convert.training import augmentation
from convert.training.datasets import LabeledImage, Sample
from convert.training.image_cache import ImageCache
from convert.training.recipe import Recipe
from edge.core.images import resize_to_network_input
from edge.core.types import Size

BLANK_PROBABILITY = 0.02  # blank images and empty scenes are negative examples
EMPTY_SCENE_PROBABILITY = 0.05
PASTE_PROBABILITY = 0.08
MAX_PASTED_SUBJECTS = 3


class Batch(NamedTuple):
    images: torch.Tensor  # RGB in 0..1
    masks: torch.Tensor  # in 0..1


def split_samples(samples: Sequence[Sample], validation_fraction: float) -> tuple[list[Sample], list[Sample]]:
    """Return the training and validation samples. The split depends only on the file names."""
    ordered = sorted(samples, key=lambda sample: zlib.crc32(sample.image_path.stem.encode(errors="replace")))
    validation_count = max(1, round(len(ordered) * validation_fraction))
    return ordered[validation_count:], ordered[:validation_count]


def load_validation_batch(samples: Sequence[Sample], size: Size) -> Batch:
    resized = [LabeledImage(*(resize_to_network_input(array, size) for array in sample.load())) for sample in samples]
    return _stack_examples(resized)


class TrainingSet:
    def __init__(
        self, samples: Sequence[Sample], scene_paths: Sequence[Path], recipe: Recipe, input_size: Size
    ) -> None:
        """`scene_paths` are images without a subject. `input_size` is the largest size of a batch."""
        self.samples = samples
        self.scene_paths = scene_paths
        self.recipe = recipe
        self._cache = ImageCache(input_size)

    def load_batch(self, step: int, size: Size) -> Batch:
        batch_size = self.recipe.batch_size
        epoch, batch_index = divmod(step, max(1, len(self.samples) // batch_size))
        order = np.random.default_rng([self.recipe.seed, 0, epoch]).permutation(len(self.samples))
        rng = np.random.default_rng([self.recipe.seed, 1, step])
        indices = np.take(order, np.arange(batch_size) + batch_index * batch_size, mode="wrap")
        return _stack_examples([self._augment_sample(self.samples[index], size, rng) for index in indices])

    def _augment_sample(self, sample: Sample, size: Size, rng: np.random.Generator) -> LabeledImage:
        variate = rng.random()
        if variate < BLANK_PROBABILITY:
            return LabeledImage(augmentation.generate_blank_image(size, rng), np.zeros(size.shape, np.uint8))
        transform = augmentation.sample_affine_transform(rng)
        negative_probability = BLANK_PROBABILITY + EMPTY_SCENE_PROBABILITY
        if self.scene_paths and variate < negative_probability + PASTE_PROBABILITY:
            scene = self._cache.load_scene(self.scene_paths[int(rng.integers(len(self.scene_paths)))])
            subject_count = 0 if variate < negative_probability else rng.integers(1, MAX_PASTED_SUBJECTS + 1)
            indices = rng.integers(len(self.samples), size=subject_count)
            subjects = [self._cache.load_sample(self.samples[index]) for index in indices]
            background = augmentation.warp_image(scene, transform, size)
            image, mask = augmentation.composite_subjects(background, subjects, rng)
        else:
            image, mask = (augmentation.warp_image(array, transform, size) for array in self._cache.load_sample(sample))
        image = augmentation.apply_color_jitter(image, rng)
        if rng.random() < 0.25:
            image = augmentation.add_noise(image, rng.uniform(0, 8), rng)
        return LabeledImage(augmentation.apply_degradations(image, rng) if self.recipe.degradations else image, mask)


def _stack_examples(examples: Sequence[LabeledImage]) -> Batch:
    images = np.stack([cv2.cvtColor(example.image, cv2.COLOR_BGR2RGB) for example in examples])
    masks = np.stack([example.mask for example in examples])
    return Batch(torch.from_numpy(images).permute(0, 3, 1, 2) / 255, torch.from_numpy(masks).unsqueeze(1) / 255)
