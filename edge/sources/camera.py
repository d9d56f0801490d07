"""USB cameras."""

import logging
import re
from pathlib import Path

import cv2

from edge.core import system_info
from edge.core.errors import InputError
from edge.core.types import Size
from edge.sources.capture import CaptureSource

log = logging.getLogger("edge.source")

RATE_TOLERANCE = 0.02  # relative


class UsbCameraSource(CaptureSource):
    type_name = "camera"
    syntax = "a camera index"
    is_live = accepts_size = accepts_rate = True
    _persistent_device_paths: tuple[Path, ...] = ()  # known once the camera has opened

    @classmethod
    def matches(cls, argument: str | Path) -> bool:
        is_index = isinstance(argument, str) and re.fullmatch(r"[0-9]+", argument)
        return bool(is_index or re.fullmatch(r"/dev/(video\d+|v4l/.+)", str(argument)))

    @property
    def name(self) -> str:
        return f"camera {self.location}"

    def open_capture(self, nv12: bool) -> cv2.VideoCapture:
        device = self.location
        if paths := self._persistent_device_paths:  # after a reconnection, the index may belong to another camera
            device = str(next(filter(Path.exists, paths), paths[0]))
        capture = cv2.VideoCapture(int(device)) if device.isdigit() else cv2.VideoCapture(device, cv2.CAP_V4L2)
        if not capture.isOpened():
            raise InputError(
                f"Cannot open {self.name}. Check that it is connected and not in use, and that you are in the video "
                "group; edge-saliency doctor lists cameras. To run without a camera, use the source: demo"
            )
        self._set_mode(capture)
        self._persistent_device_paths = paths or self._find_persistent_device_paths()
        return capture

    def _set_mode(self, capture: cv2.VideoCapture) -> None:
        if self.size:
            capture.set(cv2.CAP_PROP_FOURCC, cv2.VideoWriter.fourcc(*"MJPG"))  # large raw frames exceed USB 2
            capture.set(cv2.CAP_PROP_FRAME_WIDTH, self.size.width)
            capture.set(cv2.CAP_PROP_FRAME_HEIGHT, self.size.height)
            actual_size = Size(int(capture.get(cv2.CAP_PROP_FRAME_WIDTH)), int(capture.get(cv2.CAP_PROP_FRAME_HEIGHT)))
            if actual_size != self.size:
                capture.release()
                raise InputError(f"{self.name} has no {self.size} mode. Use the nearest mode: --size {actual_size}")
        if self.rate:
            capture.set(cv2.CAP_PROP_FPS, self.rate)
            actual_rate = capture.get(cv2.CAP_PROP_FPS)
            if actual_rate > 0 and abs(actual_rate / self.rate - 1) > RATE_TOLERANCE:
                log.warning("%s runs at %g fps in this mode, not the requested %g.", self.name, actual_rate, self.rate)

    def _find_persistent_device_paths(self) -> tuple[Path, ...]:
        """Return udev's symlinks to the device: those by USB port first, then those by model."""
        relative_path = f"dev/video{self.location}" if self.location.isdigit() else self.location.lstrip("/")
        device = (system_info.ROOT / relative_path).resolve()
        v4l_directory = system_info.ROOT / "dev/v4l"
        symlinks = sorted(v4l_directory.glob("by-path/*")) + sorted(v4l_directory.glob("by-id/*"))
        return tuple(symlink for symlink in symlinks if symlink.resolve() == device)
