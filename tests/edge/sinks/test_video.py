import json
import signal
import subprocess
import sys
from fractions import Fraction
from pathlib import Path
from types import SimpleNamespace

import av
import numpy as np
import pytest

from edge import open_sink
from edge.cli import main
from tests.support.images import compute_mean_abs_error, load_photo, make_moving_square_frames
from tests.support.media import make_live_result, measure_audio_duration, read_all_frames, write_video
from tests.support.system import wait_until

FRAME_TIMINGS = {
    "23.976": {"rate": Fraction(24000, 1001)},
    "variable": {"timestamps_ms": [index * 20 + index * index for index in range(24)]},
}


@pytest.fixture(scope="module", params=FRAME_TIMINGS)
def timed_video_path(request, tmp_path_factory):
    path = tmp_path_factory.mktemp("timed_video") / "in.mp4"
    return write_video(path, make_moving_square_frames(), audio_codec="aac", **FRAME_TIMINGS[request.param])


@pytest.fixture(scope="module", params=[".mp4", ".mkv", ".webm", ".mov"])
def conversion(request, timed_video_path, tiny_model_path):
    output_path = timed_video_path.with_name(f"out{request.param}")
    argv = ["run", timed_video_path, "-o", output_path, "--model", tiny_model_path, "--backend", "onnxruntime"]
    assert main(list(map(str, argv))) == 0
    return SimpleNamespace(input_path=timed_video_path, output_path=output_path)


def test_timestamps_are_preserved(conversion):
    expected = [frame.timestamp for frame in read_all_frames(conversion.input_path)]
    actual = [frame.timestamp for frame in read_all_frames(conversion.output_path)]
    assert actual == pytest.approx(expected, abs=1e-6 if conversion.output_path.suffix in (".mp4", ".mov") else 0.025)


def test_audio_duration_is_preserved(conversion):
    expected = measure_audio_duration(conversion.input_path)
    assert measure_audio_duration(conversion.output_path) == pytest.approx(expected, abs=0.05)


@pytest.mark.parametrize(("degrees", "is_mirrored"), [(90, False), (180, False), (270, False), (0, True), (90, True)])
def test_rotation_is_applied_exactly_once(invoke_run, brightness_model, degrees, is_mirrored):
    photo = load_photo()
    stored_image = np.rot90(photo[:, ::-1] if is_mirrored else photo, -degrees // 90)
    write_video("in.mp4", [stored_image] * 3, display_rotation=(degrees, is_mirrored))
    assert compute_mean_abs_error(read_all_frames("in.mp4")[0].image, photo) < 5
    invoke_run("in.mp4", "-o", "out.mp4")
    assert compute_mean_abs_error(read_all_frames("out.mp4")[0].image, brightness_model.render(photo)) < 7


def test_each_mask_belongs_to_its_own_frame(invoke_run):
    images = make_moving_square_frames(40)
    invoke_run(write_video("in.mp4", images), "-o", "out.mp4", "--view", "mask", "--json", "out.jsonl")
    records = list(map(json.loads, Path("out.jsonl").read_text().splitlines()))
    for index, (image, mask, record) in enumerate(zip(images, read_all_frames("out.mp4"), records, strict=True)):
        assert ((mask.image > 128) != (image > 128)).mean() < 0.005
        assert record["timestamp"] == pytest.approx(index / 24, abs=1e-5)
        assert record["regions"][0]["box"] == pytest.approx([10 + 3 * (index % 30), 30, 40, 40], abs=1)


def test_10_bit_video_is_converted(invoke_run, brightness_model):
    photo = load_photo(size=(160, 120))
    # FFmpeg must not parse these names as a pattern or a protocol.
    invoke_run(write_video("a b%d.mp4", [photo] * 3, pixel_format="yuv420p10le"), "-o", "o:t.mp4")
    assert compute_mean_abs_error(read_all_frames("o:t.mp4")[0].image, brightness_model.render(photo)) < 7


@pytest.mark.parametrize(("suffix", "expected_size"), [("mp4", (162, 122)), ("webm", (161, 121))])
def test_odd_size_is_encoded_in_420_without_scaling(invoke_run, brightness_model, suffix, expected_size):
    photo = load_photo(size=(161, 121))
    invoke_run(write_video("in.mp4", [photo] * 3, pixel_format="yuv444p"), "-o", f"out.{suffix}")
    with av.open(f"out.{suffix}") as container:
        assert container.streams.video[0].codec_context.pix_fmt == "yuv420p"
    frame = read_all_frames(f"out.{suffix}")[-1]
    assert frame.size == expected_size
    assert compute_mean_abs_error(frame.image[:121, :161], brightness_model.render(photo)) < 7


@pytest.mark.parametrize("color_range", [1, 2], ids=["limited", "full"])
def test_bt709_color_survives_a_round_trip(brightness_model, color_range):
    red_frame = av.VideoFrame.from_ndarray(np.full((64, 64, 3), (30, 40, 200), np.uint8), format="bgr24")
    with av.open("in.mp4", "w") as container:
        stream = container.add_stream("libx264", 24, width=64, height=64)
        stream.codec_context.colorspace = 1
        stream.codec_context.color_range = color_range
        frame = red_frame.reformat(format="yuv420p", dst_colorspace="itu709", dst_color_range=color_range)
        container.mux([*stream.encode(frame), *stream.encode()])
    (result,) = brightness_model.stream("in.mp4")
    with open_sink("out.mp4", "blur") as sink:
        sink.write(result)
    for image in (result.frame, read_all_frames("out.mp4")[0].image):
        assert image[32, 32].tolist() == pytest.approx([30, 40, 200], abs=5)


def test_cutout_keeps_its_alpha_in_mov(invoke_run):
    invoke_run(write_video("in.mp4", make_moving_square_frames(2)), "-o", "out.mov", "--view", "cutout")
    with av.open("out.mov") as container:
        alpha = next(container.decode(video=0)).to_ndarray(format="rgba")[..., 3]
    assert (alpha[50, 30], alpha[100, 140]) == (255, 0)


def test_live_mp4_is_fragmented_without_an_index():
    with open_sink("out.mp4") as sink:
        for index in range(15):
            sink.write(make_live_result(index))
    data = Path("out.mp4").read_bytes()
    box_types = []
    while data:
        box_types.append(data[4:8])
        data = data[max(int.from_bytes(data[:4], "big"), 8) :]
    assert box_types[:3] == [b"ftyp", b"moov", b"moof"]
    assert box_types[-1] == b"mdat"


def make_run_argv(model_path, *arguments):
    options = ["--headless", "--backend", "onnxruntime", "--model", model_path]
    return [sys.executable, "-m", "edge.run_camera", *arguments, *options]


def test_video_is_written_to_standard_output(tiny_model_path):
    argv = make_run_argv(tiny_model_path, write_video("a.mp4", make_moving_square_frames(6)), "-o", "-")
    Path("piped.mkv").write_bytes(subprocess.run(argv, capture_output=True, check=True).stdout)
    assert len(read_all_frames("piped.mkv")) == 6
    assert not Path("-").exists()


@pytest.fixture(scope="module")
def long_video_path(tmp_path_factory):
    return write_video(tmp_path_factory.mktemp("long_video") / "in.mp4", [load_photo(size=(64, 48))] * 4000)


@pytest.mark.parametrize(
    ("signal_number", "suffix"),
    [(signal.SIGINT, "mp4"), (signal.SIGTERM, "mp4"), (signal.SIGKILL, "mp4"), (signal.SIGKILL, "mkv")],
)
@pytest.mark.slow
def test_signal_leaves_a_playable_file(tiny_model_path, long_video_path, signal_number, suffix):
    process = subprocess.Popen(
        make_run_argv(tiny_model_path, long_video_path, "-o", f"out.{suffix}", "--json", "log.jsonl"),
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    wait_until(lambda: Path("log.jsonl").exists() and Path("log.jsonl").read_text().count("\n") > 100)
    process.send_signal(signal_number)
    assert b"Traceback" not in process.communicate()[1]
    assert process.returncode == (-9 if signal_number == signal.SIGKILL else 130)
    assert 60 < len(read_all_frames(f"out.{suffix}")) < 4000
