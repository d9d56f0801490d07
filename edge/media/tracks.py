"""A file's audio and subtitle tracks, as they travel with its frames from the demultiplexer to the sinks.

Nothing here refers to the input container, which another thread reads and may have closed.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any

import av


@dataclass(frozen=True, eq=False)
class Track:
    index: int  # of its stream in the input
    type: str  # "audio" or "subtitle"
    metadata: Mapping[str, str]
    template: Any  # a stream with the codec parameters, or None if FFmpeg has no decoder for them

    @classmethod
    def from_stream(cls, stream: Any) -> "Track":
        template = None if stream.codec_context is None else _copy_stream(stream)
        return cls(stream.index, stream.type, dict(stream.metadata), template)

    def create_decoder(self) -> Any:
        return _copy_stream(self.template).codec_context


@dataclass(frozen=True, slots=True)
class TrackPacket:
    """Its timestamps count from the start of the file, like those of the frames."""

    track_index: int
    data: bytes
    pts: int
    dts: int
    duration: int
    time_base: Fraction
    is_keyframe: bool
    side_data: tuple[Any, ...]

    @classmethod
    def from_av_packet(cls, packet: Any, start_seconds: float) -> "TrackPacket":
        time_base = Fraction(packet.time_base.numerator, packet.time_base.denominator)
        start_pts = round(start_seconds / time_base)
        return cls(
            track_index=packet.stream_index,
            data=bytes(packet),
            pts=packet.pts - start_pts,
            dts=(packet.pts if packet.dts is None else packet.dts) - start_pts,
            duration=packet.duration or 0,
            time_base=time_base,
            is_keyframe=packet.is_keyframe,
            side_data=tuple(packet.iter_sidedata()),
        )

    @property
    def start_seconds(self) -> float:
        return self.pts * self.time_base.numerator / self.time_base.denominator

    def to_av_packet(self) -> Any:
        """Return a new packet, since muxing modifies one."""
        packet = av.Packet(len(self.data))  # unlike a wrapped `bytes`, it has the padding that decoders read into
        packet.update(self.data)
        packet.pts = self.pts
        packet.dts = self.dts
        packet.duration = self.duration
        packet.time_base = self.time_base
        packet.is_keyframe = self.is_keyframe
        for side_data in self.side_data:
            packet.set_sidedata(side_data)
        return packet


@dataclass(eq=False)
class PacketBatch:
    """The packets that start during one frame.

    Batches form a forward linked list, so one is freed when its frame, all earlier frames and all readers are past it.
    """

    frame_index: int
    packets: tuple[TrackPacket, ...] = field(repr=False)
    next_batch: "PacketBatch | None" = field(default=None, repr=False)


class PacketReader:
    """One sink's position in the batches of one file."""

    def __init__(self) -> None:
        self._last_batch: PacketBatch | None = None

    def read_until(self, batch: PacketBatch | None) -> Iterator[TrackPacket]:
        """Yield the packets of `batch`, after those of any frames that were skipped since the previous call."""
        if batch is None:
            return
        unread = self._last_batch.next_batch if self._last_batch else batch
        while unread and unread.frame_index <= batch.frame_index:
            self._last_batch = unread
            yield from unread.packets
            unread = unread.next_batch


def _copy_stream(stream: Any) -> Any:
    """PyAV copies codec parameters only into an output container. The copy keeps its container alive."""
    return av.open("unused", "w", format="null").add_stream_from_template(stream, opaque=True)
