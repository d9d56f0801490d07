import os
import threading
from pathlib import Path
from types import SimpleNamespace

import av
import numpy as np
import pytest

from edge import InputError
from edge.sources.registry import parse_source
from tests.support.images import make_moving_square_frames
from tests.support.media import read_all_frames, remux_packets, write_recording, write_video


def erase_packets(path, indices):
    data = bytearray(path.read_bytes())
    with av.open(str(path)) as container:
        packets = list(container.demux())
        for packet in (packets[index] for index in indices):
            offset = data.index(bytes(packet), packet.pos)
            data[offset : offset + packet.size] = bytes(packet.size)
    path.write_bytes(data)
    return path


@pytest.mark.parametrize("name", ["a.avi", "a.mov", "a.mkv"])
def test_undecodable_frame_is_replaced_by_the_previous_one(name, caplog):
    frames = read_all_frames(erase_packets(write_recording(name, "mjpeg", pixel_format="yuvj420p"), [4]))
    assert [frame.timestamp for frame in frames] == pytest.approx([index / 10 for index in range(10)])
    assert np.array_equal(frames[4].image, frames[3].image)
    assert "1 replaced by the previous frame" in caplog.text


@pytest.mark.parametrize("indices", [[0], [9], [3, 4, 5]])
def test_undecodable_frames_that_cannot_be_replaced_are_an_error(indices):
    with pytest.raises(InputError, match=r"a\.avi is damaged"):
        read_all_frames(erase_packets(write_recording("a.avi", "mjpeg", pixel_format="yuvj420p"), indices))


def test_frames_that_the_decoder_silently_discards_are_an_error():
    options = {"x264-params": "bframes=0:keyint=10:scenecut=0"}
    path = write_recording("a.mkv", frames=make_moving_square_frames(10) * 3, options=options)
    remux_packets(path, "b.mkv", lambda packets: packets[:10] + packets[11:])  # without the second keyframe
    with pytest.raises(InputError, match="frames are missing"):
        read_all_frames("b.mkv")


def test_streamed_avi_is_not_reported_as_truncated():
    chunks = []
    with av.open(SimpleNamespace(write=chunks.append), "w", "avi") as container:
        stream = container.add_stream("mpeg4", 10, width=160, height=120)
        for image in make_moving_square_frames(3):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(image, format="bgr24")))
    os.mkfifo("fifo")
    threading.Thread(target=Path("fifo").write_bytes, args=(b"".join(chunks),), daemon=True).start()
    assert [frame.stream_info.frame_count for frame in read_all_frames("fifo")] == [None] * 3


def test_complete_flv_is_not_reported_as_truncated(invoke_run):
    assert invoke_run(write_recording("a.flv", "flv", make_moving_square_frames(40)), "-o", "out.mp4")[0] == 0


def test_truncated_flv_is_an_error(invoke_run):
    video_path = write_recording("a.flv", "flv", make_moving_square_frames(40))
    with av.open("a.flv") as container:
        middle_offset = list(container.demux())[20].pos
    video_path.write_bytes(video_path.read_bytes()[:middle_offset])
    status, output = invoke_run(video_path, "-o", "out.mp4")
    assert status == 1
    assert "a.flv is truncated" in output


@pytest.mark.parametrize(("name", "options"), [("a.mp4", {}), ("a.mp4", {"movflags": "faststart"}), ("a.mkv", {})])
def test_truncated_file_is_an_error(invoke_run, name, options):
    noise_frames = list(np.random.default_rng(0).integers(0, 256, (48, 64, 64, 3), np.uint8))
    data = write_video(name, noise_frames, options=options).read_bytes()
    Path(name).write_bytes(data[: len(data) // 2])
    status, output = invoke_run(name, "-o", "out.mp4")
    assert status == 1
    assert "truncated" in output


def write_noise_video(path, codec="libx264", **settings):
    frames = list(np.random.default_rng(0).integers(0, 256, (40, 48, 64, 3), np.uint8))
    return write_recording(path, codec, frames, gop_size=5, **settings)


def erase_middle(path):
    data = bytearray(path.read_bytes())
    start, end = len(data) * 4 // 10, len(data) * 6 // 10
    data[start:end] = bytes(end - start)
    path.write_bytes(data)


@pytest.mark.parametrize(
    ("name", "codec"),
    [("a.mp4", "libx264"), ("a.mkv", "libx264"), ("a.ts", "libx264"), ("a.flv", "libx264"), ("a.avi", "mpeg4")],
)
def test_missing_frames_are_an_error_after_the_remaining_frames(name, codec):
    path = write_noise_video(name, codec)
    assert read_all_frames(path)[-1].is_last
    erase_middle(path)
    frames = []
    with pytest.raises(InputError, match=f"{name} is (damaged|truncated)"):
        for frame in parse_source(path).read_frames():
            frames.append(frame)
    assert 15 < len(frames) < 40
    assert not frames[-1].is_last


def test_damaged_video_does_not_replace_earlier_output(invoke_run):
    path = write_noise_video("a.mp4")
    assert invoke_run(path, "-o", "out.mp4")[0] == 0
    erase_middle(path)
    assert invoke_run(path, "-o", "out.mp4")[0] == 1
    assert len(read_all_frames("out.mp4")) == 40


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.ts", "a.flv", "a.avi"])
def test_variable_frame_rate_is_not_damage(name):
    timestamps_ms = [0, 40, 80, 120, 900, 940, 980, 2000, 2040, 2080]
    write_video(name, make_moving_square_frames(10), timestamps_ms=timestamps_ms, audio_codec="aac")
    assert len(read_all_frames(name)) == 10


def test_recording_that_starts_between_keyframes_is_not_damaged():
    remux_packets(write_noise_video("a.ts"), "cut.ts", lambda packets: packets[2:])
    assert len(read_all_frames("cut.ts")) >= 35


def test_concatenated_transport_streams_are_not_damaged():
    data = write_video("a.ts", make_moving_square_frames(10), audio_codec="aac").read_bytes()
    Path("joined.ts").write_bytes(data * 3)
    assert len(read_all_frames("joined.ts")) == 30


def test_concealed_frame_is_kept_with_warning(caplog):
    path = write_noise_video("a.mp4", "mpeg4")
    with av.open("a.mp4") as container:
        packet = list(container.demux())[20]
    with path.open("r+b") as file:
        file.seek(packet.pos + packet.size // 2)
        file.write(bytes(packet.size // 4))
    assert len(read_all_frames(path)) == 40
    assert "were concealed by the decoder" in caplog.text
