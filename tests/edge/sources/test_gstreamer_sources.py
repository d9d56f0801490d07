"""CSI cameras and pipelines, with a fake `cv2.VideoCapture`."""

import threading

import cv2
import numpy as np
import pytest

from edge.media.image import convert_bgr_to_nv12
from edge.sources import gstreamer
from tests.support.fake_cameras import install_fake_captures, simulate_jetson
from tests.support.gpu_fixtures import FAKE_GPUS
from tests.support.images import compute_mean_abs_error, load_photo
from tests.support.media import FakeVideoCapture


class Nv12Capture(FakeVideoCapture):
    """Fills the caller's buffer, as OpenCV does."""

    def __init__(self, pipeline, *arguments):
        assert "format=NV12 ! appsink" in pipeline
        super().__init__()

    def read(self, buffer=None):
        nv12 = convert_bgr_to_nv12(super().read()[1])
        if buffer is None:
            return True, nv12
        np.copyto(buffer, nv12)
        return True, buffer


def test_missing_gstreamer_error_names_loaded_opencv(invoke_run, monkeypatch):
    monkeypatch.setattr(gstreamer, "has_gstreamer", lambda: False)
    status, output = invoke_run("csi://0")
    assert status == 1
    assert cv2.__version__ in output
    assert "--system-site-packages" in output


def test_pipeline_that_blocks_on_open_times_out(invoke_run, monkeypatch):
    unblock_event = threading.Event()
    monkeypatch.setattr(gstreamer, "has_gstreamer", lambda: True)
    monkeypatch.setattr(cv2, "VideoCapture", lambda *_: unblock_event.wait())
    monkeypatch.setattr(gstreamer, "OPEN_TIMEOUT_SECONDS", -0.9)  # the join timeout is 1 s longer
    status, output = invoke_run("nosuch user-pw=hunter2 ! videoconvert")
    unblock_event.set()
    assert status == 1
    assert "cannot open nosuch user-pw=***" in output


def test_csi_camera_is_opened_with_requested_size(brightness_model, monkeypatch, tmp_path):
    simulate_jetson(monkeypatch, tmp_path)
    captures = install_fake_captures(monkeypatch)
    list(brightness_model.stream("csi://1", frames=1, size=(1920, 1080)))
    assert "nvarguscamerasrc sensor-id=1 ! video/x-raw(memory:NVMM),width=1920" in captures[0].arguments[0]


@pytest.mark.parametrize("gpu", FAKE_GPUS[1:2], indirect=True)
def test_csi_camera_is_read_into_mapped_memory(gpu, gpu_model, monkeypatch):
    monkeypatch.setattr(cv2, "VideoCapture", Nv12Capture)
    monkeypatch.setattr(gstreamer, "has_gstreamer", lambda: True)
    *_, result = gpu_model.stream("csi://0", frames=3)
    assert gpu.is_integrated
    assert result.origin.image.is_on_gpu
    assert compute_mean_abs_error(result.frame, load_photo(size=(640, 480))) < 2
