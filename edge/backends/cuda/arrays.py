"""Strided uint8 arrays in GPU memory."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from edge.backends.cuda import dlpack
from edge.core.types import ArrayInterface, Pixels

if TYPE_CHECKING:
    from edge.backends.cuda.memory import GpuMemory


class ByteRange(NamedTuple):
    start: int
    length: int


class ArrayLayout(NamedTuple):
    address: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]  # in bytes; may be zero or negative

    @property
    def byte_range(self) -> ByteRange:
        """The smallest range that holds every element."""
        extents = [(length - 1) * stride for length, stride in zip(self.shape, self.strides, strict=True)]
        start = self.address + sum(extent for extent in extents if extent < 0)
        return ByteRange(start, 1 + sum(map(abs, extents)))


def compute_contiguous_strides(shape: Sequence[int]) -> tuple[int, ...]:
    return tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


class DeviceArray:
    """A uint8 array on the GPU, for `torch.as_tensor`, `cupy.asarray` and `from_dlpack`.

    An array that is returned to a caller has no pending work, so it can be read on any stream.
    """

    def __init__(self, memory: "GpuMemory", layout: ArrayLayout, owner: object) -> None:
        """`owner` keeps the memory valid."""
        self.memory = memory
        self.layout = layout
        self._owner = owner

    @property
    def shape(self) -> tuple[int, ...]:
        return self.layout.shape

    def create_view(self, shape: tuple[int, ...], strides: tuple[int, ...], byte_offset: int = 0) -> "DeviceArray":
        return DeviceArray(self.memory, ArrayLayout(self.layout.address + byte_offset, shape, strides), self._owner)

    def download(self) -> Pixels:
        return self.memory.download(self)

    @property
    def __cuda_array_interface__(self) -> ArrayInterface:
        self.memory.mark_exported(self._owner)
        address, shape, strides = self.layout
        is_contiguous = strides == compute_contiguous_strides(shape)
        return {
            "shape": shape,
            "typestr": "|u1",
            "data": (address, False),
            "strides": None if is_contiguous else strides,
            "version": 3,
        }

    def __dlpack__(self, **options: object) -> object:
        return dlpack.create_capsule(self.__cuda_array_interface__, self)

    def __dlpack_device__(self) -> tuple[int, int]:
        return dlpack.CUDA_DEVICE_TYPE, 0
