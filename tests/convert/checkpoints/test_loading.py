from pathlib import Path

import numpy as np
import pytest

from edge import InputError
from edge.model.lookup import find_model
from tests.support.images import load_photo

torch = pytest.importorskip("torch")

from convert.checkpoints import load_network
from convert.networks import predict_masks
from tests.support.reference_checkpoints import ExecutablePickle


@pytest.fixture(scope="module")
def bundled_network():
    return load_network("ras")


@pytest.fixture
def data_parallel_state(bundled_network):
    return {f"module.{key}": value for key, value in bundled_network.state_dict().items()}


def test_wrapped_state_dict_loads_exactly(bundled_network, data_parallel_state):
    torch.save({"state_dict": data_parallel_state}, "wrapped.pth")
    network = load_network(None, Path("wrapped.pth"))
    inputs = load_photo(size=(320, 320))[None]
    assert network.spec.weights_hash == bundled_network.spec.weights_hash
    assert np.array_equal(predict_masks(network, inputs), predict_masks(bundled_network, inputs))


def test_missing_key_is_reported(data_parallel_state):
    del data_parallel_state["module.coarse.bias"]
    torch.save(data_parallel_state, "incomplete.pth")
    with pytest.raises(InputError, match=r"1 keys differ: coarse\.bias is missing"):
        load_network(None, Path("incomplete.pth"))


def test_checkpoint_of_another_architecture_is_rejected():
    with pytest.raises(InputError, match="contains ras, not picanet"):
        load_network("picanet", find_model("ras").weights)


@pytest.mark.parametrize("is_zip", [True, False])
def test_pickled_code_is_not_executed(is_zip):
    torch.save({"weight": ExecutablePickle()}, "code.pth", _use_new_zipfile_serialization=is_zip)
    with pytest.raises(InputError, match="pickled code"):
        load_network(None, Path("code.pth"))
    assert not ExecutablePickle.MARKER_PATH.exists()


@pytest.mark.parametrize("data", [b"", b"<html>404</html>", b"PK\3\4cut", b"\xff\0\0\0\0\0\0\0{cut"])
def test_corrupt_file_is_rejected(data):
    Path("weights").write_bytes(data)
    with pytest.raises(InputError, match="corrupt"):
        load_network(None, Path("weights"))
