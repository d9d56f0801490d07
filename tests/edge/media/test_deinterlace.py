from pathlib import Path

import av
import pytest

from edge.media.deinterlace import deinterlace_frames
from tests.support.images import make_moving_square_frames
from tests.support.media import measure_combing, read_all_frames, write_interlaced_video, write_recording


def decode_frames(path):
    with av.open(str(path)) as container:
        return list(container.decode(video=0))


@pytest.mark.parametrize("name", ["a.mp4", "a.ts", "a.avi", "a.h264"])
def test_interlaced_video_loses_its_combing_and_keeps_its_timing(name):
    path = write_interlaced_video(name)
    frames = read_all_frames(path)
    assert min(measure_combing(frame.to_ndarray(format="bgr24")) for frame in decode_frames(path)) > 15
    assert max(measure_combing(frame.image) for frame in frames[1:-1]) < 2
    assert [frame.timestamp for frame in frames] == pytest.approx([index / 10 for index in range(6)])


def test_color_tags_are_preserved():
    assert {frame.colorspace for frame in deinterlace_frames(iter(decode_frames(write_interlaced_video("a.mp4"))))} == {
        1
    }


def test_progressive_frames_bypass_the_filter():
    frames = decode_frames(write_recording("a.mp4"))
    assert list(deinterlace_frames(iter(frames))) == frames


def test_size_may_change_after_interlaced_frames():
    interlaced = write_interlaced_video("a.ts").read_bytes()
    progressive = write_recording("b.ts", frames=make_moving_square_frames(4)).read_bytes()
    Path("joined.ts").write_bytes(interlaced + progressive + interlaced)
    assert [frame.size.width for frame in read_all_frames("joined.ts")] == [96] * 6 + [160] * 4 + [96] * 6
