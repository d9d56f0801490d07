"""Parsing the layer descriptions of TensorRT's engine inspector."""

import pytest

from edge.backends.tensorrt.engine import _parse_tensor_type


@pytest.mark.parametrize(
    ("description", "expected"),
    [("UInt8", "other"), ("Int8", "int8"), ("Half", "fp16"), ("Channel major FP16", "fp16"), ("Float", "fp32")],
)
def test_a_tensor_format_is_classified(description, expected):
    assert _parse_tensor_type(description) == expected
