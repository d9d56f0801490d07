import time

import av
import pytest

from edge import Result, open_sink
from edge.media.audio_buffer import AudioBuffer
from edge.media.frame import Frame, StreamInfo
from tests.support.images import make_moving_square_frames, make_square_frame
from tests.support.media import measure_audio_duration, read_all_frames, write_video


def test_transcoded_audio_ends_with_the_last_frame(invoke_run):
    write_video("in.mkv", make_moving_square_frames(48), audio_codec="libopus")  # Opus is not copied into MP4
    assert invoke_run("in.mkv", "-o", "out.mp4", "--frames", 24)[0] == 0
    assert measure_audio_duration("out.mp4") == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "webm"])
def test_live_audio_stays_synchronized_across_an_outage(suffix, monkeypatch):
    write_video("in.mkv", make_moving_square_frames(48), audio_codec="aac")
    image = make_square_frame()
    with av.open("in.mkv") as source, open_sink(f"out.{suffix}") as sink:
        audio_buffer = AudioBuffer(source.streams.audio[0])
        stream_info = StreamInfo("camera", is_live=True, is_pushed=True, audio_buffer=audio_buffer)
        for index, packet in enumerate(packet for packet in source.demux(audio=0) if packet.size):
            now = index * 1024 / 48000 + (5 if index > 50 else 0)
            with monkeypatch.context() as patch:
                patch.setattr(time, "monotonic", lambda now=now: now)
                audio_buffer.add_packet(packet)
            sink.write(Result(Frame(image, now, stream_info, arrival_time=now), image[..., 0], index))
    with av.open(f"out.{suffix}") as recording:
        audio_frames = list(recording.decode(audio=0))
    assert sum(frame.samples for frame in audio_frames) / 48000 == pytest.approx(2, abs=0.15)
    assert audio_frames[-1].time == pytest.approx(read_all_frames(f"out.{suffix}")[-1].timestamp, abs=0.15)
