"""The whole frame path with a GPU, against the same model on the CPU."""

import gc
from pathlib import Path

import av
import cv2
import numpy as np
import pytest

from edge import InputError, Saliency, View, open_sink
from edge.backends.cuda.arrays import DeviceArray
from edge.core.images import ensure_bgr
from edge.frame_ops import gpu as gpu_frame_ops
from edge.media.color import ColorConverter
from edge.media.image import YuvImage, convert_bgr_to_nv12
from edge.views import VIEWS
from tests.support.gpu_fixtures import cuda_bindings_gpus, one_fake_gpu
from tests.support.images import compute_mean_abs_error, load_photo, make_moving_square_frames, make_square_frame
from tests.support.media import read_all_frames, write_recording, write_video

pytest.importorskip("warp")

ALL_VIEWS = [*map(View, VIEWS), View("replace", load_photo("coffee"))]
OPTIONS = {
    "roi": {"roi": (31, 11, 101, 90)},
    "guided": {"edges": "guided"},
    "empty_scene": {"empty_scene": make_square_frame(100, 70)},
    "threshold": {"threshold": 0.8, "min_area": 900},
}


def assert_same_results(actual_results, expected_results):
    for actual, expected in zip(actual_results, expected_results, strict=True):
        assert (actual.index, actual.reused) == (expected.index, expected.reused)
        assert compute_mean_abs_error(actual.mask, expected.mask) < 0.5
        assert [region.id for region in actual.regions] == [region.id for region in expected.regions]


@cuda_bindings_gpus
def test_every_view_of_a_gpu_frame_matches_the_cpu(gpu_model, to_gpu, brightness_model):
    frame = load_photo(size=(333, 241))
    for view in ALL_VIEWS:
        actual = gpu_model.render(to_gpu(frame), view).download()
        assert compute_mean_abs_error(actual, brightness_model.render(frame, view)) < 1, view.name


@cuda_bindings_gpus
@pytest.mark.parametrize("options", OPTIONS.values(), ids=OPTIONS)
def test_every_option_applies_to_a_gpu_frame(cuda_provider, to_gpu, tiny_model_path, brightness_model, options):
    frame = np.maximum(load_photo() // 2, np.maximum(make_square_frame(), make_square_frame(100, 70)))
    with (
        Saliency(tiny_model_path, "cuda", **options) as actual,
        Saliency(tiny_model_path, "onnxruntime", **options) as expected,
    ):
        image = expected.render(frame, "replace")
        assert compute_mean_abs_error(actual.render(to_gpu(frame), "replace").download(), image) < 0.3
    assert not np.array_equal(image, brightness_model.render(frame, "replace"))


@cuda_bindings_gpus
@pytest.mark.parametrize(
    "frame", [load_photo()[..., 0], np.dstack([load_photo(), load_photo()[..., 0]])], ids=["gray", "bgra"]
)
def test_gpu_frame_with_another_channel_count_matches_the_cpu(gpu_model, to_gpu, brightness_model, frame):
    assert compute_mean_abs_error(gpu_model.render(to_gpu(frame)).download(), brightness_model.render(frame)) < 0.5


@cuda_bindings_gpus
def test_cropped_prediction_of_a_gpu_frame_matches_the_cpu(gpu_model, to_gpu, brightness_model):
    frame = np.maximum(load_photo() // 3, make_square_frame(110))
    actual = gpu_model.predict(to_gpu(frame), crop="1:2")
    expected = brightness_model.predict(frame, crop="1:2")
    assert actual.crop == pytest.approx(expected.crop, abs=1)
    assert np.array_equal(actual.render_on_gpu().download(), actual.crop.crop(frame))
    assert compute_mean_abs_error(actual.mask, expected.mask) < 0.5


@cuda_bindings_gpus
def test_batch_returns_a_mask_in_the_memory_of_its_frame(gpu_model, to_gpu):
    gpu_mask, host_mask = gpu_model.batch([to_gpu(make_square_frame()), make_square_frame()])
    assert compute_mean_abs_error(gpu_mask.download(), host_mask) < 0.5


@cuda_bindings_gpus
def test_stream_of_gpu_frames_matches_the_cpu(gpu_model, to_gpu, brightness_model):
    frames = make_moving_square_frames(6) + [make_square_frame(25)] * 3
    assert_same_results(gpu_model.stream(map(to_gpu, frames)), brightness_model.stream(frames))


@cuda_bindings_gpus
def test_pushed_gpu_frames_match_the_cpu(gpu_model, to_gpu, brightness_model):
    gpu_camera = gpu_model.pushed_source()
    cpu_camera = brightness_model.pushed_source()
    frames = make_moving_square_frames(6)
    actual = [gpu_camera.push(to_gpu(frame), index / 30) for index, frame in enumerate(frames)]
    assert_same_results(actual, [cpu_camera.push(frame, index / 30) for index, frame in enumerate(frames)])
    assert actual[-1].target.id == 1
    assert compute_mean_abs_error(actual[-1].render_on_gpu("blur").download(), actual[-1].render("blur")) == 0


@one_fake_gpu
def test_pushed_gpu_frame_is_copied(gpu_model, to_gpu):
    frame = to_gpu(load_photo())
    result = gpu_model.pushed_source().push(frame)
    frame.memory[:] = 0
    assert np.array_equal(result.frame, load_photo())


@one_fake_gpu
def test_gpu_frame_is_rejected_by_a_model_on_the_cpu(to_gpu, brightness_model):
    with pytest.raises(InputError, match="the model runs on the CPU"):
        brightness_model(to_gpu(load_photo()))


@one_fake_gpu
@pytest.mark.parametrize("view", [name for name in VIEWS if name != "boxes"])
def test_gpu_frame_is_never_transferred(gpu, gpu_model, to_gpu, view):
    frame = load_photo(size=(1000, 600))
    transferred_bytes = gpu.transferred_bytes
    gpu_model.render(to_gpu(frame), view)
    assert gpu.transferred_bytes - transferred_bytes < frame.nbytes / 4


@cuda_bindings_gpus
def test_large_host_frame_is_composited_on_the_gpu(gpu_model, brightness_model, monkeypatch):
    monkeypatch.setattr(gpu_frame_ops, "MIN_UPLOAD_PIXELS", 160 * 120)
    result = gpu_model.pushed_source().push(load_photo())
    image = result.render_image(View("blur"))
    assert isinstance(image, DeviceArray)
    assert compute_mean_abs_error(image.download(), brightness_model.render(load_photo(), "blur")) < 1


@one_fake_gpu
def test_opencv_composites_a_host_frame_when_the_gpu_is_out_of_memory(gpu, gpu_model, brightness_model):
    frame = load_photo(size=(1280, 720))
    gpu.is_out_of_memory = True
    assert compute_mean_abs_error(gpu_model.render(frame), brightness_model.render(frame)) < 0.5


@cuda_bindings_gpus
@pytest.mark.parametrize("view", VIEWS)
def test_video_goes_from_decoder_to_encoder_in_planes(gpu_model, brightness_model, view, monkeypatch):
    video = write_video("in.mp4", [np.roll(load_photo(size=(322, 240)), 9 * index, 1) for index in range(4)])
    view = View(view).to_opaque()
    expected_images = [
        convert_bgr_to_nv12(ensure_bgr(result.render(view))) for result in brightness_model.stream(video)
    ]
    monkeypatch.delattr(ColorConverter, "convert_frame")  # any conversion to BGR now fails
    monkeypatch.setattr(gpu_frame_ops.GpuFrameOps, "convert_to_bgr", None)
    rendered_images = []
    with open_sink("out.mp4", view) as sink:
        for result in gpu_model.stream(video, view=view):
            sink.write(result)
            rendered_images.append(result.render_image(view, prefer_yuv=True).download_nv12_buffer())
    with av.open("out.mp4") as container:
        encoded_images = [frame.to_ndarray(format="nv12") for frame in container.decode(video=0)]
    tolerance = 2.5 if view.renderer.has_annotations else 1.5  # chroma lines are 2 pixels wide
    for rendered, encoded, expected in zip(rendered_images, encoded_images, expected_images, strict=True):
        assert compute_mean_abs_error(rendered, expected) < tolerance
        assert compute_mean_abs_error(encoded, rendered) < 3


@one_fake_gpu
def test_video_planes_are_uploaded_once(gpu, gpu_model):
    (result,) = gpu_model.stream(write_video("in.mp4", [load_photo(size=(1000, 600))]))
    transferred_bytes = gpu.transferred_bytes
    for view in ("overlay", "replace"):
        result.render_on_gpu(view)
    assert gpu.transferred_bytes - transferred_bytes < 1000 * 600 / 2


@cuda_bindings_gpus
@pytest.mark.parametrize("color_range", [1, 2], ids=["limited", "full"])
@pytest.mark.parametrize(
    ("matrix", "tag", "size"),
    [("itu601", 6, (64, 48)), ("itu709", 1, (64, 48)), ("itu601", 2, (64, 48)), ("itu709", 2, (1280, 16))],
    ids=["bt601", "bt709", "untagged SD", "untagged HD"],
)
def test_yuv_path_preserves_colors(gpu_model, matrix, tag, size, color_range):
    color = np.array([30, 200, 90], np.uint8)
    frame = av.VideoFrame.from_ndarray(np.tile(color, (size[1], size[0], 1)), format="bgr24")
    with av.open("in.mkv", "w") as container:
        stream = container.add_stream("libx264", 24, {"qp": "1"}, width=size[0], height=size[1])
        stream.codec_context.colorspace = tag
        stream.codec_context.color_range = color_range
        converted = frame.reformat(format="yuv420p", dst_colorspace=matrix, dst_color_range=color_range)
        container.mux([*stream.encode(converted), *stream.encode()])
    with open_sink("out.mkv", View("overlay", opacity=0)) as sink:
        (result,) = gpu_model.stream("in.mkv")
        assert isinstance(result.origin.image, YuvImage)
        sink.write(result)
    with av.open("out.mkv") as container:
        written = next(container.decode(video=0))
    assert (written.colorspace, written.color_range) == (6, 1)  # BT.601 and limited range, which OpenCV assumes
    for image in (result.frame, cv2.cvtColor(written.to_ndarray(), cv2.COLOR_YUV2BGR_I420)):
        assert image.mean((0, 1)) == pytest.approx(color, abs=3)


@cuda_bindings_gpus
@pytest.mark.parametrize("format_name", ["rotated", "10-bit", "4:4:4", "HDR"])
def test_other_formats_are_converted_in_the_decoder(gpu_model, format_name):
    if format_name == "HDR":
        video = write_recording("in.mp4", frames=[load_photo()], color_trc=18, color_primaries=9)
    else:
        pixel_format = {"10-bit": "yuv420p10le", "4:4:4": "yuv444p"}.get(format_name, "yuv420p")
        video = write_video(
            "in.mp4",
            [load_photo()],
            pixel_format=pixel_format,
            display_rotation=(90, False) if format_name == "rotated" else None,
        )
    (result,) = gpu_model.stream(video)
    assert np.array_equal(result.frame, read_all_frames(video)[0].image)


@cuda_bindings_gpus
def test_modified_result_frame_is_rendered(gpu_model):
    (result,) = gpu_model.stream(write_video("in.mp4", [make_square_frame()]))
    result.frame[100:, 100:] = (255, 0, 255)
    assert result.render()[110, 110].tolist() == [255, 0, 255]


@one_fake_gpu
def test_results_retain_gpu_memory_until_they_are_collected(gpu, cuda_provider, tiny_model_path, brightness_model):
    video = write_video("in.mp4", make_moving_square_frames(2))
    with Saliency(tiny_model_path, "cuda") as saliency:
        results = list(saliency.stream(video))
    assert compute_mean_abs_error(results[0].render("blur"), next(brightness_model.stream(video)).render("blur")) < 2
    del results
    gc.collect()
    assert not gpu.has_leaks


@one_fake_gpu
def test_collected_results_stay_within_the_gpu_memory_budget(gpu, cuda_provider, tiny_model_path):
    gpu.total_memory = 1 << 20
    with Saliency(tiny_model_path, "cuda") as saliency:
        saliency.frame_ops.load_kernels()
        allocation_count = gpu.allocation_count
        results = list(saliency.stream(write_video("in.mp4", make_moving_square_frames(90))))
        assert gpu.allocation_count - allocation_count < 40
        assert results[-1].frame.shape == (120, 160, 3)


@pytest.mark.slow
@cuda_bindings_gpus
def test_several_sources_are_batched_without_a_batch_size(cuda_provider, monkeypatch):
    batch_sizes = []
    videos = [
        write_video(Path(f"{index}.mp4"), [load_photo(name)] * 4) for index, name in enumerate(["coffee", "camera"])
    ]
    with Saliency(backend="cuda", input_size=(64, 64)) as saliency:
        session_class = type(saliency.session)
        forward = session_class.forward
        monkeypatch.setattr(session_class, "forward", lambda self: batch_sizes.append(self.batch_size) or forward(self))
        results = list(saliency.stream(*videos, reuse=False, smooth=False))
        assert set(batch_sizes) == {2}
        for source_index, video in enumerate(videos):
            actual = [result for result in results if result.source == source_index]
            assert_same_results(actual, saliency.stream(video, reuse=False, smooth=False))
