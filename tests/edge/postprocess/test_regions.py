import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge.core.types import Size
from edge.postprocess.regions import Region, find_regions


@pytest.fixture
def mask():
    """Two rectangles and one isolated pixel."""
    mask = np.zeros((200, 300), np.uint8)
    mask[10:20, 30:50] = mask[100:150, 200:260] = mask[190, 5] = 255
    return mask


def test_regions_above_min_area_are_sorted_by_area(mask):
    assert find_regions(mask) == [
        Region((200, 100, 60, 50), (229.5, 124.5), 3000, score=1),
        Region((30, 10, 20, 10), (39.5, 14.5), 200, score=1),
    ]


def test_mask_below_threshold_has_no_regions(mask):
    assert find_regions(mask // 2) == []


@given(st.integers(0, 999), st.integers(1, 40), st.integers(1, 40), st.sampled_from([90, 127, 200]))
def test_regions_match_opencv_connected_components(seed, width, height, level):
    mask = np.random.default_rng(seed).choice(
        np.array([0, 255], np.uint8), (height, width), p=[level / 255, 1 - level / 255]
    )
    _, _, statistics, centroids = cv2.connectedComponentsWithStats(mask)
    expected = [
        (tuple(row[:4]), row[4], pytest.approx(tuple(centroid), abs=0.051))
        for row, centroid in zip(statistics[1:].tolist(), centroids[1:].tolist(), strict=True)
        if row[4] >= 2
    ]
    actual = [(region.box, region.area, region.centroid) for region in find_regions(mask, min_area=2)]
    assert len(actual) == len(expected)
    assert all(component in actual for component in expected)


@given(st.integers(0, 99), st.integers(80, 2000), st.integers(80, 1200))
def test_regions_at_network_size_match_upsampled_mask(seed, width, height):
    random = np.random.default_rng(seed)
    mask = np.zeros((80, 80), np.uint8)
    center = random.integers(0, 80, 2).tolist()
    axes = random.integers(10, 30, 2).tolist()
    mask = cv2.GaussianBlur(cv2.ellipse(mask, center, axes, random.uniform(0, 180), 0, 360, 255, -1), (5, 5), 0)
    (actual,) = find_regions(mask, Size(width, height))
    (expected,) = find_regions(cv2.resize(mask, (width, height)))
    assert actual.box == pytest.approx(expected.box, abs=2)
    assert actual.centroid == pytest.approx(expected.centroid, abs=0.004 * max(width, height))
    assert actual.area == pytest.approx(expected.area, rel=0.04)
