"""A frame, and the properties of the stream that it belongs to."""

import time
from dataclasses import dataclass, field
from fractions import Fraction
from pathlib import Path
from typing import TYPE_CHECKING

from edge.core.types import Pixels, Size
from edge.media.image import Image
from edge.media.image_metadata import NO_METADATA, ImageMetadata
from edge.media.image_reader import DecodedImage

if TYPE_CHECKING:
    from edge.media.audio_buffer import AudioBuffer
    from edge.media.tracks import PacketBatch, Track

DEFAULT_FRAME_RATE = Fraction(30)


@dataclass(frozen=True)
class StreamInfo:
    """The properties of an open source."""

    name: str
    is_live: bool = False
    frame_rate: Fraction = DEFAULT_FRAME_RATE
    duration: float | None = None
    frame_count: int | None = None
    time_base: Fraction = Fraction(1, 90000)
    pixel_aspect: Fraction | None = None
    tracks: "tuple[Track, ...]" = field(default=(), repr=False)  # a file's audio and subtitles
    audio_buffer: "AudioBuffer | None" = field(default=None, repr=False)  # a live source's audio
    is_pushed: bool = False  # the caller pushes the frames, so sinks block instead of dropping them
    directory: Path | None = None  # the directory source that the frame was found in


@dataclass
class Frame:
    image: Image  # BGR in host memory unless the model runs on a GPU
    timestamp: float  # seconds from the start of the source
    stream_info: StreamInfo
    duration: float | None = None
    is_last: bool = False
    path: Path | None = None  # of an image file
    arrival_time: float = field(default_factory=time.monotonic)
    alpha: Pixels | None = None  # if the source has transparency; `image` is composited on white
    metadata: ImageMetadata = NO_METADATA
    page: int | None = None  # from 1, if `path` has several pages
    packet_batch: "PacketBatch | None" = field(default=None, repr=False)  # of `stream_info.tracks`
    uploaded_image: Image | None = field(default=None, init=False, repr=False)  # the GPU's copy of a host `image`

    @property
    def size(self) -> Size:
        return Size.from_shape(self.image.shape)

    @classmethod
    def from_decoded_image(
        cls,
        decoded: DecodedImage,
        timestamp: float,
        stream_info: StreamInfo,
        path: Path | None = None,
        page: int | None = None,
    ) -> "Frame":
        return cls(
            decoded.image, timestamp, stream_info, path=path, page=page, alpha=decoded.alpha, metadata=decoded.metadata
        )
