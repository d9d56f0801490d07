"""The exit status and the outputs of a live job that is stopped, or whose reader closes a pipe."""

import os
import signal
import threading
import time
from pathlib import Path

import pytest

from edge import InputError
from edge.jobs.sink_group import SinkGroup
from edge.media.frame import Frame, StreamInfo
from edge.sinks.video import VideoSink
from edge.sources.base import SourceState
from edge.sources.camera import UsbCameraSource
from tests.support.images import make_moving_square_frames, make_square_frame
from tests.support.media import read_all_frames, write_video
from tests.support.notify_socket import open_notify_socket

RUNNING_CAMERA, MISSING_CAMERA, FAILING_CAMERA, UNPLUGGED_CAMERA = "0", "1", "2", "3"


@pytest.fixture(autouse=True)
def fake_cameras(monkeypatch):
    def read_frames(source, frame_ops):
        if source.location == MISSING_CAMERA:
            raise InputError("Camera 1 does not exist.")
        while True:
            yield Frame(make_square_frame(), 0.0, StreamInfo(source.name, is_live=True))
            if source.location == FAILING_CAMERA:
                raise RuntimeError("driver fault")
            if source.location == UNPLUGGED_CAMERA:
                raise InputError("Camera 3 is unplugged.")
            time.sleep(0.005)

    monkeypatch.setattr(UsbCameraSource, "read_frames", read_frames)


@pytest.fixture
def send_sigterm_after(monkeypatch):
    """Return a function that schedules SIGTERM once the sinks have received an event for which `predicate` is true."""

    def schedule_sigterm(method_name, predicate):
        method = getattr(SinkGroup, method_name)

        def call_and_terminate(sinks, event):
            method(sinks, event)
            if predicate(event):
                signal.raise_signal(signal.SIGTERM)

        monkeypatch.setattr(SinkGroup, method_name, call_and_terminate)

    return schedule_sigterm


def test_stopped_camera_exits_successfully_with_its_recording(invoke_run, send_sigterm_after):
    send_sigterm_after("write", lambda result: result.index == 4)
    assert invoke_run(RUNNING_CAMERA, "-o", "out.mp4", "--headless")[0] == 0
    assert len(read_all_frames("out.mp4")) == 5


def test_stop_while_a_camera_is_reconnecting_is_normal(invoke_run, send_sigterm_after):
    send_sigterm_after("handle_notice", lambda notice: notice.state is SourceState.LOST)
    assert invoke_run(UNPLUGGED_CAMERA, "--json", "out.jsonl", "--headless")[0] == 0


@pytest.mark.parametrize(
    ("camera", "expected_reason"), [(MISSING_CAMERA, "does not exist"), (FAILING_CAMERA, "Runtime")]
)
def test_stop_reports_a_source_that_failed_or_never_connected(invoke_run, send_sigterm_after, camera, expected_reason):
    send_sigterm_after("handle_notice", lambda notice: notice.source == 1)
    status, output = invoke_run(RUNNING_CAMERA, camera, "-o", "out.mp4", "--headless")
    assert status == 1
    assert expected_reason in output.splitlines()[-1]


def test_stop_before_a_file_has_ended_is_an_interrupt(invoke_run, send_sigterm_after):
    send_sigterm_after("write", lambda result: (result.source, result.index) == (1, 2))
    assert invoke_run(RUNNING_CAMERA, "demo", "-o", "out.mp4", "--headless")[0] == 130


def test_stop_after_a_file_has_ended_is_normal(invoke_run, send_sigterm_after):
    write_video("in.mp4", make_moving_square_frames(3))
    send_sigterm_after("handle_notice", lambda notice: notice.state is SourceState.ENDED)
    assert invoke_run(RUNNING_CAMERA, "in.mp4", "-o", "out.mp4", "--headless")[0] == 0
    assert len(read_all_frames("out-1.mp4")) == 3


def test_output_at_its_frame_limit_is_complete_although_another_source_fails(invoke_run):
    Path("out-0.mp4").write_bytes(b"the previous output")
    assert invoke_run("demo", MISSING_CAMERA, "--frames", 3, "-o", "out.mp4", "--headless")[0] == 1
    assert len(read_all_frames("out-0.mp4")) == 3


def test_stop_reports_an_output_that_cannot_be_finalized(invoke_run, send_sigterm_after, monkeypatch):
    def abort_with_error(sink):
        sink.close()
        raise InputError("The disk is full.")

    monkeypatch.setattr(VideoSink, "abort", abort_with_error)
    send_sigterm_after("write", lambda result: result.index == 1)
    status, output = invoke_run(RUNNING_CAMERA, "-o", "out.mp4", "--headless")
    assert status == 1
    assert "The disk is full." in output


class ClosedWindow:
    closed = True

    def __init__(self, view):
        self.write = self.handle_notice = self.close = self.abort = lambda *_: None


@pytest.mark.parametrize(("argv", "expected_status"), [(["-o", "out.mp4"], 130), ([], 0)])
def test_closing_the_window_interrupts_only_a_run_with_an_output(invoke_run, monkeypatch, argv, expected_status):
    monkeypatch.setattr("edge.sinks.window.Window", ClosedWindow)
    Path("out.mp4").write_bytes(b"the previous output")
    assert invoke_run("demo", "--window", *argv)[0] == expected_status
    assert Path("out.mp4").read_bytes() == b"the previous output"


@pytest.fixture
def closing_pipe():
    """A FIFO whose reader closes it after one line, as `head -1` does."""

    def read_one_line():
        with open("pipe.jsonl") as pipe:
            pipe.readline()

    os.mkfifo("pipe.jsonl")
    threading.Thread(target=read_one_line, daemon=True).start()
    return "pipe.jsonl"


@pytest.mark.slow
def test_closed_json_pipe_leaves_the_video_complete(invoke_run, closing_pipe):
    write_video("in.mp4", make_moving_square_frames(20) * 15)  # more JSON than a pipe's buffer holds
    assert invoke_run("in.mp4", "-o", "out.mp4", "--json", closing_pipe, "--headless")[0] == 0
    assert len(read_all_frames("out.mp4")) == 300


def test_closed_pipe_ends_a_live_run_that_has_no_other_output(invoke_run, closing_pipe):
    assert invoke_run(RUNNING_CAMERA, "--json", closing_pipe)[0] == 0


@pytest.mark.parametrize(
    ("camera", "expected_messages"),
    [(RUNNING_CAMERA, ["READY=1", "WATCHDOG=1", "STOPPING=1"]), (MISSING_CAMERA, ["STOPPING=1"])],
)
def test_systemd_is_told_of_readiness_only_when_frames_flow(invoke_run, monkeypatch, camera, expected_messages):
    monkeypatch.setenv("WATCHDOG_USEC", str(10**10))
    with open_notify_socket(monkeypatch) as receive_messages:
        invoke_run(camera, "--frames", 3, "--headless")
        assert receive_messages() == expected_messages
