"""Several streams in one video sink."""

import itertools
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge import InputError, Result, open_sink, write_picture
from edge.media.frame import Frame, StreamInfo
from edge.sinks.timeline import OutputTimeline
from tests.support.images import make_moving_square_frames, make_square_frame
from tests.support.media import (
    make_result,
    measure_audio_duration,
    read_all_frames,
    read_frame_intervals,
    write_recording,
    write_video,
)


def concatenate_videos(saliency, input_paths, output_path):
    with open_sink(output_path) as sink:
        for result in itertools.chain.from_iterable(map(saliency.stream, input_paths)):
            sink.write(result)


@given(st.lists(st.tuples(st.integers(1, 120), st.integers(1, 5)), min_size=1, max_size=4))
def test_each_frame_begins_where_the_previous_one_ends(streams):
    image = make_square_frame()
    timeline = OutputTimeline()
    expected_timestamp = 0
    for rate, frame_count in streams:
        stream_info = StreamInfo("in.mp4", frame_rate=Fraction(rate))
        for index in range(frame_count):
            frame = timeline.append(Result(Frame(image, index / rate, stream_info), image[..., 0], index))
            assert frame.timestamp == pytest.approx(expected_timestamp)
            expected_timestamp += 1 / rate


def test_second_stream_keeps_its_higher_frame_rate(brightness_model):
    write_video("a.avi", make_moving_square_frames(3), rate=10)
    write_video("b.mp4", make_moving_square_frames(4), rate=50)
    concatenate_videos(brightness_model, ["a.avi", "b.mp4"], "out.mp4")
    assert read_frame_intervals("out.mp4") == pytest.approx([0.1] * 3 + [0.02] * 3, abs=0.002)


@pytest.mark.parametrize("suffix", ["mp4", "webm"])
def test_audio_of_the_second_stream_follows_that_of_the_first(brightness_model, suffix):
    path = write_recording("a.mp4", audio_tracks=[("aac", "stereo", "eng")])
    concatenate_videos(brightness_model, [path, path], f"out.{suffix}")
    assert read_frame_intervals(f"out.{suffix}") == pytest.approx([0.1] * 19, abs=0.01)
    assert measure_audio_duration(f"out.{suffix}") == pytest.approx(2, abs=0.1)
    with av.open(f"out.{suffix}") as container:
        assert list(container.decode(audio=0))[-1].time == pytest.approx(2, abs=0.06)


def test_audio_without_an_output_track_is_an_error_after_every_frame_is_written(brightness_model):
    paths = [write_recording("a.mp4"), write_recording("b.mp4", audio_tracks=[("aac", "stereo", "eng")])]
    with pytest.raises(InputError, match=r"audio track 1 of b\.mp4 is missing from out\.mp4"):
        concatenate_videos(brightness_model, paths, "out.mp4")
    assert len(read_all_frames("out.mp4")) == 20


def test_videos_of_a_directory_are_concatenated_with_their_different_audio(invoke_run):
    Path("in").mkdir()
    write_recording("in/a.mp4", audio_tracks=[("aac", "stereo", "eng")])
    write_recording("in/b.mkv", audio_tracks=[("ac3", "mono", "eng")])
    assert invoke_run("in", "-o", "out.mp4")[0] == 0
    assert len(read_all_frames("out.mp4")) == 20
    assert measure_audio_duration("out.mp4") == pytest.approx(2, abs=0.1)


def test_directory_sink_writes_the_videos_of_a_directory_as_videos(brightness_model):
    write_picture("in/a.jpg", make_square_frame())
    Path("in/clips").mkdir()
    write_video("in/clips/b.mkv", make_moving_square_frames(3))
    concatenate_videos(brightness_model, ["in"], "out/")
    assert sorted(map(str, Path("out").rglob("*.*"))) == ["out/a.png", "out/clips/b.mp4"]
    assert len(read_all_frames("out/clips/b.mp4")) == 3


def test_alternating_sources_are_rejected():
    with pytest.raises(InputError, match="sources 1 and 0 alternate"), open_sink("out.mp4") as sink:
        for index, source in itertools.product(range(2), range(2)):
            sink.write(make_result(make_square_frame(), index, source))


def test_frame_of_another_shape_is_letterboxed():
    with open_sink("out.mp4", "mask") as sink:
        for shape in ((64, 128, 3), (128, 128, 3)):
            sink.write(make_result(np.full(shape, 255, np.uint8)))
    middle_row = read_all_frames("out.mp4")[1].image[32, :, 0]
    assert np.flatnonzero(middle_row > 128).tolist() == list(range(32, 96))
