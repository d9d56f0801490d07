import pickle
from pathlib import Path

import pytest

from edge import InputError

torch = pytest.importorskip("torch")

from convert.checkpoints.readers import read_checkpoint
from tests.support.reference_checkpoints import ExecutablePickle

PATH = Path("legacy.pth")


def save_legacy(value):
    torch.save(value, PATH, _use_new_zipfile_serialization=False)


def test_tensors_round_trip_exactly():
    matrix = torch.arange(24.0).reshape(4, 6)
    expected = {
        "matrix": matrix,
        "view": matrix[1:, ::2].t(),
        "parameter": torch.nn.Parameter(matrix.half()),
        "scalar": torch.tensor(7),
        "empty": torch.zeros(0),
    }
    save_legacy({"epoch": 3, "state_dict": expected})
    torch.testing.assert_close(read_checkpoint(PATH).state, expected, rtol=0, atol=0)


def test_state_dict_saved_on_gpu_loads_on_cpu(monkeypatch):
    expected = torch.nn.BatchNorm2d(3).state_dict()
    monkeypatch.setattr(torch.serialization, "location_tag", lambda storage: "cuda:1")
    save_legacy(expected)
    PATH.write_bytes(PATH.read_bytes().replace(b"ctorch\nFloatStorage", b"ctorch.cuda\nFloatStorage"))
    assert b"cuda:1" in PATH.read_bytes()
    torch.testing.assert_close(read_checkpoint(PATH).state, expected)


def test_file_truncated_at_any_offset_is_rejected():
    save_legacy({"weight": torch.ones(5), "bias": torch.ones(3)})
    data = PATH.read_bytes()
    for length in range(1, len(data)):
        PATH.write_bytes(data[:length])
        with pytest.raises(InputError, match="corrupt"):
            read_checkpoint(PATH)


def test_code_in_header_is_not_executed():
    PATH.write_bytes(pickle.dumps(ExecutablePickle(), protocol=2))
    with pytest.raises(InputError, match="pickled code"):
        read_checkpoint(PATH)
    assert not ExecutablePickle.MARKER_PATH.exists()
