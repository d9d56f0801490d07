import json
from pathlib import Path

import pytest

from edge import InputError, Saliency
from edge.model.files import get_bundled_files


@pytest.mark.parametrize(
    ("overrides", "expected_message"),
    [
        ({"version": 99}, "Upgrade"),
        ({"layers": 3}, "corrupt"),
        ({"layers": {"conv": {"input": [1, 2], "output": [0, 1], "means": ""}}}, "conv must be finite and include 0"),
    ],
    ids=["newer_version", "wrong_type", "range_without_zero"],
)
def test_invalid_ranges_file_is_rejected(overrides, expected_message):
    Path("ranges.json").write_text(json.dumps(json.loads(get_bundled_files("ras").ranges.read_text()) | overrides))
    with pytest.raises(InputError, match=expected_message):
        Saliency(ranges="ranges.json")
