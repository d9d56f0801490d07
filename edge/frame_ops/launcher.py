"""Launches the Warp kernels on images in GPU memory. Importing this module imports Warp, which takes a second."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import warp as wp

from edge.backends.cuda import Cuda
from edge.backends.cuda.arrays import ArrayLayout, DeviceArray
from edge.core.cache import get_cache_directory
from edge.core.types import Box
from edge.frame_ops import kernels
from edge.frame_ops.composition import AlphaCurve
from edge.frame_ops.framing import Framing
from edge.media.image import Image, YuvEncoding, YuvImage

_ARGUMENT_CACHE_SIZE = 2048  # memory is recycled, so the same addresses recur


@dataclass(frozen=True)
class WarpStream:
    device: str
    launch: Callable[..., object]  # takes a kernel, its dimensions and its arguments


def open_warp_stream(cuda: Cuda) -> WarpStream:
    """Warp uses the primary context, as `cuda` does."""
    device = "cuda:0"
    stream = wp.Stream(device, cuda_stream=cuda.stream)
    return WarpStream(device, functools.partial(wp.launch, stream=stream))


@functools.cache
def initialize_warp() -> None:
    """An application that has already started Warp keeps its kernel cache."""
    wp.config.log_level = max(wp.config.log_level, wp.LOG_WARNING)  # lower levels are printed to standard output
    wp.config.kernel_cache_dir = wp.config.kernel_cache_dir or str(get_cache_directory() / "warp")
    wp.init()


class KernelLauncher:
    """Launches are asynchronous, on the stream of `cuda`. All images are in GPU memory."""

    def __init__(self, cuda: Cuda) -> None:
        initialize_warp()
        self._stream = open_warp_stream(cuda)

    def resize(self, source: Image, window: Box, output: Image) -> None:
        self._launch(kernels.resize, [self._get_layer(source, _get_encoding(output)), wp.vec4(*window)], output)

    def reframe(self, source: Image, framing: Framing, extends_edges: bool, output: Image) -> None:
        arguments = [
            self._get_layer(source, _get_encoding(output)),
            wp.vec4(*framing.box),
            wp.vec4(*framing.placement),
            wp.vec2(*framing.output_size),
            framing.supersampling,
            framing.is_enlarged,
            extends_edges,
            _create_color_transform(None, _get_encoding(output)),
        ]
        self._launch(kernels.reframe, arguments, output)

    def composite(
        self,
        matte: DeviceArray,
        foreground: Image,
        background: Image,
        edge_colors: Sequence[Image],
        alpha_curve: AlphaCurve,
        opacity: float,
        output: Image,
    ) -> None:
        """`edge_colors` is empty, or has the layers of `EdgeColors`."""
        arguments = [
            _wrap_array(matte.layout, self._stream.device),
            *map(self._get_layer, [foreground, background, *(edge_colors or (foreground, foreground))]),
            bool(edge_colors),
            wp.vec4(*alpha_curve),
            float(opacity),
            _create_color_transform(None, _get_encoding(output)),
        ]
        self._launch(kernels.composite, arguments, output)

    def _launch(self, kernel: Any, arguments: list[object], output: Image) -> None:
        first_component = 0
        for plane in _list_planes(output):
            row_count, column_count, component_count = plane.shape
            plane_arguments = [first_component, _wrap_array(plane, self._stream.device)]
            self._stream.launch(kernel, (row_count, column_count), [*arguments, *plane_arguments])
            first_component += component_count

    def _get_layer(self, image: Image, output_encoding: YuvEncoding | None = None) -> object:
        return _create_layer(_list_planes(image), _get_encoding(image), output_encoding, self._stream.device)


def _list_planes(image: Image) -> tuple[ArrayLayout, ...]:
    """Return layouts with three dimensions."""
    layouts = []
    for plane in image.planes if isinstance(image, YuvImage) else (image,):
        assert isinstance(plane, DeviceArray)
        address, shape, strides = plane.layout
        layouts.append(plane.layout if len(shape) == 3 else ArrayLayout(address, (*shape, 1), (*strides, 1)))
    return tuple(layouts)


def _get_encoding(image: Image) -> YuvEncoding | None:
    return image.encoding if isinstance(image, YuvImage) else None


@functools.lru_cache(_ARGUMENT_CACHE_SIZE)
def _wrap_array(layout: ArrayLayout, device: str) -> object:
    return wp.array(ptr=layout.address, dtype=wp.uint8, shape=layout.shape, strides=layout.strides, device=device)


@functools.lru_cache(_ARGUMENT_CACHE_SIZE)
def _create_layer(
    planes: tuple[ArrayLayout, ...], encoding: YuvEncoding | None, output_encoding: YuvEncoding | None, device: str
) -> object:
    """An encoding of None is BGR. A single component is gray."""
    components = [
        _wrap_array(ArrayLayout(address + index * strides[2], shape[:2], strides[:2]), device)
        for address, shape, strides in planes
        for index in range(shape[2])
    ]
    layer = kernels.Layer()
    layer.first, layer.second, layer.third = components * 3 if len(components) == 1 else components
    layer.to_output = _create_color_transform(encoding, output_encoding)
    return layer


@functools.cache
def _create_color_transform(encoding: YuvEncoding | None, output_encoding: YuvEncoding | None) -> object:
    to_bgr = np.linalg.inv(encoding.create_matrix_from_bgr()) if encoding else np.eye(4)
    from_bgr = output_encoding.create_matrix_from_bgr() if output_encoding else np.eye(4)
    return wp.mat44(*(from_bgr @ to_bgr).ravel())
