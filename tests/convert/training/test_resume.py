import json
from dataclasses import replace
from pathlib import Path

import pytest

from convert.training.recipe import Recipe
from edge import InputError
from edge.core.types import Size
from edge.model.spec import METADATA_KEY

torch = pytest.importorskip("torch")

import safetensors.torch

from convert.training.metrics import ValidationScores
from convert.training.resume import RunInputs, RunState, read_run_state, save_resume_file

PATH = Path("out.safetensors.resume")
STATE = RunState(
    Recipe(3.0, 2.0, 4, 0.01, 8, Size(96, 64), 0.25, 7, fine_tuning=True, degradations=True),
    RunInputs("ras", 12, "abc", 2),
    step=5,
    elapsed_seconds=1.5,
)
VERSION_2_DOCUMENT = {
    "format": "edge-saliency/training",
    "version": 2,
    "identity": {
        "epochs": 3.0,
        "minutes": 2.0,
        "batch": 4,
        "rate": 0.01,
        "freeze": 8,
        "input_size": [96, 64],
        "validation": 0.25,
        "seed": 7,
        "fine_tuning": True,
        "camera_faults": True,
        "model": "ras",
        "pictures": 12,
        "start": "abc",
        "scenes": 2,
    },
    "step": 5,
    "seconds": 1.5,
}


def write_document(document):
    safetensors.torch.save_file({}, PATH, {METADATA_KEY: json.dumps(document)})


def test_state_is_written_with_version_3_keys():
    network = torch.nn.Linear(1, 1)
    state = replace(STATE, best_scores=ValidationScores(0.75, 0.125))
    save_resume_file(PATH, state, network, torch.optim.SGD(network.parameters()), {})
    expected = VERSION_2_DOCUMENT | {"version": 3, "best": {"iou": 0.75, "mae": 0.125}}
    with safetensors.safe_open(PATH, "pt") as file:
        assert json.loads(file.metadata()[METADATA_KEY]) == expected
    assert read_run_state(PATH) == state


def test_version_2_keys_are_read():
    write_document(VERSION_2_DOCUMENT)
    assert read_run_state(PATH) == STATE


@pytest.mark.parametrize("identity", [None, {}, {"batch": "four"}])
def test_corrupt_identity_is_rejected(identity):
    write_document(VERSION_2_DOCUMENT | {"identity": identity})
    with pytest.raises(InputError, match="is corrupt"):
        read_run_state(PATH)
