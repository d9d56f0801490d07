import threading

from edge.frame_ops.cpu import CPU_FRAME_OPS
from edge.media.frame import Frame, StreamInfo
from edge.sources.base import Source
from edge.sources.reader import SourceReader
from tests.support.images import make_square_frame
from tests.support.system import wait_until


def test_stopped_reader_does_not_report_a_lost_source(caplog):
    disconnected = threading.Event()

    class BlockingSource(Source):
        def read_frames(self, frame_ops):
            yield Frame(make_square_frame(), 0.0, StreamInfo("camera", is_live=True))
            is_blocked.set()
            disconnected.wait()

    is_blocked = threading.Event()
    reader = SourceReader(BlockingSource(), CPU_FRAME_OPS, threading.Condition())
    wait_until(is_blocked.is_set)
    reader.stop()
    disconnected.set()
    reader.join(30)
    assert caplog.text == ""
