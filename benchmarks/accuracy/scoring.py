"""A dataset's scores: the published metrics, and those of the thresholded mask."""

import statistics
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING

import cv2
import numpy as np

from edge.core.serialization import JsonObject
from edge.core.types import Pixels, Size
from edge.postprocess.options import DEFAULT_MIN_AREA_FRACTION
from edge.postprocess.regions import find_regions

if TYPE_CHECKING:
    from benchmarks.accuracy.image_metrics import ImageMetrics

BETA_SQUARED = 0.3


@dataclass(frozen=True)
class Curves:
    """Indexed by threshold, from 0 to 255. The field names are JSON keys."""

    precision: list[float]
    recall: list[float]
    f: list[float]


@dataclass(frozen=True)
class PaperScores:
    """As published: at the ground truth's size, with min-max normalized predictions. The field names are JSON keys."""

    max_f: float
    mean_f: float
    weighted_f: float
    mae: float
    s_measure: float
    curves: Curves


@dataclass(frozen=True)
class Scores:
    """An image with an empty ground truth counts only toward false alarms."""

    paper_scores: PaperScores | None  # None if every ground truth is empty
    iou: float | None  # of the mask thresholded at 0.5, without normalization
    detected_part_count: int  # connected components of the ground truth that are at least half covered
    missed_part_count: int
    empty_image_count: int
    false_alarm_count: int  # empty images in which a region was detected

    def to_json(self, include_curves: bool = True) -> JsonObject:
        paper_scores = asdict(self.paper_scores) if self.paper_scores else {}
        return {
            **{name: value for name, value in paper_scores.items() if include_curves or name != "curves"},
            "iou": self.iou,
            "parts_found": self.detected_part_count,
            "parts_missed": self.missed_part_count,
            "empty_pictures": self.empty_image_count,
            "false_alarms": self.false_alarm_count,
        }


class Scorer:
    def __init__(self) -> None:
        from benchmarks.accuracy.image_metrics import compute_image_metrics  # requires the eval extra

        self._compute_image_metrics = compute_image_metrics
        self._image_metrics: list[ImageMetrics] = []
        self._ious: list[float] = []
        self._part_detections: list[bool] = []
        self._false_alarms: list[bool] = []

    def add_mask(self, mask: Pixels, ground_truth: Pixels) -> float:
        """Return the mean absolute error of `mask`, without normalization."""
        mask = cv2.resize(mask, Size.from_shape(ground_truth.shape))
        predicted = mask > 127
        foreground = ground_truth > 127
        if foreground.any():
            self._image_metrics.append(self._compute_image_metrics(mask, foreground))
            self._ious.append(float((predicted & foreground).sum() / (predicted | foreground).sum()))
            self._part_detections += _check_part_coverage(predicted, foreground)
        else:
            self._false_alarms.append(bool(find_regions(mask)))
        return float(cv2.absdiff(mask, ground_truth).mean() / 255)

    def compute_scores(self) -> Scores:
        return Scores(
            paper_scores=self._compute_paper_scores() if self._ious else None,
            iou=statistics.fmean(self._ious) if self._ious else None,
            detected_part_count=self._part_detections.count(True),
            missed_part_count=self._part_detections.count(False),
            empty_image_count=len(self._false_alarms),
            false_alarm_count=sum(self._false_alarms),
        )

    def _compute_paper_scores(self) -> PaperScores:
        """F is computed from the dataset's mean precision and recall, which differs from the mean per-image F."""
        precision = np.mean([metrics.precision for metrics in self._image_metrics], axis=0)
        recall = np.mean([metrics.recall for metrics in self._image_metrics], axis=0)
        f_measure = (1 + BETA_SQUARED) * precision * recall / np.maximum(BETA_SQUARED * precision + recall, 1e-12)
        return PaperScores(
            max_f=float(f_measure.max()),
            mean_f=float(f_measure.mean()),
            weighted_f=statistics.fmean(metrics.weighted_f for metrics in self._image_metrics),
            mae=statistics.fmean(metrics.mae for metrics in self._image_metrics),
            s_measure=statistics.fmean(metrics.s_measure for metrics in self._image_metrics),
            curves=Curves(*(curve.round(5).tolist() for curve in (precision, recall, f_measure))),
        )


def _check_part_coverage(predicted: Pixels, foreground: Pixels) -> list[bool]:
    """Return whether `predicted` covers half of each component of `foreground` that has the minimum region area."""
    label_count, components = cv2.connectedComponents(foreground.astype(np.uint8))
    labels = np.asarray(components, np.int32)
    areas = np.bincount(labels[foreground], minlength=label_count)[1:]
    covered_areas = np.bincount(labels[foreground & predicted], minlength=label_count)[1:]
    return (2 * covered_areas >= areas)[areas >= DEFAULT_MIN_AREA_FRACTION * foreground.size].tolist()
