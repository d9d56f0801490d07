"""The checks that reject an inaccurate graph, or a precision that a model cannot have."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from edge import AccuracyError, InputError, Saliency
from edge.compiler.validation import validate_masks
from edge.model.expected_masks import ExpectedMasks, MaskDifference
from edge.model.lookup import find_model
from edge.model.precision import Precision
from tests.support.graphs import RELEASE_0_1_0_DIRECTORY, convert_model
from tests.support.models import corrupt_weights


@pytest.fixture
def fp16_model_path(tiny_model_path):
    path = Path("fp16.onnx")
    path.write_bytes(convert_model(tiny_model_path, "fp16").graph.onnx)
    return path


@pytest.mark.parametrize(
    ("image_differences", "expected_message"),
    [
        ([0, 0, 0, 0, np.nan], "NaN"),
        ([0.0021] * 5, "above the tolerance of 0.002"),
        ([0, 0, 0, 0, 0.009], "worst image"),
    ],
    ids=["nan", "mean", "worst_image"],
)
def test_inaccurate_masks_fail_validation(image_differences, expected_message):
    masks = np.reshape(image_differences, (5, 1, 1)) * np.ones((4, 4))
    with pytest.raises(AccuracyError, match=expected_message):
        validate_masks(masks, ExpectedMasks.from_masks(np.zeros((5, 4, 4))), Precision.FP16, "The engine")


@pytest.mark.parametrize("recorded_difference", [0.3, np.inf])
@pytest.mark.parametrize("image_differences", [[0.051] * 5, [0, 0, 0, 0, 0.11]], ids=["mean", "worst_image"])
def test_recorded_int8_difference_cannot_disable_validation(recorded_difference, image_differences):
    masks = np.reshape(image_differences, (5, 1, 1)) * np.ones((4, 4))
    expected = ExpectedMasks.from_masks(np.zeros((5, 4, 4)))
    expected = replace(expected, int8_difference=MaskDifference(recorded_difference, recorded_difference))
    with pytest.raises(AccuracyError, match="above the tolerance"):
        validate_masks(masks, expected, Precision.INT8, "The engine")


@pytest.mark.parametrize("backend", ["cpu", "onnxruntime"])
def test_corrupt_fp16_weights_fail_validation(fp16_model_path, backend):
    Saliency(fp16_model_path, backend).close()
    corrupt_weights(fp16_model_path)
    with pytest.raises(AccuracyError, match="not accurate in FP16"):
        Saliency(fp16_model_path, backend)


def test_int8_file_without_expected_masks_logs_a_warning(caplog):
    Saliency(RELEASE_0_1_0_DIRECTORY / "tiny-int8.onnx", "onnxruntime").close()
    assert "not validated against FP32" in caplog.text


def test_int8_requires_ranges(tiny_model_path):
    with pytest.raises(InputError, match="has none"):
        convert_model(tiny_model_path, "int8")


def test_ranges_of_other_weights_are_rejected(tiny_model_path):
    with pytest.raises(InputError, match="other weights"):
        convert_model(tiny_model_path, "int8", ranges=find_model("ras").ranges)


def test_fp16_file_is_rejected_for_fp32(fp16_model_path):
    with pytest.raises(InputError, match="already FP16"):
        Saliency(fp16_model_path, "cpu", "fp32")
