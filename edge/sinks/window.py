"""A native window. It runs in a subprocess, because cv2.imshow can hang in a process that has imported PyAV."""

import contextlib
import os
import pickle
import re
import subprocess
import sys

import cv2

from edge.core.errors import InputError
from edge.inference.result import Result
from edge.sinks.base import Sink, check_result
from edge.views import View, resolve_view

_VIEWER_SCRIPT = """
import cv2, pickle, signal, sys
signal.signal(signal.SIGINT, signal.SIG_DFL)
while sys.stdin.buffer.peek(1):
    title, image = pickle.load(sys.stdin.buffer)
    cv2.imshow(title, image)
    if cv2.waitKey(1) & 255 in (27, ord("q")) or cv2.getWindowProperty(title, cv2.WND_PROP_AUTOSIZE) < 0:
        break
"""


class Window(Sink):
    """Shows each source in a window. `closed` becomes True when the user closes one, or presses Escape or q."""

    def __init__(self, view: View | str = "overlay") -> None:
        if re.search(r"GUI:\s+NONE", cv2.getBuildInformation()):
            raise InputError(
                f"OpenCV {cv2.__version__} was built without GUI support. Omit --window to use the browser preview, or "
                "replace opencv-python-headless with opencv-python."
            )
        if sys.platform == "linux" and not (os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")):
            raise InputError("--window needs DISPLAY or WAYLAND_DISPLAY, and neither is set. Use the browser preview.")
        self._view = resolve_view(view).to_opaque()
        self._process = subprocess.Popen([sys.executable, "-c", _VIEWER_SCRIPT], stdin=subprocess.PIPE)

    @property
    def closed(self) -> bool:
        return self._process.poll() is not None

    def write(self, result: Result) -> None:
        check_result(result)
        assert self._process.stdin
        with contextlib.suppress(BrokenPipeError):
            pickle.dump((f"edge-saliency {result.source}", result.render(self._view)), self._process.stdin)
            self._process.stdin.flush()

    def close(self) -> None:
        self._process.kill()
        with contextlib.suppress(BrokenPipeError), self._process:
            pass
