"""The published metrics against the values that PySODMetrics 1.6.2 gave for the same masks."""

import json
from pathlib import Path

import numpy as np
import pytest

pytest.importorskip("scipy")

EXPECTED = json.loads(Path(__file__).with_name("pysodmetrics_values.json").read_text())
THRESHOLDS = [0, 1, 64, 128, 254, 255]


def make_cases():
    """Return (mask, ground truth) pairs by name. RandomState's sequence is stable across NumPy releases."""
    random = np.random.RandomState(0)
    rows, columns = np.mgrid[:48, :64]
    distances = np.hypot(rows - 20, columns - 40)
    disc = distances < 13
    two_parts = disc | ((rows > 40) & (columns < 9))
    soft_disc = np.clip(255 - 20 * (np.hypot(rows - 23, columns - 37) - 6), 0, 255).astype(np.uint8)
    noise = random.randint(0, 256, disc.shape).astype(np.uint8)
    return {
        "exact": (disc.astype(np.uint8) * 255, disc),
        "shifted": (soft_disc, disc),
        "missed_part": (soft_disc, two_parts),
        "low_contrast": (soft_disc // 3 + 20, disc),
        "inverted": (255 - soft_disc, disc),
        "noise": (noise, two_parts),
        "constant": (np.full_like(noise, 90), disc),
        "zero": (np.zeros_like(noise), disc),
        "all_foreground": (soft_disc, np.ones_like(disc)),
        "one_pixel": (soft_disc, distances == 0),
    }


@pytest.mark.parametrize("name", make_cases())
def test_metrics_match_pysodmetrics(name):
    from benchmarks.accuracy.image_metrics import compute_image_metrics

    actual = compute_image_metrics(*make_cases()[name])
    expected = EXPECTED[name]
    assert actual.precision[THRESHOLDS] == pytest.approx(expected["precision"], abs=1e-9)
    assert actual.recall[THRESHOLDS] == pytest.approx(expected["recall"], abs=1e-9)
    for metric in ("weighted_f", "mae", "s_measure"):
        assert getattr(actual, metric) == pytest.approx(expected[metric], abs=1e-9), metric


def test_s_measure_is_defined_when_the_centroid_is_on_the_last_row():
    from benchmarks.accuracy.image_metrics import compute_image_metrics

    ground_truth = np.zeros((8, 8), bool)
    ground_truth[-1, 2:5] = True
    assert compute_image_metrics(ground_truth.astype(np.uint8) * 255, ground_truth).s_measure == pytest.approx(1)
