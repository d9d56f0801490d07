"""Reconnection backoff and playback pacing, measured with fake clocks."""

import contextlib
import threading
from types import SimpleNamespace

import pytest

from edge import InputError
from edge.frame_ops.cpu import CPU_FRAME_OPS
from edge.media import playback_clock
from edge.media.frame import Frame, StreamInfo
from edge.sources import reader
from edge.sources.camera import UsbCameraSource
from edge.sources.registry import parse_source
from tests.support.images import make_moving_square_frames, make_square_frame
from tests.support.media import write_video


class RecordingStopEvent(threading.Event):
    """Records each timeout instead of waiting, and sets itself after `max_wait_count` calls."""

    def __init__(self, max_wait_count):
        super().__init__()
        self.max_wait_count = max_wait_count
        self.timeouts = []

    def wait(self, timeout=None):
        self.timeouts.append(timeout)
        if len(self.timeouts) == self.max_wait_count:
            self.set()


def record_backoff_delays(monkeypatch, connection_outcomes):
    """Return the delay after each connection attempt. A successful attempt yields one frame and then disconnects."""
    stop_event = RecordingStopEvent(len(connection_outcomes))
    remaining_outcomes = iter(connection_outcomes)

    def read_frames(source, frame_ops):
        if next(remaining_outcomes):
            yield Frame(make_square_frame(), 0.0, StreamInfo("camera", is_live=True))
        raise InputError("The camera is disconnected.")

    monkeypatch.setattr(UsbCameraSource, "read_frames", read_frames)
    monkeypatch.setattr(reader, "threading", SimpleNamespace(Event=lambda: stop_event, Thread=threading.Thread))
    reader.SourceReader(parse_source(0), CPU_FRAME_OPS, threading.Condition()).join(None)
    return stop_event.timeouts


def test_backoff_doubles_up_to_two_seconds(monkeypatch):
    assert record_backoff_delays(monkeypatch, [True] + [False] * 5) == [0.25, 0.5, 1, 2, 2, 2]


def test_backoff_resets_after_a_frame(monkeypatch):
    assert record_backoff_delays(monkeypatch, [True] + [False] * 5 + [True, False])[-3:] == [2, 0.25, 0.5]


def compute_delays(monkeypatch, clock_times, timestamps):
    remaining_times = iter(clock_times)
    monkeypatch.setattr(playback_clock, "time", SimpleNamespace(monotonic=lambda: next(remaining_times)))
    clock = playback_clock.PlaybackClock()
    return [clock.compute_delay(Frame(make_square_frame(), timestamp, StreamInfo("a"))) for timestamp in timestamps]


def test_only_an_early_frame_is_delayed(monkeypatch):
    assert compute_delays(monkeypatch, [100, 100.1, 101.5], [0, 0.5, 1]) == pytest.approx([0, 0.4, 0])


def test_playback_does_not_catch_up_after_a_stall(monkeypatch):
    assert compute_delays(monkeypatch, [100, 102, 102], [0, 0.04, 0.08]) == pytest.approx([0, 0, 0.04])


def test_long_timestamp_gap_is_skipped(monkeypatch):
    delays = compute_delays(monkeypatch, [100, 100.1, 101.5, 101.6, 101.7], [0, 0.5, 1, 60, 60.5])
    assert delays[-2:] == pytest.approx([0, 0.4])


def test_delayed_file_does_not_block_other_sources(brightness_model, monkeypatch):
    def compute_delay(clock, frame):
        return 1e6 if frame.stream_info.name == "slow.mp4" and frame.timestamp else 0

    monkeypatch.setattr(playback_clock.PlaybackClock, "compute_delay", compute_delay)
    write_video("slow.mp4", make_moving_square_frames(3))
    write_video("fast.mp4", make_moving_square_frames(20))
    with contextlib.closing(brightness_model.stream("slow.mp4", "fast.mp4", pace=True)) as results:
        assert sorted(next(results).source for _ in range(21)) == [0] + [1] * 20
