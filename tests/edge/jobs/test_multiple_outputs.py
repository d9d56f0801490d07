"""The outputs of a run that has several sources."""

import socket
from pathlib import Path

import pytest

from tests.support.images import load_photo, make_moving_square_frames
from tests.support.media import read_all_frames, write_video


@pytest.fixture(scope="module")
def video_paths(tmp_path_factory):
    directory = tmp_path_factory.mktemp("videos")
    return (
        write_video(directory / "a.mp4", make_moving_square_frames(10)),
        write_video(directory / "b.mp4", [load_photo(size=(64, 96))] * 4, rate=10),
    )


def test_each_source_has_an_independent_output(invoke_run, video_paths):
    assert invoke_run(*video_paths, "-o", "out")[0] == 0
    assert invoke_run(video_paths[0], "-o", "single.mp4")[0] == 0
    assert [frame.image.shape for frame in read_all_frames("out/1-b.mp4")] == [(96, 64, 3)] * 4
    assert Path("out/0-a.mp4").read_bytes() == Path("single.mp4").read_bytes()


def test_duplicate_output_path_is_rejected(invoke_run, video_paths):
    assert "same output" in invoke_run(*video_paths, "-o", "x.mp4", "-o", "./x.mp4")[1]


@pytest.mark.parametrize("invalid_source", ["bad.mp4", "rtsp://127.0.0.1:{port}/bad.mp4"])
def test_invalid_source_fails_the_run_after_the_others_finish(invoke_run, video_paths, invalid_source):
    Path("bad.mp4").write_text("not a video")
    with socket.socket() as refusing_socket:  # bound but not listening
        refusing_socket.bind(("127.0.0.1", 0))
        port = refusing_socket.getsockname()[1]
        status, output = invoke_run(invalid_source.format(port=port), video_paths[0], "-o", "out.mp4")
    assert status == 1
    assert "bad.mp4" in output
    assert len(read_all_frames("out-1.mp4")) == 10
