"""The form of a model's input tensor. This module does not import onnx."""

import enum
from dataclasses import dataclass

import numpy as np

from edge.core.types import Floats, Pixels, Size

DEFAULT_MAX_BATCH_SIZE = 8  # of a dynamic batch
MAX_PIXEL_VALUE = 255


class Layout(str, enum.Enum):
    NHWC = "nhwc"  # uint8 BGR, which this package's sessions take
    NCHW = "nchw"  # float32 RGB in 0..1, for runtimes that feed planar data

    @property
    def pixel_format(self) -> str:
        return "uint8 BGR" if self is Layout.NHWC else "float32 RGB"

    def get_frame_shape(self, size: Size) -> tuple[int, ...]:
        return (*size.shape, 3) if self is Layout.NHWC else (3, *size.shape)

    def __str__(self) -> str:
        return str(self.value)


@dataclass(frozen=True)
class Interface:
    """The default is the native interface: the only one that the graph passes and the CPU backends take."""

    layout: Layout = Layout.NHWC
    has_dynamic_batch: bool = False

    def format_input(self, size: Size, batch_size: int) -> str:
        shape = ("N" if self.has_dynamic_batch else batch_size, *self.layout.get_frame_shape(size))
        return f"{self.layout.pixel_format} [{', '.join(map(str, shape))}]"


NATIVE_INTERFACE = Interface()


def convert_frames_to_nchw(frames: Pixels) -> Floats:
    """Convert a batch from `Layout.NHWC` to `Layout.NCHW`."""
    planes = np.ascontiguousarray(frames.transpose(0, 3, 1, 2)[:, ::-1], np.float32)
    planes /= MAX_PIXEL_VALUE
    return planes
