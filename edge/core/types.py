"""Array, path and geometry types that all packages share. This module does not import OpenCV."""

import operator
import os
from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol, TypedDict

from numpy.typing import NDArray

from edge.core.errors import InputError

PathLike = str | os.PathLike[str]

# The dtype is Any because OpenCV's annotations do not preserve it.
Pixels = NDArray[Any]  # uint8: HxWx3 BGR for a frame, HxW for a mask
Floats = NDArray[Any]  # float32


class ArrayInterface(TypedDict):
    """The CUDA array interface, by which PyTorch, CuPy and PyCUDA share memory."""

    shape: tuple[int, ...]
    typestr: str
    data: tuple[int, bool]  # the device pointer and the read-only flag
    strides: tuple[int, ...] | None
    version: int


class CudaArray(Protocol):
    @property
    def __cuda_array_interface__(self) -> ArrayInterface: ...


class DlpackArray(Protocol):
    def __dlpack__(self, *, stream: int | None = None) -> object: ...

    def __dlpack_device__(self) -> tuple[int, int]: ...


GpuArray = CudaArray | DlpackArray  # a caller's frame in GPU memory


class Size(NamedTuple):
    """An image size in pixels, in OpenCV's order."""

    width: int
    height: int

    @classmethod
    def from_shape(cls, shape: Sequence[int]) -> "Size":
        """Return the size of an array whose shape begins with its height and width."""
        return cls(width=shape[1], height=shape[0])

    @classmethod
    def from_pair(cls, pair: Sequence[int]) -> "Size":
        """Validate a caller's (width, height) argument."""
        try:
            return cls(*map(operator.index, pair))
        except TypeError:
            raise InputError(f"{pair!r} is not a size. Pass an integer (width, height), such as (320, 320).") from None

    @property
    def shape(self) -> tuple[int, int]:
        """The size in NumPy's order."""
        return self.height, self.width

    def __str__(self) -> str:
        return f"{self.width}x{self.height}"


class Box(NamedTuple):
    x: int
    y: int
    width: int
    height: int

    @property
    def size(self) -> Size:
        return Size(self.width, self.height)

    def crop(self, image: Pixels) -> Pixels:
        """Return a view of the part of `image` that is inside the box."""
        return image[self.y : self.y + self.height, self.x : self.x + self.width]
