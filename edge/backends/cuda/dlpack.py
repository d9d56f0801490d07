"""Reads and writes DLPack capsules (https://github.com/dmlc/dlpack/blob/main/include/dlpack/dlpack.h)."""

import ctypes
from types import SimpleNamespace

import numpy as np

from edge.core.types import ArrayInterface

CUDA_DEVICE_TYPE = 2
_DTYPE_KINDS = {0: "i", 1: "u", 2: "f", 5: "c", 6: "b"}  # NumPy's kind by DLDataTypeCode


class _Tensor(ctypes.Structure):
    """DLTensor, which is the first member of the DLManagedTensor that a "dltensor" capsule points to."""

    _fields_ = (
        ("data", ctypes.c_size_t),
        ("device_type", ctypes.c_int32),
        ("device_id", ctypes.c_int32),
        ("ndim", ctypes.c_int32),
        ("dtype_code", ctypes.c_uint8),
        ("dtype_bits", ctypes.c_uint8),
        ("dtype_lanes", ctypes.c_uint16),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.POINTER(ctypes.c_int64)),
        ("byte_offset", ctypes.c_uint64),
    )


_get_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def read_capsule(capsule: object) -> ArrayInterface:
    """Describe the capsule's tensor without consuming it. The memory is valid for as long as `capsule` is alive."""
    tensor = _get_tensor(capsule)
    item_size = tensor.dtype_bits // 8
    strides = tuple(item_size * stride for stride in tensor.strides[: tensor.ndim]) if tensor.strides else None
    return {
        "shape": tuple(tensor.shape[: tensor.ndim]),
        "typestr": f"<{_DTYPE_KINDS.get(tensor.dtype_code, 'V')}{item_size}",
        "data": (tensor.data + tensor.byte_offset, False),
        "strides": strides,
        "version": 3,
    }


def create_capsule(interface: ArrayInterface, owner: object) -> object:
    """Export memory on GPU 0, and keep `owner` alive until the consumer releases it.

    NumPy creates the capsule and its deleter, and never dereferences the address.
    """
    capsule = np.asarray(SimpleNamespace(__array_interface__=interface, owner=owner)).__dlpack__()
    _get_tensor(capsule).device_type = CUDA_DEVICE_TYPE
    return capsule


def _get_tensor(capsule: object) -> _Tensor:
    return _Tensor.from_address(_get_capsule_pointer(capsule, b"dltensor"))
