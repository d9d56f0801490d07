"""Users' files depend on the bundled weights and sample images, so these must never change."""

import hashlib

import pytest

from edge.core.types import Size
from edge.model.files import read_bundled_spec
from edge.model.samples import SAMPLE_DIRECTORY, load_sample_inputs


@pytest.mark.parametrize(("name", "weights_hash"), [("ras", "d707914415136c72"), ("picanet", "411af812b6456a2d")])
def test_released_weights_keep_their_hash(name, weights_hash):
    assert read_bundled_spec(name).weights_hash.startswith(weights_hash)


def test_sample_inputs_keep_their_hash():
    assert len(list(SAMPLE_DIRECTORY.glob("*.jpg"))) == 5
    assert hashlib.sha256(load_sample_inputs(Size(320, 320)).tobytes()).hexdigest().startswith("0b24b1977512b32c")
