"""Imports a caller's GPU frame through DLPack or the CUDA array interface."""

from typing import Any, TypeGuard

import numpy as np

from edge.backends.cuda import LEGACY_STREAM, dlpack
from edge.backends.cuda.arrays import ArrayLayout, DeviceArray, compute_contiguous_strides
from edge.backends.cuda.memory import GpuMemory
from edge.core.errors import InputError
from edge.core.images import check_image_size
from edge.core.types import ArrayInterface, GpuArray


def is_gpu_array(frame: object) -> TypeGuard[GpuArray]:
    return _has_dlpack_on_gpu(frame) or hasattr(frame, "__cuda_array_interface__")


def import_gpu_frame(frame: Any, memory: GpuMemory) -> DeviceArray:
    """Return an HxWx3 BGR view of `frame`, after waiting for the stream that writes it."""
    if _has_dlpack_on_gpu(frame):  # preferred, because PyTorch's CUDA array interface names no stream
        _, device_index = frame.__dlpack_device__()
        if device_index != 0:
            raise InputError(
                f"frame is on GPU {device_index}, and the model runs on GPU 0. "
                "Move the frame, or select the GPU with CUDA_VISIBLE_DEVICES."
            )
        owner = frame.__dlpack__(stream=memory.cuda.stream)
        interface = dlpack.read_capsule(owner)
        memory.synchronize()
    else:
        owner = frame
        interface = frame.__cuda_array_interface__
        memory.synchronize(interface.get("stream") or LEGACY_STREAM)
    return DeviceArray(memory, _create_bgr_layout(interface), owner)


def _has_dlpack_on_gpu(frame: Any) -> bool:
    return hasattr(frame, "__dlpack_device__") and frame.__dlpack_device__()[0] == dlpack.CUDA_DEVICE_TYPE


def _create_bgr_layout(interface: ArrayInterface) -> ArrayLayout:
    shape = tuple(interface["shape"])
    dtype = np.dtype(interface["typestr"])
    if dtype != np.uint8 or len(shape) < 2 or shape[2:] not in ((), (1,), (3,), (4,)) or not all(shape):
        raise InputError(
            f"frame has dtype={dtype} and shape={shape}. Pass uint8 of shape HxWx3 (BGR), HxWx4 (BGRA) or HxW (gray)."
        )
    height, width = shape[:2]
    check_image_size(width, height, "The frame")
    strides = interface.get("strides") or compute_contiguous_strides(shape)
    channel_stride = strides[2] if shape[2:] > (1,) else 0
    return ArrayLayout(int(interface["data"][0]), (height, width, 3), (strides[0], strides[1], channel_stride))
