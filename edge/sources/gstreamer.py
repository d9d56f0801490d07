"""Sources that OpenCV reads through GStreamer: a Jetson's CSI cameras, and the user's pipelines."""

import re
import threading
from abc import abstractmethod

import cv2

from edge.core.errors import InputError
from edge.core.types import Size
from edge.media.urls import OPEN_TIMEOUT_SECONDS, READ_TIMEOUT_SECONDS, redact_url
from edge.sources.capture import CaptureSource

DEFAULT_CSI_SIZE = Size(1280, 720)
GSTREAMER_REMEDY = (
    "pip's OpenCV is built without it. Uninstall opencv-python and opencv-python-headless, install the system's "
    "(JetPack's, or apt's python3-opencv), and create the environment with --system-site-packages."
)
_BGR_CONVERSION = "videoconvert ! video/x-raw,format=BGR"
_LIVE_APPSINK = "appsink sync=false drop=true max-buffers=1"


def has_gstreamer() -> bool:
    return bool(re.search(r"GStreamer:\s+YES", cv2.getBuildInformation()))


def build_jetson_output(nv12: bool) -> str:
    """Return the elements from NVMM memory to the appsink. With `nv12`, the CPU does no color conversion."""
    caps = "video/x-raw,format=NV12" if nv12 else f"video/x-raw,format=BGRx ! {_BGR_CONVERSION}"
    return f"nvvidconv ! {caps} ! {_LIVE_APPSINK}"


class GStreamerSource(CaptureSource):
    @abstractmethod
    def build_pipeline(self, nv12: bool = False) -> str:
        """Return a pipeline description that ends in an appsink."""

    @property
    def name(self) -> str:
        return redact_url(self.location)

    def open_capture(self, nv12: bool) -> cv2.VideoCapture:
        if not has_gstreamer():
            opencv = f"OpenCV {cv2.__version__} at {cv2.__file__}"
            raise InputError(f"{self.name} needs GStreamer, which {opencv} lacks. {GSTREAMER_REMEDY}")
        timeouts = []
        if (cv2.getVersionMajor(), cv2.getVersionMinor()) >= (4, 7):  # older versions reject these properties
            timeouts += [cv2.CAP_PROP_OPEN_TIMEOUT_MSEC, round(OPEN_TIMEOUT_SECONDS * 1000)]
            timeouts += [cv2.CAP_PROP_READ_TIMEOUT_MSEC, round(READ_TIMEOUT_SECONDS * 1000)]
        arguments = self.build_pipeline(nv12), cv2.CAP_GSTREAMER, timeouts
        captures: list[cv2.VideoCapture] = []
        # OpenCV can block indefinitely on a pipeline with an unknown element.
        thread = threading.Thread(target=lambda: captures.append(cv2.VideoCapture(*arguments)), daemon=True)
        thread.start()
        thread.join(OPEN_TIMEOUT_SECONDS + 1)
        if not (captures and captures[0].isOpened()):
            raise InputError(f"GStreamer cannot open {self.name}. Check the camera, and test it with gst-launch-1.0.")
        return captures[0]


class CsiCameraSource(GStreamerSource):
    type_name = "csi"
    syntax = "csi://0"
    pattern = r"^csi://\d+\Z"
    is_live = accepts_size = accepts_rate = supports_nv12 = True

    def build_pipeline(self, nv12: bool = False) -> str:
        sensor_id = int(self.location.removeprefix("csi://"))
        width, height = self.size or DEFAULT_CSI_SIZE
        rate = self.nominal_rate
        caps = f"video/x-raw(memory:NVMM),width={width},height={height},framerate={rate.numerator}/{rate.denominator}"
        return f"nvarguscamerasrc sensor-id={sensor_id} ! {caps} ! {build_jetson_output(nv12)}"


class PipelineSource(GStreamerSource):
    type_name = "pipeline"
    syntax = "a GStreamer pipeline"
    pattern = r"\s!\s"

    @property
    def is_live(self) -> bool:
        return not re.search(r"filesrc|num-buffers|uri=\W?file:", self.location)

    def build_pipeline(self, nv12: bool = False) -> str:
        appsink = _LIVE_APPSINK if self.is_live else "appsink sync=false"
        return self.location if "appsink" in self.location else f"{self.location} ! {_BGR_CONVERSION} ! {appsink}"
