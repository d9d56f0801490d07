"""What each sink does with an existing file at its output path."""

import os
import shutil
import threading
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from edge import InputError, View, open_sink, write_picture
from edge.core import disk_space
from edge.sinks.video import VideoSink
from tests.support.images import make_moving_square_frames, make_square_frame
from tests.support.media import make_live_result, read_all_frames, write_video


def record_live_frames(target, frame_count):
    with open_sink(target) as sink:
        for index in range(frame_count):
            sink.write(make_live_result(index))


def count_frames(path):
    return len(read_all_frames(path))


def count_lines(path):
    return Path(path).read_text().count("\n")


@pytest.mark.parametrize(("suffix", "count_records"), [("mp4", count_frames), ("jsonl", count_lines)])
def test_live_restart_backs_up_every_earlier_recording(suffix, count_records):
    for frame_count in (3, 4, 5):
        record_live_frames(f"out.{suffix}", frame_count)
    assert count_records(Path(f"out.{suffix}")) == 5
    assert sorted(map(count_records, Path().glob(f"out-*.{suffix}"))) == [3, 4]


def test_live_restart_backs_up_the_numbered_frames():
    record_live_frames("out/", 3)
    record_live_frames("out/", 2)
    assert len(list(Path("out").glob("*.png"))) == 2
    assert len(list(Path("out").glob("earlier-*/*.png"))) == 3


def list_png_contents(pattern):
    return [path.read_bytes() for path in sorted(Path("out").glob(pattern))]


def write_file_frames(brightness_model, video_path, target="out/"):
    with open_sink(target) as sink:
        for result in brightness_model.stream(video_path):
            sink.write(result)


def test_run_on_a_file_backs_up_recorded_frames(brightness_model):
    record_live_frames("out/", 3)
    expected = list_png_contents("*.png")
    write_file_frames(brightness_model, write_video("in.mp4", make_moving_square_frames(2)))
    assert list_png_contents("earlier-*/*.png") == expected


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "ts", "avi"])
def test_run_on_a_file_backs_up_only_a_recorded_video(brightness_model, suffix):
    record_live_frames(f"out.{suffix}", 20)  # FFmpeg does not detect a much shorter MPEG-TS file
    write_video("in.mp4", make_moving_square_frames(15))
    for _ in range(2):
        write_file_frames(brightness_model, "in.mp4", f"out.{suffix}")
    assert [count_frames(path) for path in sorted(Path().glob("out*"))] == [20, 15]


def test_directory_job_does_not_overwrite_a_recorded_frame(invoke_run):
    record_live_frames("out/", 1)
    expected = list_png_contents("*.png")
    write_picture("in/000000.jpg", make_square_frame(60))
    assert invoke_run("in/", "-o", "out/")[0] == 1
    assert list_png_contents("*.png") == expected


@pytest.mark.parametrize(("second_name", "expected_backup_count"), [("a.mp4", 0), ("b.mp4", 2)])
def test_frames_are_replaced_only_by_those_of_the_same_file(brightness_model, second_name, expected_backup_count):
    for name in ("a.mp4", "b.mp4"):
        write_video(name, make_moving_square_frames(2))
    for name in ("a.mp4", second_name):
        write_file_frames(brightness_model, name)
    assert len(list_png_contents("earlier-*/*.png")) == expected_backup_count


def test_live_run_moves_only_frames(brightness_model):
    write_picture("out/20240101.png", make_square_frame())
    write_picture("out/000009.png", make_square_frame())
    brightness_model.predict(make_square_frame()).save("out/20240102.png")
    record_live_frames("out/", 1)
    assert sorted(os.listdir("out")) == ["000000.png", "000009.png", "20240101.png", "20240102.png"]


def set_free_space(monkeypatch, free_bytes):
    monkeypatch.setattr(disk_space, "CHECK_INTERVAL_SECONDS", 0)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(total=64 << 30, free=free_bytes))


@pytest.mark.parametrize("target", ["out.mp4", "out.jsonl", "out/"])
def test_recording_does_not_start_on_a_nearly_full_disk(monkeypatch, target):
    set_free_space(monkeypatch, 100 << 20)
    with pytest.raises(InputError, match="only 100 MiB are free"):
        record_live_frames(target, 3)
    assert not list(Path().iterdir())


def test_recording_is_finalized_when_the_disk_becomes_nearly_full(monkeypatch):
    set_free_space(monkeypatch, 1 << 30)
    sink = VideoSink(Path("out.mkv"), View())
    sink.write(make_live_result(0))
    set_free_space(monkeypatch, 100 << 20)
    with pytest.raises(InputError, match="Move or delete earlier recordings"):
        sink.close()
    assert count_frames("out.mkv") == 1


def test_recording_is_encoded_while_the_disk_is_stalled(monkeypatch):
    disk_recovered = threading.Event()
    sink = VideoSink(Path("out.mkv"), View())
    sink.write(make_live_result(0))
    monkeypatch.setattr(disk_space.FreeSpaceMonitor, "check", lambda monitor: disk_recovered.wait())  # after each write
    for index in range(1, 300):
        sink.write(make_live_result(index))
    disk_recovered.set()
    sink.close()
    assert count_frames("out.mkv") == 300


def test_only_a_complete_conversion_replaces_a_file(invoke_run):
    noise_frames = list(np.random.default_rng(0).integers(0, 256, (48, 64, 64, 3), np.uint8))
    data = write_video("complete.mkv", noise_frames).read_bytes()
    Path("truncated.mkv").write_bytes(data[: len(data) // 2])
    output_arguments = ("-o", "out.mp4", "--json", "out.jsonl")
    invoke_run("complete.mkv", *output_arguments, "--frames", 40)

    status, output = invoke_run("truncated.mkv", *output_arguments)
    assert status == 1
    assert "out-incomplete.mp4" in output
    assert count_frames("out.mp4") == count_lines("out.jsonl") == 40

    invoke_run("complete.mkv", *output_arguments)
    assert count_frames("out.mp4") == count_lines("out.jsonl") == 48


def test_run_that_fails_before_its_first_frame_keeps_the_existing_output(invoke_run):
    Path("in.mp4").write_text("not a video")
    Path("out.mp4").write_text("existing")
    assert invoke_run("in.mp4", "-o", "out.mp4")[0] == 1
    assert Path("out.mp4").read_text() == "existing"


def test_sink_does_not_overwrite_its_source(brightness_model):
    original_data = write_video("in.mp4", make_moving_square_frames(3)).read_bytes()
    with pytest.raises(InputError, match="overwritten"), open_sink("in.mp4") as sink:
        sink.write(next(brightness_model.stream("in.mp4")))
    assert Path("in.mp4").read_bytes() == original_data


def test_directory_sink_keeps_the_frames_of_every_video(brightness_model):
    video_paths = [write_video(name, make_moving_square_frames(2)) for name in ("a.mp4", "b.mp4")]
    with open_sink("out/") as sink:
        for result in [*brightness_model.stream(*video_paths), *brightness_model.stream(video_paths[0])]:
            sink.write(result)
    assert len(list(Path("out").iterdir())) == 6


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="no /dev/full")
@pytest.mark.parametrize(("option", "name"), [("-o", "full.mp4"), ("-o", "full.mkv"), ("--json", "full.jsonl")])
def test_full_disk_is_reported(invoke_run, option, name):
    Path(name).symlink_to("/dev/full")
    status, output = invoke_run("demo", "--frames", 40, option, name)
    assert status == 1
    assert "No space left" in output
