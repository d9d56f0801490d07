"""The build record: an artifact's settings and validation results, stored as JSON beside it."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, fields, replace
from pathlib import Path

import msgspec

from edge.core.errors import InputError, StaleArtifactError
from edge.core.overwrite import OverwritePolicy, write_atomically
from edge.core.serialization import JsonObject, dump_document, from_json_object, parse_document, to_json_object
from edge.model.expected_masks import ExpectedMasks, MaskDifference
from edge.model.precision import Precision, PrecisionCounts
from edge.model.spec import ModelSpec

VERSION = 2
_STORED_KEYS = {
    "spec": "model",
    "batch_size": "batch",
    "is_compared_with_fp32": "compared_with_fp32",
    "library": "tensorrt",
    "processor": "gpu",
    "typing_mode": "route",
    "timing": "milliseconds",
}


class Calibration(msgspec.Struct, frozen=True):
    """The origin of an INT8 graph's ranges."""

    model: str
    weights_hash: str
    image_count: int = msgspec.field(name="pictures")
    method: str
    float_layers: list[str]
    held_out_difference: float | None


@dataclass(frozen=True)
class Timing:
    """Milliseconds per call of an INT8 engine, and of the same network in FP16."""

    int8: float
    fp16: float

    @property
    def is_int8_faster(self) -> bool:
        return self.int8 < self.fp16


@dataclass(frozen=True)
class BuildRecord:
    spec: ModelSpec
    precision: Precision
    batch_size: int
    convolutions: PrecisionCounts
    expected: ExpectedMasks | None  # None in version 1
    is_compared_with_fp32: bool  # if False, the source was FP16 or INT8 without expected masks: `expected` is its own
    fp32_nodes: list[str] = field(default_factory=list)  # their values are outside FP16's range
    calibration: Calibration | None = None
    library: str = ""  # name and version
    processor: str = ""
    typing_mode: str = ""
    plan: JsonObject | None = None  # kernel count and memory traffic; only in records that release 0.2.0 wrote
    graph_difference: MaskDifference | None = None  # measured on the CPU, when cross-compiling
    engine_difference: MaskDifference | None = None
    engine_layers: dict[str, int] = field(default_factory=dict)  # layer counts by input type
    capture_failure: str | None = None  # why the engine runs without a CUDA graph
    timing: Timing | None = None
    command: str = ""  # rebuilds the artifact

    def to_body(self) -> JsonObject:
        """`spec` and `expected` are stored as nested documents, and each difference as two keys."""
        body = to_json_object(replace(self, expected=None), _STORED_KEYS)
        body["model"] = self.spec.to_json()
        for subject, difference in (("graph", self.graph_difference), ("engine", self.engine_difference)):
            body[f"{subject}_difference"] = difference and difference.mean
            body[f"{subject}_worst_difference"] = difference and difference.worst
        del body["expected"]  # the longest value goes last
        return {**body, "expected": self.expected and self.expected.to_json()}

    @classmethod
    def from_body(cls, body: JsonObject, origin: Path) -> "BuildRecord":
        """Raise KeyError if any key is missing, even that of a field with a default."""
        keys = [_STORED_KEYS.get(record_field.name, record_field.name) for record_field in fields(cls)]
        values = {key: body[key] for key in keys}
        values |= {"model": ModelSpec.from_json(body["model"], origin), "expected": None}
        for subject in ("graph", "engine"):
            difference = {"mean": body[f"{subject}_difference"], "worst": body[f"{subject}_worst_difference"]}
            values[f"{subject}_difference"] = None if difference["mean"] is None else difference
        record = from_json_object(values, cls, _STORED_KEYS)
        return replace(record, expected=body["expected"] and ExpectedMasks.from_json(body["expected"], origin))


@dataclass(frozen=True)
class Artifact:
    """An engine or compiled model, and its build record."""

    data: bytes
    record: BuildRecord

    def save(self, path: Path, policy: OverwritePolicy) -> None:
        body = {**self.record.to_body(), "sha256": hashlib.sha256(self.data).hexdigest()}
        policy.check(path, get_record_path(path))
        write_atomically(path, self.data, policy)
        write_atomically(get_record_path(path), dump_document("build", VERSION, body).encode(), policy)

    @classmethod
    def load(cls, path: Path) -> "Artifact":
        record_path = get_record_path(path)
        with _convert_read_errors(record_path):
            data = path.read_bytes()
            body = _read_body(record_path)
            if body["sha256"] != hashlib.sha256(data).hexdigest():
                raise InputError(f"{path} is corrupt, or is not the file that {record_path.name} describes.")
            return cls(data, BuildRecord.from_body(body, record_path))


def load_record(record_path: Path) -> BuildRecord:
    """Read a record without its artifact, which may be missing or corrupt."""
    with _convert_read_errors(record_path):
        return BuildRecord.from_body(_read_body(record_path), record_path)


def get_record_path(artifact_path: Path) -> Path:
    return artifact_path.with_suffix(".json")


def _read_body(record_path: Path) -> JsonObject:
    return parse_document(record_path.read_bytes(), "build", VERSION, record_path, {1: _migrate_version_1})


@contextmanager
def _convert_read_errors(record_path: Path) -> Iterator[None]:
    try:
        yield
    except (InputError, OSError) as error:
        raise StaleArtifactError(str(error)) from error
    except (KeyError, TypeError, ValueError) as error:
        raise StaleArtifactError(f"{record_path} has a missing or invalid field ({error}).") from error


def _migrate_version_1(body: JsonObject) -> JsonObject:
    """Version 1 omitted the values that it had not measured, and compared an FP16 or INT8 source with itself."""
    null_keys = (
        *("calibration", "plan", "capture_failure", "milliseconds", "expected"),
        *("graph_worst_difference", "engine_difference", "engine_worst_difference"),
    )
    defaults: JsonObject = {**dict.fromkeys(null_keys), "fp32_nodes": [], "engine_layers": {}, "command": ""}
    is_compared_with_fp32 = body["precision"] == Precision.FP32 or "fp32_nodes" in body
    return {**defaults, **body, "compared_with_fp32": is_compared_with_fp32}
