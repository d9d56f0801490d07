from dataclasses import dataclass

import numpy as np
import pytest

from edge.core.serialization import from_json_object, to_json_object

STORED_KEYS = {"image_count": "pictures"}


@dataclass(frozen=True)
class Record:
    image_count: int
    score: float | None = None


def test_renamed_field_is_written_under_its_stored_key():
    assert to_json_object(Record(3, 0.5), STORED_KEYS) == {"pictures": 3, "score": 0.5}


def test_renamed_field_is_read_from_its_stored_key():
    assert from_json_object({"pictures": 3, "score": 0.5}, Record, STORED_KEYS) == Record(3, 0.5)


def test_field_read_as_its_default_is_written():
    assert to_json_object(from_json_object({"image_count": 3}, Record)) == {"image_count": 3, "score": None}


def test_numpy_scalars_become_python_numbers():
    body = to_json_object(Record(np.int64(3), np.float32(0.5)))
    assert [type(value) for value in body.values()] == [int, float]


@pytest.mark.parametrize(
    ("body", "expected_message"),
    [({}, "image_count"), ({"image_count": "3"}, "image_count"), ({"image_count": 3, "typo": 1}, "typo")],
    ids=["missing_key", "wrong_type", "unknown_key"],
)
def test_invalid_body_is_rejected(body, expected_message):
    with pytest.raises(ValueError, match=expected_message):
        from_json_object(body, Record, forbid_unknown_keys=True)
