import contextlib
import gc
import itertools
import weakref

import av
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge import InputError
from edge.media import file_demuxer
from edge.media.tracks import PacketReader
from edge.media.video_reader import read_video_frames
from tests.support.images import make_moving_square_frames
from tests.support.media import remux_packets, write_recording

FRAME_COUNT = 40


@pytest.fixture(scope="module")
def video_path(tmp_path_factory):
    path = tmp_path_factory.mktemp("demuxer") / "a.mkv"
    audio_tracks = [("aac", "mono", "eng"), ("pcm_s16le", "stereo", "deu")]
    return str(write_recording(path, frames=make_moving_square_frames(FRAME_COUNT), audio_tracks=audio_tracks))


@pytest.fixture(scope="module")
def frames(video_path):
    return list(read_video_frames(video_path, None))


def read_track_packets(frames, track_index=1):
    reader = PacketReader()
    packets = itertools.chain.from_iterable(reader.read_until(frame.packet_batch) for frame in frames)
    return [packet for packet in packets if packet.track_index == track_index]


def delay_audio(source, destination, delay_seconds):
    """Store each audio packet after the video that is `delay_seconds` later."""

    def get_storage_time(packet):
        return (packet.dts or 0) * packet.time_base + delay_seconds * (packet.stream.type == "audio")

    remux_packets(source, destination, lambda packets: sorted(packets, key=get_storage_time))
    return destination


@pytest.mark.parametrize("track_index", [1, 2])
def test_frames_carry_every_packet_in_order(video_path, frames, track_index):
    with av.open(video_path) as container:
        expected = [bytes(packet) for packet in container.demux(track_index) if packet.size]
    assert [packet.data for packet in read_track_packets(frames, track_index)] == expected


@given(st.sets(st.integers(1, FRAME_COUNT - 2)))
def test_skipped_frames_lose_no_packet(frames, indices):
    selected = [frames[index] for index in (0, *sorted(indices), -1)]
    assert read_track_packets(selected) == read_track_packets(frames)


def test_repeated_frame_repeats_no_packet(frames):
    assert read_track_packets([frames[0], frames[1], frames[1], frames[0]]) == read_track_packets(frames[:2])


def test_track_is_decodable_after_the_input_has_closed(frames):
    gc.collect()
    track = frames[0].stream_info.tracks[1]
    decoder = track.create_decoder()
    decoded = [audio for packet in read_track_packets(frames, 2) for audio in decoder.decode(packet.to_av_packet())]
    assert (track.metadata["language"], sum(audio.samples for audio in decoded)) == ("deu", 4800 * FRAME_COUNT)


def test_frame_has_its_audio_when_that_is_stored_later(video_path):
    with contextlib.closing(read_video_frames(delay_audio(video_path, "late.mkv", 1.5), None)) as frames:
        first_frames = list(itertools.islice(frames, 5))
    end_seconds = first_frames[-1].timestamp + first_frames[-1].duration
    assert end_seconds - 0.03 < read_track_packets(first_frames)[-1].start_seconds < end_seconds


@pytest.mark.parametrize("delay_seconds", [-100, 100])
def test_non_interleaved_audio_is_complete(video_path, frames, delay_seconds):
    actual = read_track_packets(read_video_frames(delay_audio(video_path, "apart.mkv", delay_seconds), None))
    assert [packet.data for packet in actual] == [packet.data for packet in read_track_packets(frames)]


def test_only_non_interleaved_audio_counts_toward_the_limit(video_path, monkeypatch):
    monkeypatch.setattr(file_demuxer, "MAX_PENDING_BYTES", 600_000)
    assert len(list(read_video_frames(video_path, None))) == FRAME_COUNT
    with pytest.raises(InputError, match=r"not interleaved.*--no-audio"):
        list(read_video_frames(delay_audio(video_path, "apart.mkv", -100), None))


def test_packets_are_freed_with_their_frame(video_path):
    with contextlib.closing(read_video_frames(video_path, None)) as frames:
        first_batch = weakref.ref(next(frames).packet_batch)
        next(frames)
        assert first_batch() is None


def test_audio_is_not_read_when_disabled(video_path):
    frames = list(read_video_frames(video_path, None, audio=False))
    assert (frames[0].stream_info.tracks, read_track_packets(frames)) == ((), [])
