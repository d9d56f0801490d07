"""Converts decoded video frames to sRGB, which the networks and outputs use, or exposes their YUV planes."""

import functools
from typing import Any

import cv2
import numpy as np
from av.video.reformatter import VideoReformatter
from PIL import Image

from edge.backends.cuda import LEGACY_STREAM
from edge.backends.cuda.arrays import ArrayLayout, DeviceArray
from edge.backends.cuda.memory import GpuMemory
from edge.core.types import Floats, Pixels
from edge.media import icc
from edge.media.image import Array, ColorMatrix, YuvEncoding, YuvImage
from edge.media.nvdec import CUDA_FORMAT, is_nv12_on_gpu

UNSPECIFIED = 2  # code points of ITU-T H.273
PQ = 16
HLG = 18
WHITE_NITS = 203  # HDR reference white (ITU-R BT.2408)
KNEE = 0.75  # relative to white; tone mapping compresses everything above it
_TO_BT709 = {  # linear RGB, by the primaries: BT.2020, and Display P3
    9: [[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]],
    12: [[1.2249, -0.2249, 0.0], [-0.0421, 1.0421, 0.0], [-0.0196, -0.0786, 1.0983]],
}
_COLOR_MATRICES = {1: ColorMatrix.BT709, 5: ColorMatrix.BT601, 6: ColorMatrix.BT601}
_FULL_RANGE = 2  # FFmpeg's AVCOL_RANGE_JPEG
_WHITE = 8192  # in 16-bit linear light, which leaves 8x headroom
_COMPONENTS_BY_PLANE = {"yuv420p": (1, 1, 1), "yuvj420p": (1, 1, 1), "nv12": (1, 2)}


class ColorConverter:
    """Use one instance per video. `icc_profile` replaces the frames' color tags."""

    def __init__(self, icc_profile: bytes | None = None) -> None:
        self._icc_profile = icc_profile
        self._reformatter = VideoReformatter()
        self._planar_reformatter = VideoReformatter()

    def convert_frame(self, decoded: Any) -> Pixels:
        """Return BGR or, if the frame has alpha, BGRA."""
        has_alpha = any(component.is_alpha for component in decoded.format.components)
        if self._icc_profile:
            rgb_image = Image.fromarray(self._reformat_frame(decoded, "rgba" if has_alpha else "rgb24"))
            pixels = np.asarray(icc.convert_to_srgb(rgb_image, self._icc_profile))
            return cv2.cvtColor(pixels, cv2.COLOR_RGBA2BGRA if has_alpha else cv2.COLOR_RGB2BGR)
        if has_alpha:
            return self._reformat_frame(decoded, "bgra")
        image = self._reformat_frame(decoded, "bgr24")
        if not _needs_linear_conversion(decoded):
            return image
        is_hdr = decoded.color_trc in (PQ, HLG)
        light = cv2.LUT(image, _build_linearization_table(decoded.color_trc))
        if decoded.color_primaries in _TO_BT709:
            light = cv2.transform(light, np.flip(_TO_BT709[decoded.color_primaries]).copy())
        return _build_srgb_table(is_hdr).take(np.asarray(light, np.uint16))

    def _reformat_frame(self, decoded: Any, pixel_format: str) -> Pixels:
        matrix = "itu709" if decoded.colorspace == UNSPECIFIED and _is_hd(decoded) else None
        if is_nv12_on_gpu(decoded):  # swscale converts to BGR six times faster from separate planes
            planar = self._planar_reformatter.reformat(decoded, format="yuv420p")
            planar.colorspace = decoded.colorspace  # PyAV 17 drops the tags in a download
            planar.color_range = decoded.color_range
            decoded = planar
        return self._reformatter.reformat(decoded, format=pixel_format, src_colorspace=matrix).to_ndarray()


def get_yuv_image(decoded: Any, memory: GpuMemory) -> YuvImage | None:
    """Return None unless the frame is 8-bit 4:2:0 of an even size, in BT.601 or BT.709 with BT.709 primaries."""
    matrix = _get_color_matrix(decoded)
    if matrix is None or _needs_linear_conversion(decoded) or decoded.width % 2 or decoded.height % 2:
        return None
    planes = _get_gpu_planes(decoded, memory) if decoded.format.name == CUDA_FORMAT else _get_host_planes(decoded)
    is_full_range = decoded.color_range == _FULL_RANGE or decoded.format.name.startswith("yuvj")
    return YuvImage(planes, YuvEncoding(matrix, is_full_range)) if planes else None


def _get_host_planes(decoded: Any) -> tuple[Pixels, ...]:
    component_counts = _COMPONENTS_BY_PLANE.get(decoded.format.name, ())
    return tuple(
        np.ndarray((plane.height, plane.width, count), np.uint8, plane, strides=(plane.line_size, count, 1))
        for plane, count in zip(decoded.planes, component_counts, strict=False)
    )


def _get_gpu_planes(decoded: Any, memory: GpuMemory) -> tuple[Array, ...]:
    if not is_nv12_on_gpu(decoded):
        return ()
    memory.synchronize(LEGACY_STREAM)  # FFmpeg copies the frame out of NVDEC's surface on that stream
    luma, chroma = decoded.planes
    layouts = (
        ArrayLayout(luma.buffer_ptr, (decoded.height, decoded.width, 1), (luma.line_size, 1, 1)),
        ArrayLayout(chroma.buffer_ptr, (decoded.height // 2, decoded.width // 2, 2), (chroma.line_size, 2, 1)),
    )
    planes = [DeviceArray(memory, layout, owner=decoded) for layout in layouts]
    is_within_budget = memory.has_frame_budget(sum(layout.byte_range.length for layout in layouts))
    return tuple(memory.register_frame(plane) if is_within_budget else plane.download() for plane in planes)


def _needs_linear_conversion(decoded: Any) -> bool:
    return decoded.color_trc in (PQ, HLG) or decoded.color_primaries in _TO_BT709


def _get_color_matrix(decoded: Any) -> ColorMatrix | None:
    """Return None for a matrix other than BT.601 and BT.709."""
    if decoded.colorspace == UNSPECIFIED:
        return ColorMatrix.BT709 if _is_hd(decoded) else ColorMatrix.BT601
    return _COLOR_MATRICES.get(decoded.colorspace)


def _is_hd(decoded: Any) -> bool:
    """Players assume BT.709 for untagged video of this size."""
    return bool(decoded.width >= 1280 or min(decoded.width, decoded.height) >= 720)


@functools.cache
def _build_linearization_table(transfer: int) -> Pixels:
    level = np.arange(256) / 255
    if transfer == PQ:
        light = _convert_pq_to_nits(level) / WHITE_NITS
    elif transfer == HLG:
        light = _convert_hlg_to_nits(level) / WHITE_NITS
    else:
        light = np.where(level <= 0.04045, level / 12.92, ((level + 0.055) / 1.055) ** 2.4)
    return np.minimum(light * _WHITE, 65535).round().astype(np.uint16)


def _convert_pq_to_nits(level: Floats) -> Floats:
    root = level ** (1 / 78.84375)
    return 10000 * (np.maximum(root - 0.8359375, 0) / (18.8515625 - 18.6875 * root)) ** (1 / 0.1593017578125)


def _convert_hlg_to_nits(level: Floats) -> Floats:
    """For a display of 1,000 nits, with its gamma applied to each channel."""
    scene = np.where(level <= 0.5, level**2 / 3, (np.exp((level - 0.55991073) / 0.17883277) + 0.28466892) / 12)
    return 1000 * scene**1.2


@functools.cache
def _build_srgb_table(is_hdr: bool) -> Pixels:
    light = np.arange(65536) / _WHITE
    excess = np.maximum(light - KNEE, 0) / (1 - KNEE)
    light = np.minimum(light, KNEE) + (1 - KNEE) * excess / (1 + excess) if is_hdr else np.minimum(light, 1)
    level = np.where(light <= 0.0031308, 12.92 * light, 1.055 * light ** (1 / 2.4) - 0.055)
    return (255 * level).round().astype(np.uint8)
