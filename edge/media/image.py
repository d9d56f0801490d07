"""The layouts that a frame's pixels can have, in host or GPU memory."""

import enum
from dataclasses import dataclass

import cv2
import numpy as np

from edge.backends.cuda.arrays import DeviceArray
from edge.core.types import Floats, Pixels

Array = Pixels | DeviceArray
NV12_PITCH_ALIGNMENT = 4  # bytes, which NVENC requires


class ColorMatrix(enum.Enum):
    """The value holds the weights of red and blue in luma."""

    BT601 = (0.299, 0.114)
    BT709 = (0.2126, 0.0722)


@dataclass(frozen=True)
class YuvEncoding:
    matrix: ColorMatrix
    is_full_range: bool

    def create_matrix_from_bgr(self) -> Floats:
        """Return the affine map from (B, G, R, 1) to (Y, U, V, 1), with all components in 0..255."""
        red_weight, blue_weight = self.matrix.value
        luma = np.array([blue_weight, 1 - red_weight - blue_weight, red_weight])
        blue_difference = (np.array([1, 0, 0]) - luma) / (2 - 2 * blue_weight)
        red_difference = (np.array([0, 0, 1]) - luma) / (2 - 2 * red_weight)
        luma_scale, chroma_scale, luma_offset = (1, 1, 0) if self.is_full_range else (219 / 255, 224 / 255, 16)
        return np.array(
            [
                [*(luma * luma_scale), luma_offset],
                [*(blue_difference * chroma_scale), 128],
                [*(red_difference * chroma_scale), 128],
                [0, 0, 0, 1],
            ]
        )


BT601_LIMITED = YuvEncoding(ColorMatrix.BT601, is_full_range=False)


@dataclass(frozen=True, eq=False)
class YuvImage:
    """8-bit 4:2:0 with an even width and height. Each plane has the shape (rows, columns, components)."""

    planes: tuple[Array, ...]  # Y and UV for NV12; Y, U and V for YUV420P
    encoding: YuvEncoding

    @classmethod
    def from_nv12_buffer(cls, buffer: Array, encoding: YuvEncoding) -> "YuvImage":
        """`buffer` has the shape (height * 3 / 2, width): the luma rows, and then the chroma rows."""
        row_count, width = buffer.shape
        height = row_count * 2 // 3
        luma_shape = height, width, 1
        chroma_shape = height // 2, width // 2, 2
        if isinstance(buffer, np.ndarray):
            return cls((buffer[:height].reshape(luma_shape), buffer[height:].reshape(chroma_shape)), encoding)
        pitch = buffer.layout.strides[0]
        luma = buffer.create_view(luma_shape, (pitch, 1, 1))
        chroma = buffer.create_view(chroma_shape, (pitch, 2, 1), byte_offset=height * pitch)
        return cls((luma, chroma), encoding)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.planes[0].shape[:2]

    @property
    def is_on_gpu(self) -> bool:
        return isinstance(self.planes[0], DeviceArray)

    def download_nv12_buffer(self) -> Pixels:
        """The inverse of `from_nv12_buffer`. The buffer is in host memory, and is a copy."""
        luma, _ = self.planes
        height, width = self.shape
        if isinstance(luma, DeviceArray):
            return luma.create_view((height * 3 // 2, width), luma.layout.strides[:2]).download()
        return np.vstack([to_host(plane).reshape(-1, width) for plane in self.planes])


Image = Pixels | DeviceArray | YuvImage  # an array is BGR; a rendered one may also be grayscale or BGRA


def to_host(image: Image) -> Pixels:
    """Return the pixels of an image that is not YUV."""
    assert not isinstance(image, YuvImage)
    return image.download() if isinstance(image, DeviceArray) else image


def convert_bgr_to_nv12(image: Pixels) -> Pixels:
    """Return a buffer for `YuvImage.from_nv12_buffer`, in BT.601 limited range."""
    height, width = image.shape[:2]
    buffer = cv2.cvtColor(image, cv2.COLOR_BGR2YUV_I420)
    chroma_u, chroma_v = buffer[height:].reshape(2, height // 2, width // 2)
    buffer[height:] = cv2.merge([chroma_u, chroma_v]).reshape(-1, width)
    return buffer
