"""NVDEC and NVENC, with fakes built on software codecs. The tests marked gpu use the real ones."""

import logging
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest

from edge import View, open_sink
from edge.core.types import Size
from edge.frame_ops.gpu import GpuFrameOps
from edge.media import hardware_codecs, nvenc
from edge.media.image import YuvImage, to_host
from edge.sources.registry import parse_source
from tests.conftest import HAS_GPU
from tests.support.fake_codecs import FakeNvdec, FakeNvenc
from tests.support.gpu_fixtures import one_fake_gpu, real_gpus
from tests.support.images import compute_mean_abs_error, load_photo, make_moving_square_frames
from tests.support.media import measure_combing, read_all_frames, write_interlaced_video, write_video

pytest.importorskip("warp")

FRAME_COUNT = 30
HD = (1280, 720)


@pytest.fixture(autouse=True)
def reset_codec_state(monkeypatch):
    monkeypatch.setattr(hardware_codecs, "MIN_PIXELS", 1)
    monkeypatch.setattr(hardware_codecs, "_reported_messages", set())
    monkeypatch.setattr(nvenc, "_probe_results", {})


@pytest.fixture
def fake_nvdec(gpu, monkeypatch):
    return FakeNvdec(gpu, monkeypatch)


@pytest.fixture
def fake_nvenc(gpu, monkeypatch):
    return FakeNvenc(gpu, monkeypatch)


def write_panning_video(
    path, size=(160, 120), codec="libx264", pixel_format="yuv420p", rotation=0, frame_count=FRAME_COUNT
):
    """BT.709, with B-frames and open GOPs of 8 frames."""
    options = {"x264-params": "open-gop=1:scenecut=0"} if codec == "libx264" else {"deadline": "realtime"}
    image = load_photo(size=size)
    with av.open(path, "w") as container:
        stream = container.add_stream(codec, 24, options, width=size[0], height=size[1], pix_fmt=pixel_format)
        stream.codec_context.colorspace = 1
        stream.codec_context.gop_size = 8
        if rotation:
            stream.set_display_rotation(rotation)
        for index in range(frame_count):
            frame = av.VideoFrame.from_ndarray(np.roll(image, 3 * index, 1), format="bgr24")
            frame.pts = index
            frame.time_base = Fraction(1, 24)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def decode_with_gpu(path, monkeypatch):
    """Return whether each frame is on the GPU, after asserting that it equals the software decoder's."""
    frame_ops = GpuFrameOps()
    frames = list(parse_source(path).read_frames(frame_ops))
    is_on_gpu = [isinstance(frame.image, YuvImage) and frame.image.is_on_gpu for frame in frames]
    with monkeypatch.context() as patch:
        patch.setenv("EDGE_SALIENCY_CODECS", "cpu")
        for actual, expected in zip(frames, parse_source(path).read_frames(frame_ops), strict=True):
            assert actual.timestamp == expected.timestamp
            assert compute_mean_abs_error(frame_ops.convert_to_bgr(actual), frame_ops.convert_to_bgr(expected)) < 0.1
    return is_on_gpu


def read_timestamps_and_planes(path, frame_ops):
    """Interleaving the chroma planes gives the same bytes for NV12 and YUV420P."""
    summaries = []
    for frame in parse_source(path).read_frames(frame_ops):
        luma, *chroma = map(to_host, frame.image.planes)
        summaries.append((frame.timestamp, luma.tobytes(), np.dstack(chroma).tobytes()))
    return summaries


@one_fake_gpu
@pytest.mark.parametrize("delay", [0, 5])
def test_nvdec_is_used_after_validation(fake_nvdec, delay, monkeypatch, caplog):
    fake_nvdec.delay = delay
    is_on_gpu = decode_with_gpu(write_panning_video("in.mp4"), monkeypatch)
    assert (is_on_gpu[0], is_on_gpu[-1], caplog.text) == (False, True, "")


@one_fake_gpu
@pytest.mark.parametrize("fault", ["inverts_luma", "returns_host_frames"])
def test_nvdec_is_not_used_if_validation_fails(fake_nvdec, fault, monkeypatch, caplog):
    setattr(fake_nvdec, fault, True)
    assert not any(decode_with_gpu(write_panning_video("in.mp4"), monkeypatch))
    assert caplog.text.count("The CPU decodes") == 1


@one_fake_gpu
@pytest.mark.parametrize("file_name", ["in.mp4", "in.h264"])
def test_no_frame_is_lost_when_nvdec_fails_at_any_packet(gpu, file_name, monkeypatch, caplog):
    video = write_panning_video(file_name, size=(48, 32))
    frame_ops = GpuFrameOps()
    with monkeypatch.context() as patch:
        patch.setenv("EDGE_SALIENCY_CODECS", "cpu")
        expected = read_timestamps_and_planes(video, frame_ops)
    assert len(expected) == FRAME_COUNT
    for packet_index in range(FRAME_COUNT + 1):
        decoder = FakeNvdec(gpu, monkeypatch)
        decoder.failing_packet_index = packet_index
        decoder.delay = packet_index % 3
        assert read_timestamps_and_planes(video, frame_ops) == expected
    assert "NVDEC failed: Cannot allocate memory" in caplog.text
    assert "damaged" not in caplog.text


@one_fake_gpu
def test_nvdec_frames_over_memory_budget_are_downloaded(gpu, fake_nvdec, monkeypatch):
    gpu.total_memory = 1 << 20
    assert 0 < sum(decode_with_gpu(write_panning_video("in.mp4"), monkeypatch)) < 10


@one_fake_gpu
def test_encoder_reads_frames_from_gpu_memory(fake_nvenc, gpu_model, brightness_model, monkeypatch):
    monkeypatch.setenv("EDGE_SALIENCY_CODECS", "cpu")
    sizes = [(162, 120), (162, 120), (80, 60)]
    results = [next(gpu_model.stream(write_video("in.mp4", [load_photo(size=size)]))) for size in sizes]
    monkeypatch.delenv("EDGE_SALIENCY_CODECS")
    results[1].frame  # noqa: B018 - it becomes BGR in host memory
    with open_sink("out.mp4") as sink:
        for result in results:
            sink.write(result)
    assert FakeNvenc.MARKER in Path("out.mp4").read_bytes()
    assert fake_nvenc.frame_count == (1 + len(results) if nvenc.ACCEPTS_GPU_FRAMES else 0)  # with the probe's
    errors = [
        compute_mean_abs_error(frame.image, brightness_model.render(load_photo(size=sizes[0])))
        for frame in read_all_frames("out.mp4")
    ]
    assert max(errors[:2]) < 6
    assert errors[2] < 15  # enlarged from half the size


@one_fake_gpu
@pytest.mark.parametrize("fault", ["wrong output", "session refused"])
def test_cpu_encodes_when_nvenc_fails(fake_nvenc, gpu_model, fault, monkeypatch, caplog):
    if fault == "wrong output":
        monkeypatch.setitem(nvenc.OPTIONS, "qp", "69")
    else:
        assert nvenc.open_nvenc_input(gpu_model.frame_ops, Size(160, 120))
        monkeypatch.setitem(nvenc.OPTIONS, "preset", "unknown")
    with open_sink("out.mp4") as sink:
        for result in gpu_model.stream(make_moving_square_frames(5)):
            sink.write(result)
    assert len(read_all_frames("out.mp4")) == 5
    assert b"crf=20" in Path("out.mp4").read_bytes()
    assert caplog.text.count("The CPU encodes") == 1


@one_fake_gpu
@pytest.mark.skipif(HAS_GPU, reason="the real codecs would open")
def test_ffmpeg_failure_reason_is_reported_once(gpu_model, caplog):
    video = write_video("in.mp4", make_moving_square_frames(3))
    for name in ("a.mp4", "b.mp4"):
        with open_sink(name) as sink:
            for result in [*gpu_model.stream(video), *gpu_model.stream(video)]:
                sink.write(result)
    decoding, encoding = caplog.messages
    assert decoding.startswith("The CPU decodes video, because NVDEC failed: Cannot load libcuda")
    assert encoding.startswith("The CPU encodes video, because NVENC failed: Cannot load libcuda")


@one_fake_gpu
def test_interlaced_video_is_deinterlaced_in_software(fake_nvdec):
    frame_ops = GpuFrameOps()
    frames = list(parse_source(write_interlaced_video("a.mp4", 12)).read_frames(frame_ops))
    assert len(frames) == 12
    assert max(measure_combing(frame_ops.convert_to_bgr(frame)) for frame in frames[1:-1]) < 2


def test_gpu_without_encoder_logs_no_warning(caplog):
    caplog.set_level(logging.INFO)
    nvenc.report_failure("OpenEncodeSessionEx failed: unsupported device (2): (no details).")
    assert [record.levelno for record in caplog.records] == [logging.INFO]


@real_gpus
@pytest.mark.parametrize("codec", ["libx264", "libx265", "libvpx-vp9"])
def test_real_nvdec_frames_stay_on_the_gpu(gpu, codec, monkeypatch, caplog):
    is_on_gpu = decode_with_gpu(write_panning_video("in.mp4", HD, codec, frame_count=100), monkeypatch)
    assert all(is_on_gpu[20:]), caplog.text  # all are referenced at once, so they must not use NVDEC's surface pool


@real_gpus
@pytest.mark.parametrize("options", [{"rotation": 90}, {"codec": "libx265", "pixel_format": "yuv420p10le"}], ids=str)
def test_real_nvdec_frames_of_other_formats_are_converted(gpu, options, monkeypatch, caplog):
    video = write_panning_video("in.mp4", HD, **options)
    for actual, expected in zip(parse_source(video).read_frames(GpuFrameOps()), read_all_frames(video), strict=True):
        assert compute_mean_abs_error(actual.image, expected.image) < 1
    assert "The CPU decodes" not in caplog.text


@real_gpus
def test_real_nvdec_falls_back_on_unsupported_profile(gpu, monkeypatch, caplog):
    assert not any(decode_with_gpu(write_panning_video("in.mp4", HD, pixel_format="yuv444p"), monkeypatch))
    assert "The CPU decodes" in caplog.text


@real_gpus
def test_ffmpeg_reads_the_frame_that_is_wrapped_for_nvenc(gpu_model):
    (result,) = gpu_model.stream(write_video("in.mp4", [load_photo(size=(1282, 720))]))
    image = result.render_image(View("overlay"), prefer_yuv=True)
    frame = nvenc.NvencInput(gpu_model.frame_ops.load_kernels(), result.size).create_frame(image)
    assert frame.format.name == "cuda"
    assert np.array_equal(frame.to_ndarray(format="nv12"), image.download_nv12_buffer())


@real_gpus
def test_real_nvenc_writes_the_video(gpu_model, brightness_model, caplog):
    caplog.set_level(logging.INFO)
    with open_sink("out.mp4") as sink:
        for result in gpu_model.stream(write_video("in.mp4", [load_photo(size=HD)] * 10)):
            sink.write(result)
    assert compute_mean_abs_error(read_all_frames("out.mp4")[9].image, brightness_model.render(load_photo(size=HD))) < 7
    if "this GPU offers no NVENC" in caplog.text:
        pytest.skip("this GPU has no NVENC")
    assert b"x264" not in Path("out.mp4").read_bytes(), caplog.text
