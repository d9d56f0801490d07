"""What a directory job does when a file, its JSON reader or its disk fails."""

import errno
import os
import select
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from edge import write_picture
from tests.support.images import make_moving_square_frames, make_square_frame
from tests.support.media import write_video
from tests.support.system import wait_until


def write_images(*paths, size=(160, 120)):
    for path in paths:
        write_picture(path, make_square_frame(size=size))


def list_outputs():
    return {str(path.relative_to("out")) for path in Path("out").rglob("*") if path.is_file()}


@pytest.mark.parametrize("option", [["--empty-scene", "empty.png"], ["--roi", "100,0,50,50"]])
def test_image_that_does_not_fit_an_option_is_named_and_skipped(invoke_run, option):
    write_images("empty.png", "in/a.jpg", "in/c.jpg")
    write_images("in/b.jpg", size=(80, 120))
    status, output = invoke_run("in", "-o", "out", *option)
    assert status == 1
    assert "in/b.jpg" in output
    assert list_outputs() == {"a.png", "c.png"}


def test_image_whose_output_is_a_subdirectory_is_named_and_skipped(invoke_run):
    write_images("in/01.jpg", "in/02.jpg", "in/03.jpg", "in/02.png/nested/a.jpg")
    status, output = invoke_run("in", "-o", "out")
    assert status == 1
    assert "in/02.jpg" in output
    assert list_outputs() == {"01.png", "03.png", "02.png/nested/a.png"}


def test_image_whose_output_cannot_be_written_is_named_and_skipped(invoke_run):
    write_images("in/01.jpg", "in/02.jpg", "in/03.jpg")
    Path("out/02.png").mkdir(parents=True)
    status, output = invoke_run("in", "-o", "out")
    assert status == 1
    assert "in/02.jpg" in output
    assert list_outputs() == {"01.png", "03.png"}


def test_output_directory_that_cannot_be_created_is_one_error(invoke_run):
    write_images("in/a.jpg", "in/b.jpg")
    Path("notes").touch()
    assert invoke_run("in", "-o", "notes/out") == (
        1,
        "error: Cannot create notes/out, because notes is a file. Choose another with -o.\n",
    )


def test_full_disk_ends_the_job_with_one_error(invoke_run, monkeypatch):
    def raise_no_space(path, data):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    write_images("in/a.jpg", "in/b.jpg")
    monkeypatch.setattr(Path, "write_bytes", raise_no_space)
    status, output = invoke_run("in", "-o", "out")
    assert status == 1
    assert output.count("No space left") == 1


def test_closed_json_pipe_does_not_end_the_job(invoke_run):
    write_images(*(f"in/{index}.png" for index in range(40)))
    read_descriptor, write_descriptor = os.pipe()
    os.close(read_descriptor)
    status, _ = invoke_run("in", "-o", "out", "--json", f"/dev/fd/{write_descriptor}")
    os.close(write_descriptor)
    assert status == 0
    assert len(list_outputs()) == 40


@pytest.mark.slow
def test_sigterm_ends_a_job_whose_json_reader_is_stalled(tiny_model_path):
    Path("in").mkdir()
    write_video("in/a.mp4", make_moving_square_frames(400))  # its records exceed a pipe's capacity
    command = [sys.executable, "-m", "edge.run_camera", "in", "--json", "-", "--backend", "onnxruntime"]
    read_descriptor, write_descriptor = os.pipe()
    with subprocess.Popen([*command, "--model", tiny_model_path], stdout=write_descriptor) as job:
        try:
            wait_until(lambda: not select.select([], [write_descriptor], [], 0)[1], 60)  # the pipe is full
            job.send_signal(signal.SIGTERM)
            assert job.wait(30) == 130
        finally:
            job.kill()
            os.close(read_descriptor)
            os.close(write_descriptor)
