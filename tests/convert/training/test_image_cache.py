from pathlib import Path

import numpy as np
import pytest

from convert.training.datasets import open_dataset
from convert.training.image_cache import ImageCache
from edge.core.types import Size
from tests.support.images import write_labeled_dataset


@pytest.fixture
def sample():
    return open_dataset(write_labeled_dataset(Path("set"), 1)).samples[0]


def test_small_sample_is_unchanged_and_read_once(sample):
    expected = sample.load()
    cache = ImageCache(Size(64, 64))
    cache.load_sample(sample)
    sample.image_path.unlink()
    assert all(map(np.array_equal, cache.load_sample(sample), expected))


def test_large_sample_is_downscaled_with_its_mask(sample):
    image, mask = ImageCache(Size(20, 15)).load_sample(sample)
    assert mask.shape == (45, 60)
    assert np.mean((image[..., 0] > 127) == (mask > 127)) > 0.99
