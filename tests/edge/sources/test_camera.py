"""USB cameras, with a fake `cv2.VideoCapture`."""

from types import SimpleNamespace

import cv2
import pytest

from edge import InputError
from edge.core import system_info
from tests.support.fake_cameras import DisconnectingCapture, install_fake_captures


@pytest.fixture(scope="module")
def reconnected_run(brightness_model, tmp_path_factory):
    """Four frames from camera 0, which disconnects after three and has a udev symlink."""
    root = tmp_path_factory.mktemp("root")
    symlink = root / "dev/v4l/by-path/usb-1"
    symlink.parent.mkdir(parents=True)
    symlink.symlink_to("../../video0")
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr(system_info, "ROOT", root)
        captures = install_fake_captures(monkeypatch)
        results = list(brightness_model.stream(0, frames=4, size=(640, 480), rate=15))
    return SimpleNamespace(results=results, captures=captures, symlink=symlink)


def test_timestamps_increase_across_reconnection(reconnected_run):
    timestamps = [result.timestamp for result in reconnected_run.results]
    assert timestamps == sorted(set(timestamps))


def test_camera_is_reopened_through_its_udev_symlink(reconnected_run):
    devices = [capture.arguments[0] for capture in reconnected_run.captures]
    assert devices[:2] == [0, str(reconnected_run.symlink)]


def test_rate_is_set_on_every_connection(reconnected_run):
    assert {capture.properties[cv2.CAP_PROP_FPS] for capture in reconnected_run.captures} == {15}


def test_every_capture_is_released(reconnected_run):
    assert all(capture.is_released for capture in reconnected_run.captures)


def test_camera_without_udev_symlink_is_reopened_by_index(brightness_model, monkeypatch, tmp_path):
    monkeypatch.setattr(system_info, "ROOT", tmp_path)
    captures = install_fake_captures(monkeypatch)
    list(brightness_model.stream(0, frames=4))
    assert [capture.arguments[0] for capture in captures[:2]] == [0, 0]


def test_unsupported_size_error_names_nearest_mode(brightness_model, monkeypatch):
    install_fake_captures(monkeypatch)
    with pytest.raises(InputError, match="--size 1280x720"):
        next(brightness_model.stream(0, size=(4000, 720)))


def test_unsupported_rate_logs_warning(brightness_model, monkeypatch, caplog):
    install_fake_captures(monkeypatch)
    monkeypatch.setattr(DisconnectingCapture, "set", lambda *_: None)
    list(brightness_model.stream(0, frames=1, rate=60))
    assert "runs at 30 fps in this mode, not the requested 60" in caplog.text
