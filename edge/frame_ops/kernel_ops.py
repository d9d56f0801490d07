"""Frame operations on the GPU: the uploads, the output's allocation and the synchronization of each launch."""

import math
import weakref

import numpy as np

from edge.backends.cuda.arrays import DeviceArray
from edge.backends.cuda.memory import GpuMemory
from edge.core.types import Box, Pixels, Size
from edge.frame_ops.composition import Composition, OutputChannels
from edge.frame_ops.framing import Framing
from edge.frame_ops.launcher import KernelLauncher
from edge.media.frame import Frame
from edge.media.image import BT601_LIMITED, NV12_PITCH_ALIGNMENT, Image, YuvImage


class KernelOps:
    def __init__(self, memory: GpuMemory) -> None:
        self._launcher = KernelLauncher(memory.cuda)  # declared first, so that it is released before its stream
        self._memory = memory
        self._constant_layers: dict[int, tuple[weakref.ref[Pixels], DeviceArray]] = {}  # by the host array's id

    def resize(self, frame: Frame, size: Size, window: Box) -> Pixels:
        source = self._upload_frame(frame)
        output = self._memory.allocate((*size.shape, 3))
        with self._memory.cuda.activate():
            self._launcher.resize(source, window, output)
        return output.download()

    def reframe(self, frame: Frame, framing: Framing, extends_edges: bool, prefer_yuv: bool) -> Image:
        source = self._upload_frame(frame)
        output = self._allocate_output(framing.output_size, OutputChannels.BGR, prefer_yuv)
        with self._memory.cuda.activate():
            self._launcher.reframe(source, framing, extends_edges, output)
            self._memory.cuda.synchronize()
        return output

    def composite(self, frame: Frame, composition: Composition, prefer_yuv: bool) -> Image:
        output = self._allocate_output(frame.size, composition.channels, prefer_yuv)
        matte = self._upload_layer(composition.matte)
        with self._memory.cuda.activate():
            if composition.channels is OutputChannels.MATTE:
                self._launcher.resize(matte, Box(0, 0, *Size.from_shape(matte.shape)), output)
            else:
                source = self._upload_frame(frame)
                foreground, background = (
                    source if layer is None else self._upload_layer(layer)
                    for layer in (composition.foreground, composition.background)
                )
                edge_colors = [self._upload_layer(layer) for layer in composition.edge_colors or ()]
                self._launcher.composite(
                    matte, foreground, background, edge_colors, composition.alpha_curve, composition.opacity, output
                )
            self._memory.cuda.synchronize()
        return output

    def _allocate_output(self, size: Size, channels: OutputChannels, prefer_yuv: bool) -> Image:
        if prefer_yuv and channels is not OutputChannels.BGRA and size.width % 2 == size.height % 2 == 0:
            row_count = size.height * 3 // 2
            pitch = NV12_PITCH_ALIGNMENT * math.ceil(size.width / NV12_PITCH_ALIGNMENT)
            buffer = self._memory.allocate((row_count, pitch)).create_view((row_count, size.width), (pitch, 1))
            return YuvImage.from_nv12_buffer(buffer, BT601_LIMITED)
        return self._memory.allocate(size.shape if channels is OutputChannels.MATTE else (*size.shape, int(channels)))

    def _upload_frame(self, frame: Frame) -> Image:
        image = frame.image
        if (uploaded := frame.uploaded_image) is not None:
            return uploaded
        host_planes = [
            plane
            for plane in (image.planes if isinstance(image, YuvImage) else [image])
            if isinstance(plane, np.ndarray)
        ]
        if not host_planes:
            return image
        planes = tuple(map(self._memory.upload, host_planes))
        uploaded = YuvImage(planes, image.encoding) if isinstance(image, YuvImage) else planes[0]
        if self._memory.has_frame_budget(sum(plane.nbytes for plane in host_planes)):
            for plane in planes:
                self._memory.register_frame(plane)
            frame.uploaded_image = uploaded
        return uploaded

    def _upload_layer(self, layer: Pixels) -> DeviceArray:
        if layer.flags.writeable:
            return self._memory.upload(np.ascontiguousarray(layer))
        reference, array = self._constant_layers.get(id(layer), (None, None))
        if reference is None or array is None or reference() is not layer:
            array = self._memory.upload(layer.copy())
            live_layers = {key: entry for key, entry in self._constant_layers.items() if entry[0]() is not None}
            self._constant_layers = {**live_layers, id(layer): (weakref.ref(layer), array)}
        return array
