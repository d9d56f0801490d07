import json

import pytest

from edge import InputError
from edge.core.types import Size
from edge.model.spec import ModelSpec

SPEC = ModelSpec("name", "backbone", Size(64, 32), "bgr", (0.1, 0.2, 0.3), (0.4, 0.5, 0.6), "MIT", "hash", False)


def test_json_round_trip_preserves_every_field():
    assert ModelSpec.from_json(SPEC.to_json(), "a file") == SPEC


def test_renamed_fields_keep_their_stored_keys():
    body = json.loads(SPEC.to_json())
    assert (body["colour"], body["licence"]) == ("bgr", "MIT")


@pytest.mark.parametrize("missing_key", ["input_size", "mean", "std"])
def test_missing_preprocessing_key_is_rejected(missing_key):
    body = json.loads(SPEC.to_json())
    del body[missing_key]
    with pytest.raises(InputError, match=f"corrupt.*{missing_key}"):
        ModelSpec.from_json(json.dumps(body), "a file")
