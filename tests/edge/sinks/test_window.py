"""The viewer subprocess runs with a stub cv2 module, because headless OpenCV has no GUI functions."""

import os
import sys
from pathlib import Path

import cv2
import psutil
import pytest

from edge import InputError, View
from edge.sinks.window import Window
from tests.support.images import make_square_frame
from tests.support.media import make_result
from tests.support.system import wait_until

CV2_STUB = """
import os
WND_PROP_AUTOSIZE = 1
def imshow(title, image):
    image.tofile("partial")
    os.replace("partial", title)
def waitKey(delay):
    return {key_code}
def getWindowProperty(title, property_id):
    return {window_property}
"""


@pytest.fixture
def install_gui_stub(monkeypatch):
    """Return a function that installs the stub. Its imshow saves the image under the window's title."""
    monkeypatch.setattr(cv2, "getBuildInformation", lambda: "GUI: QT5")
    monkeypatch.setenv("DISPLAY", "stub")
    monkeypatch.setenv("PYTHONPATH", os.getcwd())

    def install_stub(key_code=-1, window_property=1):
        Path("cv2.py").write_text(CV2_STUB.format(key_code=key_code, window_property=window_property))

    return install_stub


def test_each_source_is_shown_opaque_in_its_own_window(install_gui_stub):
    install_gui_stub()
    results = [make_result(make_square_frame(x), source=index) for index, x in enumerate((10, 100))]
    with Window("cutout") as window:
        for result in results:
            window.write(result)
        wait_until(Path("edge-saliency 1").exists)
        assert not window.closed
    for index, result in enumerate(results):
        expected = result.render(View("cutout").to_opaque())
        assert Path(f"edge-saliency {index}").read_bytes() == expected.tobytes()


@pytest.mark.parametrize(
    "user_input", [{"key_code": 27}, {"key_code": ord("q")}, {"window_property": -1}], ids=["escape", "q", "button"]
)
def test_user_can_close_the_window(install_gui_stub, user_input):
    install_gui_stub(**user_input)
    result = make_result(make_square_frame())
    with Window() as window:
        window.write(result)
        wait_until(lambda: window.closed)
        window.write(result)  # a frame that was already queued must not raise BrokenPipeError
    assert Path("edge-saliency 0").exists()


def test_close_terminates_the_viewer(install_gui_stub):
    install_gui_stub()
    existing_children = set(psutil.Process().children())
    with Window():
        (viewer,) = set(psutil.Process().children()) - existing_children
    assert not viewer.is_running()


def test_headless_opencv_is_reported(monkeypatch):
    monkeypatch.setattr(cv2, "getBuildInformation", lambda: "  GUI:    NONE\n")
    with pytest.raises(InputError, match="without GUI support"):
        Window()


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux needs a display variable")
def test_missing_display_is_reported(install_gui_stub, monkeypatch):
    monkeypatch.delenv("DISPLAY")
    monkeypatch.delenv("WAYLAND_DISPLAY", raising=False)
    with pytest.raises(InputError, match="needs DISPLAY"):
        Window()
