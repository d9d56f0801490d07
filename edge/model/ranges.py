"""The calibration file: each convolution's input and output range, tied to the weights that it was measured on."""

import base64
import math
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np

from edge.core.errors import InputError
from edge.core.overwrite import OverwritePolicy, write_atomically
from edge.core.serialization import dump_document, from_json_object, parse_document, to_json_object
from edge.core.types import Floats
from edge.model.expected_masks import MaskDifference
from edge.model.spec import ModelSpec

_FORMAT_VERSION = 2
_STORED_KEYS = {"image_count": "pictures"}


class ValueRange(NamedTuple):
    low: float
    high: float


class LayerRanges(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    input: ValueRange
    output: ValueRange
    means: Floats  # per input channel, for bias correction
    input_peaks: Floats | None = None  # per channel, if the channels can be equalized
    output_peaks: Floats | None = None


@dataclass(frozen=True)
class Ranges:
    model: str
    weights_hash: str
    image_count: int
    method: str
    layers: dict[str, LayerRanges]
    float_layers: tuple[str, ...] = ()  # excluded from INT8 to meet the accuracy tolerance
    held_out_difference: float | None = None
    sample_difference: MaskDifference | None = None  # the quantization error on the sample images

    def save(self, path: Path, policy: OverwritePolicy) -> None:
        body = to_json_object(self, _STORED_KEYS, _encode_numpy)
        write_atomically(path, dump_document("ranges", _FORMAT_VERSION, body).encode(), policy)

    @classmethod
    def read(cls, path: Path) -> "Ranges":
        body = parse_document(path.read_bytes(), "ranges", _FORMAT_VERSION, path)
        try:
            ranges = from_json_object(body, cls, _STORED_KEYS, _decode_vector, forbid_unknown_keys=True)
            if "float_layers" not in body:
                raise ValueError("float_layers is missing")
            for name, layer in ranges.layers.items():
                if not all(-math.inf < low <= 0 <= high < math.inf for low, high in (layer.input, layer.output)):
                    raise ValueError(f"the ranges of {name} must be finite and include 0")
        except ValueError as error:
            raise InputError(f"The ranges in {path} are corrupt ({error}). Calibrate again.") from error
        return ranges

    @classmethod
    def load(cls, path: Path, spec: ModelSpec) -> "Ranges":
        """Read `path`, and raise InputError unless it was measured on the weights of `spec`."""
        ranges = cls.read(path)
        if ranges.weights_hash != spec.weights_hash:
            raise InputError(
                f"{path} was measured on other weights ({ranges.model}, {ranges.weights_hash:.12}) than these "
                f"({spec.name}, {spec.weights_hash:.12}). Calibrate again for this model."
            )
        return ranges


def _encode_numpy(value: Floats | np.generic) -> object:
    return base64.b64encode(value.astype("<f2").tobytes()).decode() if value.ndim else value.item()


def _decode_vector(_: type, text: str) -> Floats:
    return np.frombuffer(base64.b64decode(text), "<f2").astype(np.float32)
