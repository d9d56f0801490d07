"""Compares a converted model's masks with the expected masks."""

import logging
import math

import numpy as np

from edge.backends.session import Session
from edge.compiler.record import BuildRecord
from edge.core.errors import AccuracyError, InputError
from edge.core.types import Floats
from edge.model.expected_masks import ExpectedMasks, MaskDifference, subsample_masks
from edge.model.precision import Precision
from edge.model.samples import load_sample_inputs

log = logging.getLogger("edge.compiler")

TOLERANCES = {
    Precision.FP32: MaskDifference(mean=1e-4, worst=2e-4),
    Precision.FP16: MaskDifference(mean=0.002, worst=0.004),
    Precision.BF16: MaskDifference(mean=0.005, worst=0.01),
    Precision.INT8: MaskDifference(mean=0.01, worst=0.02),
}
_REMEDIES = {
    Precision.FP32: "Check that the weights are intact.",
    Precision.FP16: "Check that the file is intact, or use FP32.",
    Precision.BF16: "Use FP32.",
    Precision.INT8: "Check that the file is intact, calibrate on more representative images, or use FP16.",
}
INT8_TOLERANCE_FACTOR = 2  # times the difference that was measured at calibration
MAX_INT8_TOLERANCE = MaskDifference(mean=0.05, worst=0.1)  # a larger one would accept wrong masks


def get_tolerance(precision: Precision, expected: ExpectedMasks | None) -> MaskDifference:
    """Return the tolerance for `precision`. For INT8 it scales with the recorded difference, up to a limit.

    An out-of-domain model outputs probabilities near 0.5 on the sample images, so two correct INT8 runs differ from
    each other as much as from FP32. Its accuracy was validated at calibration, on its own images.
    """
    default = TOLERANCES[precision]
    recorded = expected.int8_difference if expected and precision is Precision.INT8 else None
    if not (recorded and recorded.worst and default.worst and MAX_INT8_TOLERANCE.worst):
        return default
    return MaskDifference(
        mean=min(max(default.mean, INT8_TOLERANCE_FACTOR * recorded.mean), MAX_INT8_TOLERANCE.mean),
        worst=min(max(default.worst, INT8_TOLERANCE_FACTOR * recorded.worst), MAX_INT8_TOLERANCE.worst),
    )


def validate_session(session: Session, record: BuildRecord, subject: str) -> MaskDifference:
    assert record.expected
    masks = session.infer(load_sample_inputs(session.input_size))
    return validate_masks(masks, record.expected, record.precision, subject)


def validate_masks(masks: Floats, expected: ExpectedMasks, precision: Precision, subject: str) -> MaskDifference:
    """Return the difference of the sample images' `masks` from `expected`. `subject` begins any error message."""
    subsampled = subsample_masks(masks)
    if subsampled.shape != expected.masks.shape:
        raise InputError(
            f"{subject} has expected masks of shape {expected.masks.shape}, but its own subsampled masks have shape "
            f"{subsampled.shape}. Create the file again."
        )
    if not np.isfinite(masks).all():
        raise _create_nan_error(precision, subject)
    difference = MaskDifference.measure(subsampled, expected.masks)
    validate_difference(difference, get_tolerance(precision, expected), precision, subject)
    return difference


def validate_difference(
    difference: MaskDifference, tolerance: MaskDifference, precision: Precision, subject: str
) -> None:
    if not math.isfinite(difference.mean):
        raise _create_nan_error(precision, subject)
    metrics = (
        ("mean mask difference", difference.mean, tolerance.mean),
        ("mask difference on the worst image", difference.worst, tolerance.worst),
    )
    for metric_name, value, max_value in metrics:
        if value is not None and max_value is not None and value > max_value:
            raise AccuracyError(
                f"{subject} is not accurate in {precision.name}: its {metric_name} is {value:.4f}, "
                f"above the tolerance of {max_value:.3g}. {_REMEDIES[precision]}"
            )


def log_build_warnings(record: BuildRecord, name: str) -> None:
    if not record.is_compared_with_fp32:
        log.warning(
            "%s was not validated against FP32: its file has no expected masks. Rebuild it from the FP32 export.",
            name,
        )
    if (timing := record.timing) and not timing.is_int8_faster:
        message = "%s is slower in INT8 than in FP16 on this GPU: %.2f ms against %.2f ms. Prefer FP16."
        log.warning(message, name, timing.int8, timing.fp16)


def _create_nan_error(precision: Precision, subject: str) -> AccuracyError:
    return AccuracyError(f"{subject} outputs NaN in {precision.name}. {_REMEDIES[precision]}")
