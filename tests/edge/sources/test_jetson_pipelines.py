"""The Jetson's pipelines on real GStreamer, with software elements in place of NVIDIA's."""

import re
import shlex
import shutil
import subprocess
from pathlib import Path

import cv2
import numpy as np
import pytest

from edge.sources.registry import parse_source
from tests.support.images import make_moving_square_frames
from tests.support.media import write_video
from tests.support.servers import FilePublisher, RtspServer
from tests.support.system import wait_until

pytestmark = pytest.mark.skipif(not shutil.which("gst-launch-1.0"), reason="GStreamer is not installed")
SOFTWARE_REPLACEMENTS = {
    r"nvarguscamerasrc sensor-id=\d+": "videotestsrc pattern=red",
    r"\(memory:NVMM\)": "",
    "nvvidconv": "videoconvert",
    "appsink sync=false drop=true max-buffers=1": "identity eos-after=9 ! filesink sync=false location=frames.bgr",
}


def capture_two_frames(source, nv12=False):
    shape = (2, 180, 160) if nv12 else (2, 120, 160, 3)
    pipeline = source.build_pipeline(nv12)
    for element, replacement in SOFTWARE_REPLACEMENTS.items():
        pipeline = re.sub(element, replacement, pipeline)
    with subprocess.Popen(["gst-launch-1.0", "-q", *shlex.split(pipeline)]) as process:

        def read_output():
            return np.fromfile("frames.bgr", np.uint8) if Path("frames.bgr").exists() else []

        try:
            wait_until(lambda: process.poll() is not None or len(read_output()) >= np.prod(shape))
        finally:
            process.kill()
    return read_output()[: np.prod(shape)].reshape(shape)


def test_csi_pipeline_outputs_bgr_frames():
    frames = capture_two_frames(parse_source("csi://0", (160, 120), 30))
    assert frames.mean((0, 1, 2)) == pytest.approx([0, 0, 255], abs=4)


def test_csi_pipeline_outputs_nv12_without_cpu_conversion():
    source = parse_source("csi://0", (160, 120), 30)
    assert "videoconvert" not in source.build_pipeline(nv12=True)
    image = cv2.cvtColor(capture_two_frames(source, nv12=True)[0], cv2.COLOR_YUV2BGR_NV12)
    assert image.mean((0, 1)) == pytest.approx([0, 0, 255], abs=4)


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("mediamtx"), reason="mediamtx is not installed")
@pytest.mark.parametrize("audio_codec", [None, "aac"])
def test_rtsp_pipeline_decodes_video_regardless_of_audio(start_service, audio_codec):
    url = start_service(RtspServer).url
    start_service(FilePublisher, write_video("camera.mp4", make_moving_square_frames(12), audio_codec=audio_codec), url)
    frames = capture_two_frames(parse_source(url))
    assert (frames[:, 50].max(), frames[:, 100].max()) == pytest.approx((240, 20), abs=20)
