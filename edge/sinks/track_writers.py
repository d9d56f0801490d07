"""The ways to write one audio or subtitle track of a file: copied, transcoded or converted."""

import contextlib
import math
from abc import ABC, abstractmethod
from fractions import Fraction
from typing import Any

import av

from edge.media.tracks import Track
from edge.sinks.audio import MAX_FILE_DRIFT_SECONDS, AudioEncoder
from edge.sinks.subtitles import (
    COPIED_SUBTITLE_CODECS,
    TEXT_SUBTITLE_ENCODERS,
    SubtitleEncoder,
    decode_cues,
    is_text_subtitle,
)

# By muxer, the codecs that are copied because players support them in that container.
_COPIED_AUDIO_CODECS = {"mp4": ("aac", "mp3"), "webm": ("opus", "vorbis"), "avi": ("mp3", "pcm_s16le")}


class TrackWriter(ABC):
    """An output track. It is created for one input track, and may be continued by tracks of later files."""

    stream: Any

    @abstractmethod
    def set_input_track(self, track: Track) -> bool:
        """Take the packets of `track` from now on. Return False if this output track cannot hold them."""

    @abstractmethod
    def write(self, packet: Any) -> None:
        """`packet` has the output's timestamps."""

    def flush_until(self, seconds: float) -> None:
        """Called when every packet that starts before `seconds` has been written."""
        return None

    def finish(self) -> None:
        return None


def create_track_writer(container: Any, track: Track, must_accept_any_audio: bool) -> TrackWriter | None:
    """Return None if `container` cannot store `track`."""
    writer: TrackWriter
    if track.type == "audio":
        is_copied = _can_copy_audio(container, track) and not must_accept_any_audio
        writer = _Copier(container, track) if is_copied else _AudioTranscoder(container, track)
    elif _get_codec_name(track) in COPIED_SUBTITLE_CODECS.get(container.format.name, ()):
        writer = (_Mp4TextCopier if _get_codec_name(track) == "mov_text" else _Copier)(container, track)
    elif is_text_subtitle(track) and container.format.name in TEXT_SUBTITLE_ENCODERS:
        writer = _SubtitleConverter(container, track)
    else:
        return None
    writer.stream.metadata.update({key: track.metadata[key] for key in ("language", "title") if key in track.metadata})
    return writer


def _get_codec_name(track: Track) -> str:
    return str(track.template.codec_context.codec.canonical_name)


def _can_copy_audio(container: Any, track: Track) -> bool:
    codec = _get_codec_name(track)
    muxer = container.format.name
    if codec == "aac" and not track.template.codec_context.extradata:  # MPEG-TS lacks the header that others need
        return bool(muxer == "mpegts")
    if muxer == "matroska":
        return track.template.codec_context.name in container.supported_codecs or codec == "mp3"
    return codec in _COPIED_AUDIO_CODECS.get(muxer, _COPIED_AUDIO_CODECS["mp4"])


def _list_codec_parameters(track: Track) -> list[object]:
    context = track.template.codec_context
    audio_parameters = [context.sample_rate, context.channels] if track.type == "audio" else []
    return [context.name, context.extradata, *audio_parameters]


class _Copier(TrackWriter):
    def __init__(self, container: Any, track: Track) -> None:
        self.stream = container.add_stream_from_template(track.template, opaque=True)
        self._codec_parameters = _list_codec_parameters(track)
        self._is_audio = track.type == "audio"
        self._last_decode_time = -math.inf

    def set_input_track(self, track: Track) -> bool:
        return _list_codec_parameters(track) == self._codec_parameters

    def write(self, packet: Any) -> None:
        decode_time = packet.dts * packet.time_base
        if self._is_audio and decode_time <= self._last_decode_time:
            return
        self._last_decode_time = decode_time
        packet.stream = self.stream
        self.stream.container.mux(packet)


class _Mp4TextCopier(_Copier):
    """Trims a cue that overlaps the last one of the previous file, because FFmpeg would abort."""

    def __init__(self, container: Any, track: Track) -> None:
        super().__init__(container, track)
        self._end_time = Fraction(0)

    def write(self, packet: Any) -> None:
        end_pts = packet.pts + packet.duration
        start_pts = max(packet.pts, math.ceil(self._end_time / packet.time_base))
        if start_pts < end_pts:
            self._end_time = end_pts * packet.time_base
            packet.pts = packet.dts = start_pts
            packet.duration = end_pts - start_pts
            super().write(packet)


class _AudioTranscoder(TrackWriter):
    def __init__(self, container: Any, track: Track) -> None:
        self._encoder = AudioEncoder(container, track.template.codec_context.channels, MAX_FILE_DRIFT_SECONDS)
        self.stream = self._encoder.stream
        self._decoder = track.create_decoder()

    def set_input_track(self, track: Track) -> bool:
        if track.type == "audio":
            self._decoder = track.create_decoder()
        return track.type == "audio"

    def write(self, packet: Any) -> None:
        audio_frames = []
        with contextlib.suppress(av.InvalidDataError):  # a corrupt packet becomes a short silence
            audio_frames = self._decoder.decode(packet)
        timestamp = float(packet.pts * packet.time_base)
        for audio_frame in audio_frames:
            audio_frame.pts = None
            self._encoder.write(audio_frame, timestamp)
            timestamp += audio_frame.samples / audio_frame.sample_rate

    def finish(self) -> None:
        self._encoder.finish()


class _SubtitleConverter(TrackWriter):
    def __init__(self, container: Any, track: Track) -> None:
        self._decoder = track.create_decoder()
        self._decoder.open(strict=False)  # creates the header
        self._encoder = SubtitleEncoder(container, self._decoder.subtitle_header)
        self.stream = self._encoder.stream

    def set_input_track(self, track: Track) -> bool:
        if is_text_subtitle(track):
            self._decoder = track.create_decoder()
        return is_text_subtitle(track)

    def write(self, packet: Any) -> None:
        for cue in decode_cues(packet, self._decoder):
            self._encoder.write(cue)

    def flush_until(self, seconds: float) -> None:
        self._encoder.flush_until(seconds)

    def finish(self) -> None:
        self._encoder.flush_until(math.inf)
