"""The real kernels against OpenCV: on Warp's CPU device and, marked gpu, on a GPU."""

import importlib
import itertools
import sys
from dataclasses import replace

import av
import cv2
import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from edge import Saliency, View
from edge.backends.cuda.arrays import DeviceArray
from edge.backends.cuda.memory import GpuMemory
from edge.core.types import Box, Size
from edge.frame_ops.composition import (
    CUTOUT_CURVE,
    DEFAULT_CURVE,
    LINEAR_CURVE,
    Composition,
    EdgeColors,
    OutputChannels,
)
from edge.frame_ops.cpu import CPU_FRAME_OPS
from edge.frame_ops.framing import Framing
from edge.frame_ops.gpu import GpuFrameOps, create_checked_kernel_ops
from edge.media.frame import Frame, StreamInfo
from edge.media.image import BT601_LIMITED, ColorMatrix, YuvEncoding, YuvImage, convert_bgr_to_nv12, to_host
from edge.views import VIEWS
from edge.views.rendering import render_view
from tests.support.gpu_fixtures import cuda_bindings_gpus, one_fake_gpu
from tests.support.images import compute_mean_abs_error, load_photo, make_square_frame
from tests.support.reframing import make_still_result

warp = pytest.importorskip("warp")

STREAM_INFO = StreamInfo("test")
SEEDS = st.integers(0, 2**32 - 1)
SIZES = st.builds(Size, st.integers(1, 70), st.integers(1, 70))
allow_shared_fixtures = settings(
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.differing_executors]
)


@pytest.fixture
def kernel_ops(gpu):
    return create_checked_kernel_ops(GpuMemory())


def make_image(random, size):
    return random.integers(0, 256, (*size.shape, 3), np.uint8)


@cuda_bindings_gpus
@allow_shared_fixtures
@given(seed=SEEDS, frame_size=SIZES, output_size=SIZES)
def test_resize_of_any_window_matches_opencv(kernel_ops, seed, frame_size, output_size):
    random = np.random.default_rng(seed)
    frame = Frame(make_image(random, frame_size), 0.0, STREAM_INFO)
    x, y = (int(random.integers(side)) for side in frame_size)
    window = Box(x, y, frame_size.width - x, int(random.integers(frame_size.height - y)) + 1)
    expected = CPU_FRAME_OPS.resize(frame, output_size, window)
    assert cv2.absdiff(kernel_ops.resize(frame, output_size, window), expected).max() <= 1


@cuda_bindings_gpus
@allow_shared_fixtures
@given(
    seed=SEEDS,
    frame_size=SIZES,
    layer_sizes=st.tuples(*[st.none() | SIZES] * 3),
    alpha_curve=st.sampled_from([DEFAULT_CURVE, CUTOUT_CURVE, LINEAR_CURVE]),
    channels=st.sampled_from(OutputChannels),
    opacity=st.sampled_from([0.0, 0.3, 1.0]),
)
def test_any_composition_matches_opencv(kernel_ops, seed, frame_size, layer_sizes, alpha_curve, channels, opacity):
    random = np.random.default_rng(seed)
    frame = Frame(make_image(random, frame_size), 0.0, STREAM_INFO)
    matte = random.choice(np.array([0, 64, 100, 192, 240, 255], np.uint8), frame_size.shape)
    *sizes, edge_size = layer_sizes
    foreground, background = (size and make_image(random, size) for size in sizes)
    edge_colors = edge_size and EdgeColors(make_image(random, edge_size), make_image(random, edge_size))
    composition = Composition(matte, channels, foreground, background, opacity, edge_colors, alpha_curve)
    actual = kernel_ops.composite(frame, composition, prefer_yuv=False).download()
    expected = CPU_FRAME_OPS.composite(frame, composition)
    assert cv2.absdiff(actual, expected).max() <= 8  # cv2.remap has 32 steps between two pixels of a layer
    assert compute_mean_abs_error(actual, expected) < 1.1


def make_box(random, size):
    x, y = (int(random.integers(side)) for side in size)
    return Box(x, y, int(random.integers(size.width - x)) + 1, int(random.integers(size.height - y)) + 1)


@cuda_bindings_gpus
@allow_shared_fixtures
@given(seed=SEEDS, frame_size=SIZES, output_size=SIZES, extends_edges=st.booleans())
def test_any_framing_matches_opencv(kernel_ops, seed, frame_size, output_size, extends_edges):
    random = np.random.default_rng(seed)
    frame = Frame(make_image(random, frame_size), 0.0, STREAM_INFO)
    framing = Framing(make_box(random, frame_size), output_size, make_box(random, output_size))
    actual = kernel_ops.reframe(frame, framing, extends_edges, prefer_yuv=False).download()
    assert cv2.absdiff(actual, CPU_FRAME_OPS.reframe(frame, framing, extends_edges)).max() <= 2


@cuda_bindings_gpus
def test_crop_of_nv12_frame_copies_its_planes(kernel_ops):
    buffer = np.random.default_rng(0).integers(16, 236, (72, 64), np.uint8)
    frame = Frame(YuvImage.from_nv12_buffer(buffer, BT601_LIMITED), 0.0, STREAM_INFO)
    image = kernel_ops.reframe(frame, Framing.from_box(Box(10, 0, 26, 48)), extends_edges=False, prefer_yuv=True)
    assert image.is_on_gpu
    assert np.array_equal(image.download_nv12_buffer(), buffer[:, 10:36])


@cuda_bindings_gpus
def test_every_view_of_nv12_frame_is_reframed_on_gpu(gpu):
    image = cv2.GaussianBlur(load_photo(size=(160, 120)), (0, 0), 2)
    cpu_result = make_still_result([(90, 20, 41, 80)], image, crop="9:16", output_size="64x96")
    frame = Frame(YuvImage.from_nv12_buffer(convert_bgr_to_nv12(image), BT601_LIMITED), 0.0, STREAM_INFO)
    gpu_result = replace(cpu_result, origin=frame, frame_ops=GpuFrameOps())
    for view in map(View, VIEWS):
        actual = render_view(gpu_result, view)
        assert isinstance(actual, DeviceArray) or view.renderer.has_annotations
        assert compute_mean_abs_error(to_host(actual), render_view(cpu_result, view)) < 1.5, view
    assert isinstance(frame.image, YuvImage)


@cuda_bindings_gpus
@pytest.mark.parametrize(("matrix", "is_full_range"), list(itertools.product(ColorMatrix, [False, True])))
def test_yuv_conversion_matches_ffmpeg(kernel_ops, matrix, is_full_range):
    colors = np.array([[[255, 0, 0], [0, 255, 0], [0, 0, 255], [0, 0, 0], [255, 255, 255], [40, 120, 200]]], np.uint8)
    source = av.VideoFrame.from_ndarray(colors.repeat(16, 0).repeat(16, 1), format="bgr24")
    converted = source.reformat(
        format="nv12",
        dst_colorspace="itu709" if matrix is ColorMatrix.BT709 else "itu601",
        dst_color_range="JPEG" if is_full_range else "MPEG",
    )
    frame = Frame(
        YuvImage.from_nv12_buffer(converted.to_ndarray(), YuvEncoding(matrix, is_full_range)), 0.0, STREAM_INFO
    )
    actual = kernel_ops.resize(frame, Size(6, 1), Box(0, 0, *frame.size))
    assert cv2.absdiff(actual, colors).max() <= 2


@cuda_bindings_gpus
@allow_shared_fixtures
@given(seed=SEEDS, frame_size=SIZES)
def test_opaque_pixels_are_the_source_pixels(kernel_ops, seed, frame_size):
    random = np.random.default_rng(seed)
    frame = Frame(make_image(random, frame_size), 0.0, STREAM_INFO)
    matte = cv2.resize(random.integers(180, 256, (5, 5), np.uint8), frame_size)
    edge_colors = EdgeColors(make_image(random, Size(3, 3)), make_image(random, Size(3, 3)))
    cutout = Composition(matte, OutputChannels.BGRA, edge_colors=edge_colors, alpha_curve=CUTOUT_CURVE)
    replacement = replace(cutout, channels=OutputChannels.BGR, background=make_image(random, Size(1, 1)))
    is_opaque = kernel_ops.composite(frame, cutout, prefer_yuv=False).download()[..., 3] == 255
    for composition in (cutout, replacement):
        actual = kernel_ops.composite(frame, composition, prefer_yuv=False).download()
        assert np.array_equal(actual[is_opaque, :3], frame.image[is_opaque])


@one_fake_gpu
def test_read_only_layer_is_uploaded_once(gpu, kernel_ops):
    background = load_photo()
    background.flags.writeable = False
    frame = Frame(make_square_frame(), 0.0, STREAM_INFO)
    composition = Composition(np.zeros((4, 4), np.uint8), background=background)
    kernel_ops.composite(frame, composition, prefer_yuv=False)
    transferred_bytes = gpu.transferred_bytes
    output = kernel_ops.composite(frame, composition, prefer_yuv=False)
    assert gpu.transferred_bytes - transferred_bytes == composition.matte.nbytes
    assert np.array_equal(output.download(), background)


@one_fake_gpu
@pytest.mark.parametrize("fault", ["wrong output", "no warp"])
def test_faulty_kernels_fall_back_to_opencv_with_one_warning(
    cuda_provider, to_gpu, tiny_model_path, brightness_model, fault, monkeypatch, caplog
):
    if fault == "no warp":
        monkeypatch.setitem(sys.modules, "edge.frame_ops.kernel_ops", None)
    else:
        launcher = importlib.import_module("edge.frame_ops.launcher")
        swapped_channels = warp.mat44(*np.eye(4)[[2, 1, 0, 3]].ravel())
        monkeypatch.setattr(launcher, "_create_color_transform", lambda *_: swapped_channels)
        monkeypatch.setattr(launcher, "_create_layer", launcher._create_layer.__wrapped__)  # keeps the cache clean
    with Saliency(tiny_model_path, "cuda") as saliency:
        for _ in range(2):
            actual = saliency.render(to_gpu(load_photo())).download()
            assert compute_mean_abs_error(actual, brightness_model.render(load_photo())) < 0.5
    assert caplog.text.count("The CPU resizes and composites") == 1


@pytest.mark.slow
@pytest.mark.parametrize("architecture", [87, 90], ids=["orin", "hopper"])
def test_kernels_compile_for_gpu_architecture(architecture, tmp_path):
    from edge.frame_ops import kernels, launcher

    launcher.initialize_warp()
    warp.compile_aot_module(kernels, arch=architecture, module_dir=tmp_path, use_ptx=False)
    (cubin,) = tmp_path.rglob(f"*sm{architecture}*.cubin")
    assert b"composite" in cubin.read_bytes()
