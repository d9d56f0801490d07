"""Writes to a GStreamer pipeline that begins with appsrc. It runs in gst-launch, so OpenCV needs no GStreamer."""

import contextlib
import re
import shlex
import shutil
import subprocess
import tempfile
from dataclasses import replace

import numpy as np

from edge.core.errors import InputError
from edge.core.images import ensure_bgr
from edge.core.types import Size
from edge.inference.result import Result
from edge.media.urls import redact_url
from edge.sinks.base import Sink
from edge.sinks.letterbox import apply_letterbox
from edge.sinks.output import Output
from edge.sinks.queue_policy import FILE_QUEUE_POLICY, PIPE_QUEUE_POLICY, QueuePolicy
from edge.views import View

GST_LAUNCH = "gst-launch-1.0"
CLOSE_TIMEOUT_SECONDS = 10
_ROW_ALIGNMENT_BYTES = 4  # of GStreamer's raw video


class GStreamerOutput(Output):
    @classmethod
    def matches(cls, target: str) -> bool:
        return bool(re.match(r"\s*appsrc\b[^!]*!", target))

    @property
    def queue_policy(self) -> QueuePolicy:
        writes_file = re.search(r"(file|splitmux)sink\b", self.target)
        return FILE_QUEUE_POLICY if writes_file else replace(PIPE_QUEUE_POLICY, close_timeout=CLOSE_TIMEOUT_SECONDS)

    def create_sink(self, view: View) -> Sink:
        return GStreamerSink(self.target, view)


class GStreamerSink(Sink):
    """Sends BGR frames at the first frame's size and the source's frame rate."""

    def __init__(self, pipeline: str, view: View) -> None:
        if not shutil.which(GST_LAUNCH):
            raise InputError(f"An output pipeline needs {GST_LAUNCH}. Run: sudo apt install gstreamer1.0-tools")
        self._name = redact_url(pipeline)
        try:
            self._elements = shlex.split(pipeline.partition("!")[2])
        except ValueError as error:
            raise InputError(f"Cannot parse the pipeline {self._name}: {error}. Check its quoting.") from error
        self._view = view
        self._stderr_file = tempfile.TemporaryFile()  # noqa: SIM115
        self._process: subprocess.Popen[bytes] | None = None
        self._size = Size(0, 0)

    def write(self, result: Result) -> None:
        image = ensure_bgr(result.render(self._view))
        self._process = self._process or self._launch_pipeline(result, Size.from_shape(image.shape))
        assert self._process.stdin
        rows = apply_letterbox(image, self._size).reshape(self._size.height, -1)
        padding = -rows.shape[1] % _ROW_ALIGNMENT_BYTES
        try:
            self._process.stdin.write((np.pad(rows, ((0, 0), (0, padding))) if padding else rows).data)
            self._process.stdin.flush()
        except BrokenPipeError:
            raise self._make_error() from None

    def close(self) -> None:
        process = self._process
        with self._stderr_file:
            if process is None:
                return
            assert process.stdin
            with contextlib.suppress(BrokenPipeError):
                process.stdin.close()
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(CLOSE_TIMEOUT_SECONDS)
            process.kill()
            if process.wait():
                raise self._make_error()

    def _launch_pipeline(self, first_result: Result, size: Size) -> "subprocess.Popen[bytes]":
        self._size = size
        rate = first_result.origin.stream_info.frame_rate
        layout = f"format=bgr width={self._size.width} height={self._size.height}"
        reader = f"fdsrc blocksize=1048576 ! rawvideoparse {layout} framerate={rate.numerator}/{rate.denominator} !"
        argv = [GST_LAUNCH, "-q", *reader.split(), *self._elements]
        # In its own session it does not receive Ctrl-C, and finalizes its output at the end of its input.
        return subprocess.Popen(argv, stdin=subprocess.PIPE, stderr=self._stderr_file, start_new_session=True)

    def _make_error(self) -> InputError:
        self._stderr_file.seek(0)
        first_line = self._stderr_file.read().decode(errors="replace").strip().partition("\n")[0]
        reason = redact_url(first_line) or "it stopped reading frames"
        return InputError(f"GStreamer cannot run {self._name}: {reason}. Try it with {GST_LAUNCH} videotestsrc.")
