"""Reads and writes this package's metadata in an ONNX model."""

import shlex

import onnx

from edge.core.errors import InputError
from edge.core.types import PathLike
from edge.model.expected_masks import ExpectedMasks
from edge.model.precision import Precision
from edge.model.spec import METADATA_KEY, ModelSpec

PRECISION_KEY = f"{METADATA_KEY}.precision"
EXPECTED_KEY = f"{METADATA_KEY}.expected"


def read_model_spec(model: onnx.ModelProto, origin: PathLike = "the model") -> ModelSpec:
    text = _read_entries(model).get(METADATA_KEY)
    if text is None:
        command = shlex.join(["edge-saliency", "import", str(origin), "--like", "u2net", "-o", "imported.onnx"])
        raise InputError(
            f"{origin} was not made by edge-saliency. Import it first, as in: {command} "
            "(edge-saliency import --help lists the other presets and options)."
        )
    return ModelSpec.from_json(text, origin)


def write_model_spec(model: onnx.ModelProto, spec: ModelSpec) -> None:
    _write_entry(model, METADATA_KEY, spec.to_json())


def read_precision(model: onnx.ModelProto) -> Precision:
    return read_precision_entry(model) or Precision.FP32


def read_precision_entry(model: onnx.ModelProto) -> Precision | None:
    """Return None for an export or an import, which is FP32."""
    text = _read_entries(model).get(PRECISION_KEY)
    return Precision.parse(text) if text else None


def write_precision(model: onnx.ModelProto, precision: Precision) -> None:
    _write_entry(model, PRECISION_KEY, str(precision))


def read_expected_masks(model: onnx.ModelProto, origin: PathLike = "the model") -> ExpectedMasks | None:
    text = _read_entries(model).get(EXPECTED_KEY)
    return ExpectedMasks.from_json(text, origin) if text else None


def write_expected_masks(model: onnx.ModelProto, expected: ExpectedMasks | None) -> None:
    if expected:
        _write_entry(model, EXPECTED_KEY, expected.to_json())


def read_batch_size(model: onnx.ModelProto) -> int:
    return int(model.graph.input[0].type.tensor_type.shape.dim[0].dim_value)


def _read_entries(model: onnx.ModelProto) -> dict[str, str]:
    return {entry.key: entry.value for entry in model.metadata_props}


def _write_entry(model: onnx.ModelProto, key: str, text: str) -> None:
    onnx.helper.set_model_props(model, {**_read_entries(model), key: text})
