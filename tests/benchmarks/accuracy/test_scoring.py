import numpy as np
import pytest

from benchmarks.accuracy.scoring import Scorer

pytest.importorskip("scipy")


def compute_scores(*mask_ground_truth_pairs):
    scorer = Scorer()
    for mask, ground_truth in mask_ground_truth_pairs:
        scorer.add_mask(mask, ground_truth)
    return scorer.compute_scores()


def test_max_f_is_computed_from_dataset_means():
    full, half = np.zeros((2, 8, 8), np.uint8)
    full[:2] = 255
    half[:1] = 255
    scores = compute_scores((half, full), (full, half))  # (precision, recall) is (1, 1/2), then (1/2, 1)
    assert scores.paper_scores.max_f == pytest.approx(0.75)  # the mean per-image F is 0.689


def test_empty_images_count_only_toward_false_alarms():
    empty, subject = np.zeros((2, 40, 40), np.uint8)
    subject[5:15, 5:15] = 255
    scores = compute_scores((subject, subject), (empty, empty), (subject // 3, empty), (subject, empty))
    assert (scores.paper_scores.max_f, scores.iou) == (pytest.approx(1), 1)
    assert (scores.false_alarm_count, scores.empty_image_count) == (1, 3)


@pytest.mark.parametrize(("first_faint_row", "expected_iou", "expected_part_count"), [(50, 100 / 201, 1), (0, 0, 0)])
def test_thresholded_scores_use_the_unnormalized_mask(first_faint_row, expected_iou, expected_part_count):
    ground_truth = np.zeros((100, 100), np.uint8)
    ground_truth[:10, :10] = ground_truth[50:60, 50:60] = 255
    ground_truth[90, 90] = 255  # below the minimum area of a part
    mask = ground_truth.copy()
    mask[first_faint_row:] //= 3
    scores = compute_scores((mask, ground_truth))
    assert scores.iou == pytest.approx(expected_iou)
    assert (scores.detected_part_count, scores.missed_part_count) == (expected_part_count, 2 - expected_part_count)
