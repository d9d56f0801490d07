from dataclasses import replace

import onnx
import pytest

from edge import InputError
from edge.backends.onnxruntime import get_onnxruntime_version, open_cpu_session
from edge.graph.layers import list_convolutions
from edge.graph.quantize import select_int8_layers
from edge.model.lookup import find_model
from edge.model.precision import QuantizationScheme
from edge.model.ranges import Ranges
from edge.model.registry import BUNDLED_MODELS
from tests.support.graphs import convert_model
from tests.support.models import make_brightness_graph


@pytest.mark.parametrize("model", BUNDLED_MODELS)
def test_onnxruntime_fuses_every_int8_layer_into_qlinearconv(model, monkeypatch):
    converted = convert_model(model, "int8", "onnxruntime")
    get_onnxruntime_version()  # disables its telemetry before the import
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.optimized_model_filepath = "optimized.onnx"
    monkeypatch.setattr(onnxruntime, "SessionOptions", lambda: options)
    open_cpu_session(converted.graph.onnx)
    operators = [node.op_type for node in onnx.load("optimized.onnx").graph.node]
    assert operators.count("QLinearConv") == converted.record.convolutions.int8 >= 50


def test_ranges_that_lack_a_layer_are_rejected():
    ranges = replace(Ranges.read(find_model("ras").ranges), layers={})
    with pytest.raises(InputError, match="do not cover the layer to_b"):
        select_int8_layers(list_convolutions(make_brightness_graph()), ranges, QuantizationScheme())
