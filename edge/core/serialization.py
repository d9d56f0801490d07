"""Versioned JSON documents, and the mapping between typed records and their stored keys."""

import dataclasses
import json
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import msgspec

from edge.core.errors import InputError
from edge.core.types import PathLike

JsonObject = dict[str, Any]
RecordT = TypeVar("RecordT")


def dump_document(kind: str, version: int, body: Mapping[str, Any], indent: int | None = 1) -> str:
    """Return `body` as JSON text with a format header. Its values may be dataclasses and msgspec structs."""
    document = {"format": f"edge-saliency/{kind}", "version": version, **body}
    return json.dumps(document, indent=indent, default=to_json_object) + "\n"


def parse_document(
    text: str | bytes,
    kind: str,
    version: int,
    origin: PathLike,
    migrations: Mapping[int, Callable[[JsonObject], JsonObject]] | None = None,
) -> JsonObject:
    """Return the body of a document, upgraded to `version`. `migrations[n]` converts version n to version n + 1."""
    try:
        body: JsonObject = json.loads(text)
        if body.pop("format") != f"edge-saliency/{kind}":
            raise ValueError(kind)
        stored_version = int(body.pop("version"))
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{origin} is corrupt or is not an edge-saliency {kind} file. Create it again.") from error
    if stored_version > version:
        raise InputError(
            f"{origin} has {kind} format {stored_version}; this release reads {version}. Upgrade edge-saliency."
        )
    for source_version, migrate in sorted((migrations or {}).items()):
        if stored_version <= source_version:
            body = migrate(body)
    return body


def to_json_object(
    record: object,
    stored_keys: Mapping[str, str] | None = None,
    encode: Callable[[Any], object] = lambda numpy_value: numpy_value.tolist(),
) -> JsonObject:
    """Convert a dataclass or struct recursively. `encode` converts the types that msgspec does not support.

    `stored_keys` maps top-level field names to their JSON keys. A nested struct uses `msgspec.field(name=...)`.
    """
    if dataclasses.is_dataclass(record):  # msgspec would omit the fields that `from_json_object` left at their defaults
        record = {field.name: getattr(record, field.name) for field in dataclasses.fields(record)}
    return _rename_keys(msgspec.to_builtins(record, enc_hook=encode), stored_keys or {})


def from_json_object(
    body: JsonObject,
    record_type: type[RecordT],
    stored_keys: Mapping[str, str] | None = None,
    decode: Callable[[type, Any], object] | None = None,
    forbid_unknown_keys: bool = False,
) -> RecordT:
    """Invert `to_json_object`. Raise ValueError if a required key is missing or a value has the wrong type."""
    values = _rename_keys(body, {key: name for name, key in (stored_keys or {}).items()})
    if forbid_unknown_keys and dataclasses.is_dataclass(record_type):
        unknown_keys = values.keys() - {field.name for field in dataclasses.fields(record_type)}
        if unknown_keys:
            raise ValueError(f"unknown keys {sorted(unknown_keys)}")
    try:
        return msgspec.convert(values, record_type, dec_hook=decode)
    except msgspec.ValidationError as error:  # it is not a ValueError in older releases
        raise ValueError(str(error)) from error


def _rename_keys(body: JsonObject, new_keys: Mapping[str, str]) -> JsonObject:
    return {new_keys.get(key, key): value for key, value in body.items()}
