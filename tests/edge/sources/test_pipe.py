import contextlib
import os
import socket
import threading
from pathlib import Path

import numpy as np
import pytest
from PIL import ExifTags, Image

from edge import InputError, read_picture
from edge.sources.registry import parse_source
from tests.support.images import compute_mean_abs_error, make_gamma_profile, make_moving_square_frames
from tests.support.media import measure_audio_duration, read_all_frames, write_recording

FRAME_COUNT = 80  # longer than FFmpeg's probe


@pytest.fixture(scope="module")
def transport_stream(tmp_path_factory):
    path = tmp_path_factory.mktemp("pipe") / "a.ts"
    frames = make_moving_square_frames(10) * (FRAME_COUNT // 10)
    return write_recording(path, frames=frames, audio_tracks=[("aac", "mono", "eng")]).read_bytes()


def write_in_background(path_or_descriptor, data):
    def write_data():
        with contextlib.suppress(BrokenPipeError), open(path_or_descriptor, "wb") as file:
            file.write(data)

    threading.Thread(target=write_data, daemon=True).start()


@contextlib.contextmanager
def redirect_stdin(descriptor):
    original = os.dup(0)
    os.dup2(descriptor, 0)
    os.close(descriptor)
    try:
        yield
    finally:
        os.dup2(original, 0)
        os.close(original)


def create_socket_pair():
    return [end.detach() for end in socket.socketpair()]


def assert_output_is_complete():
    assert len(read_all_frames("out.mp4")) == FRAME_COUNT
    assert measure_audio_duration("out.mp4") == pytest.approx(FRAME_COUNT / 10, abs=0.1)


@pytest.mark.parametrize(("argument", "create_channel"), [("/dev/stdin", os.pipe), ("-", create_socket_pair)])
def test_standard_input_keeps_every_frame_and_its_audio(invoke_run, transport_stream, argument, create_channel):
    read_end, write_end = create_channel()
    write_in_background(write_end, transport_stream)
    with redirect_stdin(read_end):
        assert invoke_run(argument, "-o", "out.mp4", "--headless")[0] == 0
    assert_output_is_complete()


def test_fifo_keeps_every_frame_and_its_audio(invoke_run, transport_stream):
    os.mkfifo("in.ts")
    write_in_background("in.ts", transport_stream)
    assert invoke_run("in.ts", "-o", "out.mp4", "--headless")[0] == 0
    assert_output_is_complete()


def test_fifo_is_not_opened_to_select_its_source_type():
    os.mkfifo("in.gif")
    assert parse_source("in.gif").is_pipe


def test_repeated_pipe_is_an_error(brightness_model):
    with pytest.raises(InputError, match="standard input is given 2 times"):
        next(brightness_model.stream("-", "/dev/stdin"))


@pytest.mark.parametrize("suffix", ["jpg", "png"])
def test_piped_image_has_the_colors_and_orientation_of_its_file(suffix):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    Image.new("RGB", (64, 32), (55, 20, 90)).save(f"a.{suffix}", icc_profile=make_gamma_profile(1), exif=exif)
    os.mkfifo("fifo")
    write_in_background("fifo", Path(f"a.{suffix}").read_bytes())
    (frame,) = read_all_frames("fifo")
    assert compute_mean_abs_error(frame.image, read_picture(f"a.{suffix}")) < 3


def test_mp4_with_trailing_index_is_an_error_with_remedy(invoke_run):
    frames = list(np.random.default_rng(0).integers(0, 256, (20, 240, 320, 3), np.uint8))
    os.mkfifo("fifo")
    write_in_background("fifo", write_recording("a.mp4", "mpeg4", frames).read_bytes())
    status, output = invoke_run("fifo", "-o", "out.mp4", "--headless")
    assert status == 1
    assert "faststart" in output


def test_terminal_is_an_error(invoke_run):
    controller, terminal = os.openpty()
    with redirect_stdin(terminal):
        status, output = invoke_run("-", "-o", "out.mp4", "--headless")
    os.close(controller)
    assert status == 1
    assert "is a terminal" in output


def test_file_redirected_to_standard_input_is_not_overwritten(invoke_run, transport_stream):
    Path("a.ts").write_bytes(transport_stream)
    with redirect_stdin(os.open("a.ts", os.O_RDONLY)):
        assert invoke_run("-", "-o", "a.ts", "--headless")[0] == 1
    assert Path("a.ts").read_bytes() == transport_stream
