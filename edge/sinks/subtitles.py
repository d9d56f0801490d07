"""Which subtitle formats each container stores, and the conversion between text formats."""

import contextlib
from fractions import Fraction
from typing import Any

import av
from av.subtitles.subtitle import SubtitleSet

from edge.media.tracks import Track
from edge.sinks.cues import Cue, CueMerger

# By muxer, the codecs that are copied, and the one that other text is converted to.
COPIED_SUBTITLE_CODECS = {
    "mp4": ("mov_text",),
    "mov": ("mov_text",),
    "webm": ("webvtt",),
    "mpegts": ("dvb_subtitle",),
    "matroska": ("ass", "subrip", "webvtt", "dvd_subtitle", "dvb_subtitle", "hdmv_pgs_subtitle"),
}
TEXT_SUBTITLE_ENCODERS = {"mp4": "mov_text", "mov": "mov_text", "webm": "webvtt", "matroska": "ass"}
_TIME_BASE = Fraction(1, 1000)


def is_text_subtitle(track: Track) -> bool:
    return track.type == "subtitle" and bool(track.template.codec_context.codec.text_sub)


def decode_cues(packet: Any, decoder: Any) -> list[Cue]:
    """A packet has no cue if it is corrupt, or fills a gap of an MP4 track."""
    subtitle_set = None
    with contextlib.suppress(av.InvalidDataError):
        subtitle_set = decoder.decode2(packet)
    start_ms = round(packet.pts * packet.time_base / _TIME_BASE)
    end_ms = round((packet.pts + packet.duration) * packet.time_base / _TIME_BASE)
    return [Cue(start_ms, end_ms, subtitle.ass) for subtitle in subtitle_set or ()]


class SubtitleEncoder:
    """One output track of text. `header` is the ASS header of the input's decoder, which defines the styles."""

    def __init__(self, container: Any, header: bytes) -> None:
        codec = TEXT_SUBTITLE_ENCODERS[container.format.name]
        self.stream = container.add_stream(codec)
        self.stream.time_base = _TIME_BASE
        self.stream.codec_context.time_base = _TIME_BASE
        self.stream.codec_context.subtitle_header = header
        self._merger = CueMerger() if codec == "mov_text" else None  # FFmpeg aborts if its cues overlap

    def write(self, cue: Cue) -> None:
        self._encode(self._merger.add(cue) if self._merger else [cue])

    def flush_until(self, seconds: float) -> None:
        if self._merger:
            self._encode(self._merger.pop_finished(seconds / _TIME_BASE))

    def _encode(self, cues: list[Cue]) -> None:
        for cue in cues:
            duration_ms = cue.end_ms - cue.start_ms
            self.stream.container.start_encoding()
            packet = self.stream.codec_context.encode_subtitle(SubtitleSet.create(cue.event, 0, duration_ms))
            packet.stream = self.stream
            packet.time_base = _TIME_BASE
            packet.pts = packet.dts = cue.start_ms
            packet.duration = duration_ms
            self.stream.container.mux(packet)
