"""A bare PyTorch state dict as the model."""

from pathlib import Path

import cv2
import numpy as np
import pytest

import edge.cli
from edge import Saliency
from tests.support.images import load_photo

torch = pytest.importorskip("torch")

from convert.checkpoints import load_network

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def state_dict_path(tmp_path_factory):
    path = tmp_path_factory.mktemp("state_dict") / "mine.pth"
    torch.save(load_network("ras-fast").state_dict(), path)
    return path


def test_saliency_exports_state_dict_once(state_dict_path, caplog):
    caplog.set_level("INFO")
    with Saliency("ras-fast", "onnxruntime") as bundled:
        expected = bundled(load_photo())
    for _ in range(2):
        with Saliency(state_dict_path, "onnxruntime") as saliency:
            assert np.array_equal(saliency(load_photo()), expected)
            assert saliency.description.startswith("mine in")
    assert caplog.text.count(f"Exporting {state_dict_path}") == 1


def test_command_names_output_after_state_dict(state_dict_path):
    cv2.imwrite("photo.png", load_photo())
    assert edge.cli.main(["explain", "photo.png", "--model", str(state_dict_path)]) == 0
    assert Path("photo-mine.png").exists()
