from types import SimpleNamespace

import numpy as np

from edge.core.types import Box
from edge.frame_ops.framing import Framing
from edge.inference import statistics
from edge.inference.result import Result
from edge.media.frame import Frame, StreamInfo


def test_frame_rate_includes_the_look_ahead_of_a_crop(monkeypatch):
    """Eleven frames are read from time 1, and all of their results are delivered at time 3."""
    monkeypatch.setattr(statistics, "time", SimpleNamespace(monotonic=lambda: 3.0))
    frame = Frame(np.zeros((4, 4, 3), np.uint8), 0.0, StreamInfo("clip"), arrival_time=1.0)
    result = Result(frame, np.zeros((4, 4), np.uint8), framing=Framing.from_box(Box(0, 0, 2, 4)))
    source_statistics = statistics.Statistics("clip")
    for _ in range(11):
        source_statistics.add(result)
    assert source_statistics.format_summary().startswith("clip: 11 frames at 5.0 FPS")
