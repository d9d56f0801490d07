import json
from pathlib import Path

import av
import cv2
import numpy as np
import pytest

from edge.media.frame import Frame, StreamInfo
from edge.sources.camera import UsbCameraSource
from tests.support.images import make_moving_square_frames, make_square_frame
from tests.support.media import read_all_frames, write_video


def count_audio_tracks(path):
    with av.open(path) as container:
        return len(container.streams.audio)


@pytest.mark.parametrize(("argv", "expected_track_count"), [([], 1), (["--no-audio"], 0)])
@pytest.mark.parametrize(("source", "output"), [("in/a.mp4", "out/a.mp4"), ("in", "out/")], ids=["file", "directory"])
def test_file_keeps_its_audio_unless_disabled(invoke_run, source, output, argv, expected_track_count):
    Path("in").mkdir()
    write_video("in/a.mp4", make_moving_square_frames(3), audio_codec="aac")
    assert invoke_run(source, "-o", output, "--headless", *argv)[0] == 0
    assert count_audio_tracks("out/a.mp4") == expected_track_count


@pytest.mark.parametrize(("argv", "expected_audio"), [([], None), (["--audio"], True)])
def test_live_source_is_asked_for_audio_only_by_the_option(invoke_run, monkeypatch, argv, expected_audio):
    requests = []

    def read_frames(source, frame_ops):
        requests.append(source.audio)
        yield Frame(make_square_frame(), 0.0, StreamInfo(source.name, is_live=True))

    monkeypatch.setattr(UsbCameraSource, "read_frames", read_frames)
    assert invoke_run(0, "--frames", 1, "--headless", *argv)[0] == 0
    assert requests[0] is expected_audio


def test_cropped_video_is_scaled_and_untinted_and_its_box_is_reported(invoke_run):
    write_video("in.mp4", [make_square_frame()] * 3)
    argv = ["--crop", "1:2", "--output-size", "32x64", "-o", "out.mp4", "--json", "out.jsonl", "--headless"]
    assert invoke_run("in.mp4", *argv)[0] == 0
    image = read_all_frames("out.mp4")[-1].image
    assert image.shape == (64, 32, 3)
    assert np.ptp(image, axis=2).max() < 8
    assert json.loads(Path("out.jsonl").read_text().splitlines()[0])["crop"][2:] == [60, 120]


def test_trimmed_image_has_the_output_size(invoke_run):
    cv2.imwrite("in.png", make_square_frame())
    assert invoke_run("in.png", "--crop", "subject", "--margin", 0, "--output-size", "50x50", "-o", "out.png")[0] == 0
    image = cv2.imread("out.png")
    assert image.shape == (50, 50, 3)
    assert image[10:-10, 10:-10].min() > 200


@pytest.mark.parametrize(
    ("argv", "expected_message"),
    [
        (["--json", "mqtt://broker.invalid/topic"], "mqtt://"),
        (["--json", "/dev/stdout", "-o", "-"], "cannot share standard output"),
        (["--crop", "subject"], "is for still images"),
        (["--crop", "9:0"], "9:0"),
        (["--margin", "10"], "applies only to crop"),
        (["--status-host", "localhost"], "needs --status-port"),
    ],
)
def test_invalid_option_is_refused_before_the_model_is_loaded(invoke_run, monkeypatch, argv, expected_message):
    monkeypatch.delattr("edge.jobs.options.ModelOptions.open")
    status, output = invoke_run("demo", *argv)
    assert status == 1
    assert expected_message in output
