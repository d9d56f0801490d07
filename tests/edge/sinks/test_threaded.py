import ctypes
import gc
import itertools
import platform
import threading
import time
from dataclasses import replace

import pytest

from edge import InputError, Saliency, open_sink, read_picture
from edge.core.subprocess_runner import run_in_subprocess
from edge.media.frame import Frame, StreamInfo
from edge.sinks import Sink
from edge.sinks.queue_policy import FILE_QUEUE_POLICY, PIPE_QUEUE_POLICY
from edge.sinks.threaded import ThreadedSink
from edge.sources import demo
from tests.support.images import make_moving_square_frames, make_square_frame
from tests.support.media import make_live_result, read_all_frames, write_video
from tests.support.models import make_brightness_graph, save_model
from tests.support.system import run_python


class BlockedSink(Sink):
    def __init__(self):
        self.unblocked = threading.Event()
        self.written_count = 0

    def write(self, result):
        self.unblocked.wait()
        self.written_count += 1

    def close(self):
        pass


def test_blocked_sink_reports_the_live_frames_that_it_drops(caplog):
    blocked_sink = BlockedSink()
    with ThreadedSink(blocked_sink, "The reader", PIPE_QUEUE_POLICY) as sink:
        for index in range(100):
            sink.write(make_live_result(index))
        blocked_sink.unblocked.set()
    assert (blocked_sink.written_count, sink.missed) == (16, 84)
    assert "The reader dropped 84 frames" in caplog.text


def write_live_frames(sink, frame_count):
    for index in range(frame_count):
        sink.write(make_live_result(index))


def test_recording_keeps_the_frames_of_a_five_second_stall():
    blocked_sink = BlockedSink()
    with ThreadedSink(blocked_sink, "out.mp4", FILE_QUEUE_POLICY) as sink:
        write_live_frames(sink, 150)
        blocked_sink.unblocked.set()
    assert blocked_sink.written_count == 150


@pytest.mark.parametrize("method_name", ["close", "abort"])
def test_recording_that_dropped_frames_raises_at_its_end(method_name):
    blocked_sink = BlockedSink()
    sink = ThreadedSink(blocked_sink, "out.mp4", FILE_QUEUE_POLICY)
    write_live_frames(sink, FILE_QUEUE_POLICY.max_capacity + 7)
    assert "dropping frames" in sink.failure
    blocked_sink.unblocked.set()
    with pytest.raises(InputError, match=r"out\.mp4 dropped 7 frames"):
        getattr(sink, method_name)()


def test_abandoned_recording_raises():
    blocked_sink = BlockedSink()
    sink = ThreadedSink(blocked_sink, "out.mp4", replace(FILE_QUEUE_POLICY, close_timeout=0.01))
    write_live_frames(sink, 3)
    with pytest.raises(InputError, match=r"dropped 3 frames.*not finalized"):
        sink.abort()
    blocked_sink.unblocked.set()


@pytest.mark.parametrize("target", ["out.mp4", "out.jsonl", "out.png", "out/"])
def test_array_is_rejected_by_write(target):
    with open_sink(target) as sink, pytest.raises(InputError, match="takes a Result, but result has the type ndarray"):
        sink.write(make_square_frame())


def test_unclosed_sink_is_flushed_at_exit(tiny_model_path):
    write_video("in.mp4", make_moving_square_frames(20))
    script = f"""
from edge import Saliency, open_sink
video_sink = open_sink("out.mp4")
image_sink = open_sink("out.png")
for result in Saliency({str(tiny_model_path)!r}, "onnxruntime").stream("in.mp4"):
    video_sink.write(result)
    image_sink.write(result)
"""
    assert run_python("-c", script).returncode == 0
    assert len(read_all_frames("out.mp4")) == 20
    assert read_picture("out.png").shape == (120, 160, 3)


def test_write_to_a_closed_sink_raises():
    sink = open_sink("out.mp4")
    sink.close()
    with pytest.raises(InputError, match="is closed"):
        sink.write(make_live_result(0))


WARM_UP_FRAME_COUNT = 1000
MEASURED_FRAME_COUNT = 4000
MAX_LEAKED_BYTES_PER_FRAME = 40


class MallocStatistics(ctypes.Structure):
    """glibc's `struct mallinfo2`."""

    _fields_ = tuple(
        (name, ctypes.c_size_t)
        for name in (
            *("arena", "ordblks", "smblks", "hblks", "hblkhd"),
            *("usmblks", "fsmblks", "uordblks", "fordblks", "keepcost"),
        )
    )


def measure_allocated_bytes():
    """Unlike the resident size, this is exact, so a short run reveals a small leak, in Python or in a library."""
    gc.collect()
    mallinfo2 = ctypes.CDLL(None).mallinfo2
    mallinfo2.restype = MallocStatistics
    statistics = mallinfo2()
    return statistics.uordblks + statistics.hblkhd


def measure_leaked_bytes_per_frame():
    saliency = Saliency(save_model(make_brightness_graph(size=16), "small.onnx"), "onnxruntime", threads=1)
    demo.generate_demo_frames = lambda: (
        Frame(make_square_frame(index % 20, 4, (64, 48)), index / 30, StreamInfo("long")) for index in itertools.count()
    )
    allocated_bytes = []
    with open_sink("out.mkv") as video_sink, open_sink("out.jsonl") as json_sink:
        for result in saliency.stream("demo"):
            video_sink.write(result)
            json_sink.write(result)
            if result.index in (WARM_UP_FRAME_COUNT, WARM_UP_FRAME_COUNT + MEASURED_FRAME_COUNT):
                time.sleep(0.2)  # the source's queue fills, and those of the sinks drain
                allocated_bytes.append(measure_allocated_bytes())
            if len(allocated_bytes) == 2:
                break
    initial_bytes, final_bytes = allocated_bytes
    return (final_bytes - initial_bytes) / MEASURED_FRAME_COUNT


@pytest.mark.slow
@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="it reads glibc's allocation statistics")
def test_memory_does_not_grow_with_the_frame_count(monkeypatch):
    monkeypatch.setenv("PYTHONMALLOC", "malloc")  # so that the subprocess's statistics include Python's objects
    assert run_in_subprocess(measure_leaked_bytes_per_frame) < MAX_LEAKED_BYTES_PER_FRAME
