"""The model's masks are empty on its dark calibration images, and sensitive to rounding on the bright samples."""

from dataclasses import replace
from pathlib import Path

import cv2
import msgspec
import pytest
from onnx.numpy_helper import from_array, to_array

from calib.calibrate import calibrate
from edge import AccuracyError, Saliency
from edge.compiler import validation
from edge.core.overwrite import ALWAYS_REPLACE
from edge.model.expected_masks import MaskDifference
from edge.model.precision import Precision
from edge.model.ranges import ValueRange
from tests.support.models import make_brightness_graph, save_model


@pytest.fixture(scope="module")
def model_path(tmp_path_factory):
    model = make_brightness_graph()
    for tensor in model.graph.initializer:
        if tensor.name in ("last", "bias"):
            tensor.CopyFrom(from_array(to_array(tensor) * 40, tensor.name))
    return save_model(model, tmp_path_factory.mktemp("model") / "dark.onnx")


@pytest.fixture(scope="module")
def dark_directory(image_directory, tmp_path_factory):
    directory = tmp_path_factory.mktemp("dark")
    for path in image_directory.iterdir():
        cv2.imwrite(str(directory / path.name), cv2.imread(str(path)) // 3)
    return directory


@pytest.fixture(scope="module")
def ranges(model_path, dark_directory):
    return calibrate(dark_directory, model_path)


@pytest.fixture
def open_int8_model(model_path, ranges, monkeypatch):
    """Opens the model with a default INT8 tolerance that is below its error on the sample images."""
    tolerance = MaskDifference(ranges.sample_difference.mean / 20, ranges.sample_difference.worst / 2)
    monkeypatch.setitem(validation.TOLERANCES, Precision.INT8, tolerance)

    def open_model(requested_ranges):
        requested_ranges.save(Path("ranges.json"), ALWAYS_REPLACE)
        return Saliency(model_path, "onnxruntime", ranges="ranges.json")

    return open_model


def test_held_out_error_is_below_sample_error(ranges):
    assert ranges.held_out_difference < ranges.sample_difference.mean / 2


def test_calibration_fails_if_no_engine_could_pass_validation(model_path, dark_directory, ranges, monkeypatch):
    limit = MaskDifference(ranges.sample_difference.mean / 2, None)
    monkeypatch.setattr("calib.calibrate.MAX_INT8_TOLERANCE", limit)
    with pytest.raises(AccuracyError, match="On the sample images"):
        calibrate(dark_directory, model_path, methods=[ranges.method])


def test_recorded_sample_error_widens_the_tolerance(ranges, open_int8_model):
    with open_int8_model(ranges) as saliency:
        assert saliency.precision is Precision.INT8


def test_default_tolerance_applies_without_a_recorded_error(ranges, open_int8_model):
    with pytest.raises(AccuracyError):
        open_int8_model(replace(ranges, sample_difference=None))


def test_corrupt_ranges_exceed_the_widened_tolerance(ranges, open_int8_model):
    narrowed_layers = {
        name: msgspec.structs.replace(layer, input=ValueRange(layer.input.low, layer.input.high / 20))
        for name, layer in ranges.layers.items()
    }
    with pytest.raises(AccuracyError):
        open_int8_model(replace(ranges, layers=narrowed_layers))
