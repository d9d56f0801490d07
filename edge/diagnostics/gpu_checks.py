"""The GPU checks of `doctor`. Each runs one part of the GPU path, and compares it with the CPU."""

import logging
import tempfile
from contextlib import closing, suppress
from logging.handlers import BufferingHandler
from pathlib import Path

import cv2
import numpy as np
from onnx import TensorProto, helper

from edge.backends import BACKENDS, get_backend
from edge.backends.base import Backend, OnnxGraph
from edge.backends.cuda import open_cuda
from edge.backends.cuda.memory import GpuMemory
from edge.backends.session import Session
from edge.compiler.validation import validate_masks
from edge.core.errors import BackendError
from edge.core.types import Size
from edge.diagnostics.stage_timing import write_demo_video
from edge.frame_ops.gpu import GpuFrameOps, create_checked_kernel_ops
from edge.graph.editor import GraphEditor, create_empty_model
from edge.graph.fp16 import convert_to_fp16
from edge.media import hardware_codecs, nvenc
from edge.media.image import YuvImage
from edge.model.expected_masks import ExpectedMasks
from edge.model.precision import Precision
from edge.model.samples import load_sample_inputs
from edge.model.spec import INPUT_NAME, OUTPUT_NAME
from edge.sources.registry import parse_source

_INPUT_SIZE = Size(96, 64)
_VIDEO_SIZE = Size(1280, 720)
_VIDEO_FRAME_COUNT = 24
_KERNEL = np.random.default_rng(0).uniform(-1, 1, (3, 3, 3)).astype(np.float32) / 64


def check_engine() -> str:
    backend = _select_gpu_backend()
    with closing(_open_small_session(backend)) as session:
        inputs = load_sample_inputs(_INPUT_SIZE)
        masks = session.infer(inputs)
    logits = [sum(_filter_plane(frame[..., channel], _KERNEL[channel]) for channel in range(3)) for frame in inputs]
    expected = ExpectedMasks.from_masks(1 / (1 + np.exp(-np.array(logits))))
    difference = validate_masks(masks, expected, Precision.FP16, "A small engine")
    return f"a small FP16 network runs on {backend.title}, and differs from the CPU by {difference.mean:.5f}"


def check_graph_capture() -> str:
    with closing(open_cuda()) as cuda:
        if not cuda.has_graphs:
            return f"not tried: {cuda.package_name} has none. For more speed, install cuda-bindings"
    with closing(_open_small_session(_select_gpu_backend())) as session:
        if session.capture_failure:
            raise BackendError(f"Engines will run with no CUDA graph, which is slower. {session.capture_failure}")
    return "a captured engine replays to the same masks"


def check_kernels() -> str:
    create_checked_kernel_ops(GpuMemory())
    return "resize, reframe and composite match OpenCV, in BGR and NV12"


def check_codecs() -> str:
    """A missing codec is not a problem, because the CPU is the fallback. The reasons are those that a run would log."""
    reasons = BufferingHandler(capacity=16)
    hardware_codecs.log.addHandler(reasons)
    try:
        frame_ops = GpuFrameOps()
        with tempfile.TemporaryDirectory() as directory:
            video_path = write_demo_video(Path(directory, "demo.mp4"), _VIDEO_SIZE, _VIDEO_FRAME_COUNT)
            *_, last_frame = parse_source(video_path).read_frames(frame_ops)
        uses_nvdec = isinstance(last_frame.image, YuvImage) and last_frame.image.is_on_gpu
        uses_nvenc = nvenc.open_nvenc_input(frame_ops, _VIDEO_SIZE) is not None
    finally:
        hardware_codecs.log.removeHandler(reasons)
    summary = f"{'NVDEC' if uses_nvdec else 'the CPU'} decodes, and {'NVENC' if uses_nvenc else 'the CPU'} encodes."
    return " ".join([summary, *map(logging.LogRecord.getMessage, reasons.buffer)])


def _select_gpu_backend() -> Backend:
    for backend in map(get_backend, BACKENDS):
        with suppress(BackendError):
            if backend.is_gpu and not backend.find_device().problems:
                return backend
    raise BackendError("No GPU backend is usable, so the CPU runs the network. Follow one of the remedies above.")


def _open_small_session(backend: Backend) -> Session:
    """One convolution and a sigmoid."""
    model = create_empty_model()
    model.graph.input.append(helper.make_tensor_value_info(INPUT_NAME, TensorProto.UINT8, (1, *_INPUT_SIZE.shape, 3)))
    editor = GraphEditor(model)
    planes = editor.add("Transpose", editor.add("Cast", INPUT_NAME, to=TensorProto.FLOAT), perm=[0, 3, 1, 2])
    logits = editor.add("Conv", planes, editor.add_constant(_KERNEL[None]), pads=[1] * 4)
    editor.add("Sigmoid", logits, output=OUTPUT_NAME)
    model = editor.finish([helper.make_tensor_value_info(OUTPUT_NAME, TensorProto.FLOAT, (1, 1, *_INPUT_SIZE.shape))])
    device = backend.find_device()
    graph = OnnxGraph(convert_to_fp16(model, set()).SerializeToString(), Precision.FP16, model.SerializeToString())
    return backend.open_session(backend.compile(graph, device).data, Precision.FP16, device)


def _filter_plane(plane: np.ndarray, kernel: np.ndarray) -> np.ndarray:
    return cv2.filter2D(plane.astype(np.float32), -1, kernel, borderType=cv2.BORDER_CONSTANT)
