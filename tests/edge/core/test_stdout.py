import json
import subprocess
import sys
from pathlib import Path

import pytest

from edge.core.stdout import reserve_stdout
from tests.support.media import read_all_frames

# Like NVIDIA's camera plugin, it prints through C's buffered stdout while it runs and when it is released.
PRINTING_CAMERA_SCRIPT = """
import ctypes, sys, time
import cv2, numpy as np
from edge.cli import main

class Camera:
    def __init__(self, *arguments): ctypes.CDLL(None).puts(b"GST_ARGUS: opened")
    def isOpened(self): return True
    def get(self, name): return 30
    def read(self):
        ctypes.CDLL(None).puts(b"CONSUMER: frame")
        time.sleep(0.01)
        return True, np.full((48, 64, 3), 200, np.uint8)
    def release(self): ctypes.CDLL(None).puts(b"GST_ARGUS: done")

cv2.VideoCapture = Camera
sys.exit(main(sys.argv[1:]))
"""


def run_camera(model, *arguments):
    options = ["run", "0", "--frames", "5", "--headless", "--backend", "onnxruntime", "--model", model, *arguments]
    process = subprocess.run([sys.executable, "-c", PRINTING_CAMERA_SCRIPT, *options], capture_output=True, check=True)
    assert b"GST_ARGUS: done" in process.stderr
    return process.stdout


def test_plugin_text_is_excluded_from_json_output(tiny_model_path):
    lines = run_camera(tiny_model_path, "--json", "-").splitlines()
    assert [json.loads(line)["frame"] for line in lines] == list(range(5))


def test_plugin_text_is_excluded_from_piped_video(tiny_model_path):
    video = run_camera(tiny_model_path, "-o", "-")
    assert b"GST_ARGUS" not in video
    Path("out.mkv").write_bytes(video)
    assert len(read_all_frames("out.mkv")) == 5


def test_stdout_is_restored_after_an_error(capfd):
    with pytest.raises(KeyError), reserve_stdout():
        subprocess.run(["echo", "during"], check=True)
        raise KeyError
    subprocess.run(["echo", "after"], check=True)
    assert capfd.readouterr() == ("after\n", "during\n")
