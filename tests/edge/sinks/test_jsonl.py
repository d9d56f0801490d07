import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import pytest

from edge import Notice, open_sink
from edge.cli import main
from edge.sinks.jsonl import open_json_sink
from edge.sources.base import SourceState
from tests.support.images import make_moving_square_frames, make_square_frame
from tests.support.media import make_live_result, write_video
from tests.support.system import wait_until

FAKE_CAMERA_SCRIPT = """
import sys, time
import numpy as np
from edge.cli import main
from edge.media.frame import Frame, StreamInfo
from edge.sinks.jsonl import open_json_sink
from edge.sources.camera import UsbCameraSource
def read_frames(source, frame_ops):
    while True:
        time.sleep(0.002)
        yield Frame(np.full((48, 64, 3), 200, np.uint8), 0.0, StreamInfo("camera", is_live=True))
UsbCameraSource.read_frames = read_frames
sys.exit(main(["run", *sys.argv[1:]]))
"""


def read_records(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


@pytest.fixture(scope="module")
def file_run(tmp_path_factory, tiny_model_path):
    """The records of a run on a video of five frames, and the Unix times of its start and end."""
    directory = tmp_path_factory.mktemp("file_run")
    video_path = write_video(directory / "a.mp4", make_moving_square_frames(5))
    json_path = directory / "out.jsonl"
    argv = ["run", video_path, "--json", json_path, "--model", tiny_model_path, "--backend", "onnxruntime"]
    start_time = time.time()
    assert main(list(map(str, argv))) == 0
    return SimpleNamespace(records=read_records(json_path), start_time=start_time, end_time=time.time())


def test_target_is_reported_from_the_third_frame(file_run):
    assert [record["target"] for record in file_run.records] == [None, None, 1, 1, 1]


def test_only_the_last_record_has_the_ended_event(file_run):
    assert [record["event"] for record in file_run.records] == [None] * 4 + ["ended"]


def test_time_is_unix_time(file_run):
    assert all(file_run.start_time - 1 < record["time"] < file_run.end_time + 1 for record in file_run.records)


def test_region_has_the_documented_keys(file_run):
    assert file_run.records[-1]["regions"][0].keys() == {"box", "centroid", "area", "id", "score", "velocity", "age"}


@pytest.fixture(scope="module")
def outage_records(tmp_path_factory, brightness_model):
    """The records of a frame, the loss of its source, and the next frame."""
    json_path = tmp_path_factory.mktemp("outage") / "out.jsonl"
    camera = brightness_model.pushed_source()
    with open_sink(json_path) as sink:
        sink.write(camera.push(make_square_frame()))
        sink.handle_notice(Notice(SourceState.LOST, "unplugged"))
        sink.write(camera.push(make_square_frame()))
    return read_records(json_path)


def test_outage_is_marked_by_events(outage_records):
    assert [record["event"] for record in outage_records] == [None, "lost", "returned"]


def test_lost_record_has_the_keys_of_a_frame_record(outage_records):
    assert outage_records[1].keys() == outage_records[0].keys()


def test_lost_record_has_no_regions(outage_records):
    assert outage_records[1]["regions"] == []


@pytest.fixture
def camera_process(tiny_model_path):
    """A live run that writes frames to out/ and JSON to a pipe, from which one line has been read."""
    options = ["-o", "out/", "--json", "-", "--headless", "--backend", "onnxruntime", "--model", tiny_model_path]
    argv = [sys.executable, "-c", FAKE_CAMERA_SCRIPT, "0", *options]
    with subprocess.Popen(argv, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        process.stdout.readline()
        yield process
        process.kill()


def wait_for_clean_exit(process):
    """Return the process's standard error."""
    assert process.wait(20) == 0
    stderr = process.stderr.read()
    assert "Traceback" not in stderr
    assert "error" not in stderr
    return stderr


@pytest.mark.slow
def test_stalled_reader_does_not_block_the_run(camera_process):
    wait_until(lambda: Path("out").exists() and len(os.listdir("out")) > 500)  # twice the lines that fit in a pipe
    camera_process.send_signal(signal.SIGTERM)
    stderr = wait_for_clean_exit(camera_process)
    assert any("JSON" in line and " dropped " in line for line in stderr.splitlines())


def test_closed_pipe_does_not_end_the_other_outputs(camera_process):
    camera_process.stdout.close()
    wait_until(lambda: Path("out").exists() and len(os.listdir("out")) > 100)
    camera_process.send_signal(signal.SIGTERM)
    wait_for_clean_exit(camera_process)


@pytest.mark.parametrize("target", ["/dev/stdout", "/dev/fd/1"])
def test_standard_output_path_appends_to_a_log(target, capfd):
    Path("log.jsonl").write_text('{"frame": "earlier"}\n')
    with capfd.disabled(), open("log.jsonl", "ab") as log_file:
        original_descriptor = os.dup(1)
        os.dup2(log_file.fileno(), 1)
        try:
            with open_json_sink(target) as sink:
                sink.write(make_live_result(0))
        finally:
            os.dup2(original_descriptor, 1)
            os.close(original_descriptor)
    assert [record["frame"] for record in read_records(Path("log.jsonl"))] == ["earlier", 0]
    assert os.listdir() == ["log.jsonl"]


def test_live_records_outlast_a_long_stall():
    os.mkfifo("out.jsonl")  # opening it blocks the writer thread until there is a reader
    sink = open_sink("out.jsonl")
    for index in range(1000):
        sink.write(make_live_result(index))
    with open("out.jsonl") as reader:
        frame_indices = [json.loads(reader.readline())["frame"] for _ in range(1000)]
        sink.close()
    assert frame_indices == list(range(1000))


def test_url_is_rejected(invoke_run):
    status, output = invoke_run("demo", "--frames", 1, "--json", "mqtt://localhost/topic")
    assert status == 1
    assert "mqtt://" in output
    assert not os.listdir()
