"""A fake `cv2.VideoCapture` that disconnects, and a fake Jetson file system."""

import functools

import cv2

from edge.core import system_info
from edge.sources import gstreamer
from tests.support.images import make_square_frame


class DisconnectingCapture:
    """Returns three frames per connection, and clamps every property to 1280."""

    def __init__(self, instances, *arguments):
        instances.append(self)
        self.arguments = arguments
        self.remaining_frame_count = 3
        self.is_released = False
        self.properties = {cv2.CAP_PROP_FRAME_WIDTH: 160, cv2.CAP_PROP_FRAME_HEIGHT: 120, cv2.CAP_PROP_FPS: 30}
        self.get = self.properties.get

    def isOpened(self):
        return True

    def set(self, name, value):
        self.properties[name] = min(value, 1280)

    def read(self):
        self.remaining_frame_count -= 1
        return self.remaining_frame_count >= 0, make_square_frame()

    def release(self):
        self.is_released = True


def install_fake_captures(monkeypatch):
    """Return the list to which each opened capture is appended."""
    instances = []
    monkeypatch.setattr(cv2, "VideoCapture", functools.partial(DisconnectingCapture, instances))
    monkeypatch.setattr(gstreamer, "has_gstreamer", lambda: True)
    return instances


def simulate_jetson(monkeypatch, root):
    (root / "etc").mkdir()
    (root / "etc/nv_tegra_release").write_text("# R36 (release), REVISION: 4.3, GCID: 1, BOARD: generic")
    monkeypatch.setattr(system_info, "ROOT", root)
