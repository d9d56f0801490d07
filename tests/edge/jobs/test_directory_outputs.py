"""The files that a directory job writes, skips and protects."""

import json
import os
import shutil
from pathlib import Path

import av
import cv2
import numpy as np
import pytest

from edge.cli import main
from edge.sources import files
from tests.support.images import make_moving_square_frames, make_square_frame, write_labeled_dataset
from tests.support.media import read_all_frames, write_video


def write_images(*paths):
    for path in map(Path, paths):
        path.parent.mkdir(parents=True, exist_ok=True)
        cv2.imwrite(str(path), make_square_frame())


def test_image_of_another_program_is_not_overwritten(invoke_run):
    write_images("in/a.jpg", "in/b.jpg", "out/a.png")
    original_data = Path("out/a.png").read_bytes()
    status, output = invoke_run("in", "-o", "out")
    assert status == 1
    assert "a.png was not made by edge-saliency" in output
    assert Path("out/b.png").exists()
    assert Path("out/a.png").read_bytes() == original_data


def test_explicit_output_path_replaces_an_image_of_another_program(invoke_run):
    write_images("in/a.jpg", "out/a.png")
    original_data = Path("out/a.png").read_bytes()
    assert invoke_run("in/a.jpg", "-o", "out/a.png")[0] == 0
    assert Path("out/a.png").read_bytes() != original_data


def test_out_of_memory_error_skips_only_its_file(invoke_run, monkeypatch):
    write_images("in/huge.png", "in/small.png")
    decode_image = files.decode_image
    monkeypatch.setattr(
        files, "decode_image", lambda path, page: np.empty(2**55) if path.stem == "huge" else decode_image(path)
    )
    status, output = invoke_run("in", "-o", "out")
    assert status == 1
    assert "huge.png needs more memory" in output
    assert os.listdir("out") == ["small.png"]


@pytest.fixture(scope="module")
def finished_job_directory(tmp_path_factory, tiny_model_path):
    """The input tree has a video, a hidden directory and a symbolic link cycle, and contains the output directory."""
    directory = tmp_path_factory.mktemp("finished_job")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(directory)
        write_images("in/a.jpg", "in/day/a.jpg", "in/day/.hidden/b.jpg")
        Path("in/day/cycle").symlink_to("..")
        write_video("in/day/a.mkv", make_moving_square_frames(4), audio_codec="aac")
        model_options = ["--model", str(tiny_model_path), "--backend", "onnxruntime"]
        assert main(["run", "in", "-o", "in/out", "--json", "out.jsonl", *model_options]) == 0
    return directory


@pytest.fixture
def finished_job(finished_job_directory):
    """Copy the finished job into the working directory."""
    shutil.copytree(finished_job_directory, ".", symlinks=True, dirs_exist_ok=True)


def test_output_tree_mirrors_the_input_tree(finished_job):
    output_names = {str(path.relative_to("in/out")) for path in Path("in/out").rglob("*.*")}
    assert output_names == {"a.png", "day/a.png", "day/a.mp4"}
    assert len(read_all_frames("in/out/day/a.mp4")) == 4


def test_json_records_name_their_input_files(finished_job):
    file_names = [json.loads(line)["file"] for line in Path("out.jsonl").read_text().splitlines()]
    assert file_names == ["in/a.jpg", "in/day/a.jpg", *["in/day/a.mkv"] * 4]


def test_second_run_skips_finished_files(finished_job, invoke_run):
    assert "3 already done" in invoke_run("in", "-o", "in/out")[1]


def test_view_with_alpha_is_rendered_once_to_webm(finished_job, invoke_run):
    for expected_message in ("Wrote 3 files", "3 already done"):
        assert expected_message in invoke_run("in", "-o", "in/out", "--view", "cutout")[1]
    assert read_all_frames("in/out/day/a.webm")[0].alpha[100, 140] == 0


def test_no_audio_rewrites_only_the_videos(finished_job, invoke_run):
    assert "2 already done" in invoke_run("in", "-o", "in/out", "--no-audio")[1]
    with av.open("in/out/day/a.mp4") as container:
        assert not container.streams.audio


def test_raw_stream_is_processed_as_a_video(invoke_run):
    Path("in").mkdir()
    write_video("in/clip.h264", make_moving_square_frames(4))
    assert invoke_run("in", "-o", "out")[0] == 0
    assert len(read_all_frames("out/clip.mp4")) == 4


def test_dataset_root_is_processed_as_its_image_directory(invoke_run):
    write_labeled_dataset(Path("set"), 2)
    assert invoke_run("set", "-o", "out")[0] == 0
    assert sorted(os.listdir("out")) == ["0.png", "1.png"]
