from pathlib import Path

import pytest

from tests.support.media import measure_audio_duration, read_all_frames, read_frame_intervals, write_recording


@pytest.mark.parametrize("start_times", [(1, 1), (1, 500), (95443,)], ids=["reset", "gap", "33-bit wraparound"])
def test_timestamps_are_continuous_across_discontinuity(invoke_run, start_times):
    segments = [
        write_recording("segment.ts", audio_tracks=[("aac", "mono", "eng")], start_seconds=start_seconds).read_bytes()
        for start_seconds in start_times
    ]
    Path("a.ts").write_bytes(b"".join(segments))
    assert 0 <= read_all_frames("a.ts")[0].timestamp < 0.1
    assert invoke_run("a.ts", "-o", "out.mp4")[0] == 0
    assert read_frame_intervals("out.mp4") == pytest.approx([0.1] * (10 * len(segments) - 1), abs=0.06)
    assert measure_audio_duration("out.mp4") == pytest.approx(len(segments), abs=0.15)


def test_avi_b_frames_have_uniform_intervals():
    video_path = write_recording("a.avi", options={"bf": "2", "b_strategy": "0"})
    assert read_frame_intervals(video_path) == pytest.approx([0.1] * 9)
