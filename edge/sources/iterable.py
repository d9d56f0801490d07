"""Frames from the caller's iterable."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from edge.core.types import GpuArray, Pixels
from edge.frame_ops.base import FrameOps
from edge.frame_ops.cpu import CPU_FRAME_OPS
from edge.media.frame import Frame, StreamInfo
from edge.sources.base import FrameGenerator, Source


@dataclass
class IterableSource(Source):
    images: Iterable[Pixels | GpuArray] = field(default=(), repr=False)

    type_name = name = "frames"
    accepts_rate = True

    def read_frames(self, frame_ops: FrameOps = CPU_FRAME_OPS) -> FrameGenerator:
        stream_info = StreamInfo(self.name, frame_rate=self.nominal_rate)
        for index, image in enumerate(self.images):  # copied, because a camera SDK may reuse its buffer
            yield Frame(frame_ops.import_image(image, copy=True), float(index / stream_info.frame_rate), stream_info)
