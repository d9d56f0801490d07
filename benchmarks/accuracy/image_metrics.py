"""The salient-object literature's metrics for one image.

`prediction` is float64 in 0..1. `ground_truth` is a boolean array of the same shape with at least one true pixel.
"""

import itertools
from dataclasses import dataclass

import cv2
import numpy as np

from edge.core.dependencies import require_extra
from edge.core.types import Floats, Pixels

with require_extra("eval"):
    from scipy.ndimage import distance_transform_edt  # OpenCV's exact transform returns no indices

THRESHOLD_COUNT = 256
_EPSILON = np.spacing(1.0)
_DEPENDENCY_KERNEL_SIZE = (7, 7)
_DEPENDENCY_SIGMA = 5
_IMPORTANCE_HALF_DISTANCE = 5  # pixels from the foreground at which a false positive's weight is halfway from 1 to 2


@dataclass(frozen=True)
class ImageMetrics:
    precision: Floats  # indexed by threshold, from 0 to 255
    recall: Floats
    weighted_f: float
    mae: float
    s_measure: float


def compute_image_metrics(mask: Pixels, ground_truth: Pixels) -> ImageMetrics:
    """`mask` is uint8. It is first scaled to span 0..1, as in the papers, unless it is constant."""
    prediction = mask / 255
    if value_range := np.ptp(prediction):
        prediction = (prediction - prediction.min()) / value_range
    levels = (prediction * 255).astype(np.uint8)
    positive_counts = _count_at_or_above_thresholds(levels.ravel())
    true_positive_counts = _count_at_or_above_thresholds(levels[ground_truth])
    return ImageMetrics(
        precision=true_positive_counts / np.maximum(positive_counts, 1),
        recall=true_positive_counts / np.count_nonzero(ground_truth),
        weighted_f=_compute_weighted_f(prediction, ground_truth),
        mae=float(np.abs(prediction - ground_truth).mean()),
        s_measure=_compute_s_measure(prediction, ground_truth),
    )


def _count_at_or_above_thresholds(levels: Pixels) -> Pixels:
    histogram = np.bincount(levels, minlength=THRESHOLD_COUNT)
    return histogram[::-1].cumsum()[::-1]


def _compute_weighted_f(prediction: Floats, ground_truth: Pixels) -> float:
    """Margolin, Zelnik-Manor and Tal, "How to Evaluate Foreground Maps?", CVPR 2014, with beta = 1."""
    background = ~ground_truth
    errors = np.abs(prediction - ground_truth)
    distances, nearest_indices = distance_transform_edt(background, return_indices=True)
    nearest_foreground_errors = errors[tuple(nearest_indices)]
    neighborhood_errors = cv2.GaussianBlur(
        nearest_foreground_errors, _DEPENDENCY_KERNEL_SIZE, _DEPENDENCY_SIGMA, borderType=cv2.BORDER_CONSTANT
    )
    false_negatives = np.minimum(errors, neighborhood_errors)[ground_truth].sum()
    importance = 2 - 0.5 ** (distances[background] / _IMPORTANCE_HALF_DISTANCE)
    false_positives = (errors[background] * importance).sum()
    foreground_area = np.count_nonzero(ground_truth)
    true_positives = foreground_area - false_negatives
    recall = true_positives / foreground_area
    precision = true_positives / (true_positives + false_positives + _EPSILON)
    return float(2 * precision * recall / (precision + recall + _EPSILON))


def _compute_s_measure(prediction: Floats, ground_truth: Pixels) -> float:
    """Fan et al., "Structure-measure: A New Way to Evaluate Foreground Maps", ICCV 2017, with alpha = 0.5."""
    if ground_truth.all():
        return float(prediction.mean())
    foreground_fraction = ground_truth.mean()
    foreground_score = foreground_fraction * _compute_object_similarity(prediction[ground_truth])
    background_score = (1 - foreground_fraction) * _compute_object_similarity(1 - prediction[~ground_truth])
    region_score = _compute_region_similarity(prediction, ground_truth)
    return max(0.0, float(foreground_score + background_score + region_score) / 2)


def _compute_object_similarity(values: Floats) -> float:
    mean = values.mean()
    deviation = values.std(ddof=1) if values.size > 1 else 0
    return float(2 * mean / (mean**2 + 1 + deviation))


def _compute_region_similarity(prediction: Floats, ground_truth: Pixels) -> float:
    """Return the area-weighted SSIM of the four quadrants around the foreground's centroid."""
    split_row, split_column = (round(indices.mean()) + 1 for indices in np.nonzero(ground_truth))
    row_ranges = slice(split_row), slice(split_row, None)
    column_ranges = slice(split_column), slice(split_column, None)
    weighted_sum = 0.0
    for quadrant in itertools.product(row_ranges, column_ranges):
        if area := ground_truth[quadrant].size:
            weighted_sum += area * _compute_ssim(prediction[quadrant], ground_truth[quadrant])
    return weighted_sum / ground_truth.size


def _compute_ssim(prediction: Floats, ground_truth: Pixels) -> float:
    prediction_mean = prediction.mean()
    truth_mean = ground_truth.mean()
    prediction_residuals = prediction - prediction_mean
    truth_residuals = ground_truth - truth_mean
    degrees_of_freedom = max(prediction.size - 1, 1)
    covariance = (prediction_residuals * truth_residuals).sum() / degrees_of_freedom
    variance_sum = (prediction_residuals**2 + truth_residuals**2).sum() / degrees_of_freedom
    numerator = 4 * prediction_mean * truth_mean * covariance
    denominator = (prediction_mean**2 + truth_mean**2) * variance_sum
    return float(numerator / (denominator + _EPSILON)) if denominator else 1.0
