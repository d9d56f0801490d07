"""Keeps decoded training images in memory. Decoding a batch of large photographs takes longer than a training step."""

import functools
import math
from pathlib import Path

import cv2

from convert.training.datasets import LabeledImage, Sample
from edge.core.types import Pixels, Size
from edge.media.image_reader import read_picture

MAX_CACHE_BYTES = 512 * 1024**2
MAX_INPUT_SCALE = 3  # of a cached image's sides to the network's, which leaves detail for zoomed crops
_BYTES_PER_PIXEL = 4  # BGR and the mask


class ImageCache:
    """Large images are downscaled whether or not they stay cached, so a result does not depend on earlier calls."""

    def __init__(self, input_size: Size) -> None:
        self._max_pixel_count = MAX_INPUT_SCALE**2 * input_size.width * input_size.height
        entry_count = MAX_CACHE_BYTES // (_BYTES_PER_PIXEL * self._max_pixel_count)
        scene_count = entry_count // 4
        self.load_sample = functools.lru_cache(entry_count - scene_count)(self._load_sample)
        self.load_scene = functools.lru_cache(scene_count)(self._load_scene)

    def _load_sample(self, sample: Sample) -> LabeledImage:
        return LabeledImage(*map(self._downscale, sample.load()))

    def _load_scene(self, path: Path) -> Pixels:
        return self._downscale(read_picture(path))

    def _downscale(self, image: Pixels) -> Pixels:
        """It is bilinear, without antialiasing, like the resize at inference."""
        size = Size.from_shape(image.shape)
        scale = math.sqrt(self._max_pixel_count / (size.width * size.height))
        return cv2.resize(image, Size(*(math.ceil(side * scale) for side in size))) if scale < 1 else image
