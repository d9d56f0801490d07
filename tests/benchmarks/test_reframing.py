from pathlib import Path

import numpy as np
import pytest

from benchmarks import reframing
from edge.core.types import Box, Size
from edge.postprocess.reframing.geometry import Window
from tests.support.images import write_labeled_dataset


def test_kept_fraction_counts_subject_pixels_in_box():
    mask = np.zeros((10, 20), np.uint8)
    mask[2:6, 8:16] = 255
    assert reframing.compute_kept_fraction(mask, Box(0, 0, 10, 10)) == 0.25


@pytest.mark.parametrize(("size", "expected"), [(Size(30, 10), (13, 0, 10, 10)), (Size(10, 30), (0, 13, 10, 10))])
def test_best_box_keeps_most_of_subject(size, expected):
    mask = np.zeros(size.shape, np.uint8)
    mask[0, 0] = 255
    Box(*expected).crop(mask)[:] = 255
    assert reframing.find_best_box(mask, Window(size, Size(10, 10))) == expected


def test_acceleration_is_mean_second_difference():
    assert reframing.compute_mean_acceleration([Box(x, 0, 9, 16) for x in (0, 0, 3, 5)]) == 2


def test_report_has_row_for_each_method(brightness_model, capsys):
    pytest.importorskip("smartcrop")
    write_labeled_dataset(Path("dataset"), 3)
    reframing.score_sequence(brightness_model, Path("dataset"))
    reframing.score_thumbnails(brightness_model, Path("dataset"))
    methods = [line[:16].strip() for line in capsys.readouterr().out.splitlines() if line.startswith(" ")]
    references = ["center", "smartcrop", "best window"]
    assert methods == ["file", "live", *references, "edge-saliency", *references]
