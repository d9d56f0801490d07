"""Live MPEG-TS from a loopback TCP server."""

import contextlib
import itertools
import socket
import threading
from dataclasses import replace
from types import SimpleNamespace

import av
import pytest

from edge.media import live_demuxer, urls
from edge.sources.base import SourceState
from edge.sources.registry import parse_source
from tests.support.images import make_moving_square_frames
from tests.support.media import remux_packets, write_recording

HEALTHY_FRAME_COUNT = 10


class TcpCamera(threading.Thread):
    """Sends `data` to each client at 200 kB/s, and then keeps the connection open."""

    def __init__(self, data):
        super().__init__(daemon=True)
        self.data = data
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.listener.settimeout(0.05)
        self.url = f"tcp://127.0.0.1:{self.listener.getsockname()[1]}"
        self.stop_event = threading.Event()
        self.start()

    def run(self):
        with self.listener, contextlib.ExitStack() as connections:
            while not self.stop_event.is_set():
                with contextlib.suppress(OSError):
                    self.send_data(connections.enter_context(self.listener.accept()[0]))

    def send_data(self, connection):
        for offset in range(0, len(self.data), 1000):
            connection.sendall(self.data[offset : offset + 1000])
            if self.stop_event.wait(0.005):
                return

    def stop(self):
        self.stop_event.set()
        self.join()


@pytest.fixture(scope="module")
def recording_path(tmp_path_factory):
    path = tmp_path_factory.mktemp("live") / "a.ts"
    frames = make_moving_square_frames(10) * 20
    return write_recording(path, frames=frames, audio_tracks=[("mp2", "mono", "eng")], max_b_frames=0, gop_size=5)


def is_late_video(packet):
    return packet.stream.type == "video" and packet.pts * packet.time_base >= HEALTHY_FRAME_COUNT / 10


def remove_late_video(packets):
    return [packet for packet in packets if not is_late_video(packet)]


def corrupt_late_video(packets):
    for packet in filter(is_late_video, packets):
        packet.update((b"\0\0\0\1\x09\xf0\0\0\1\x65" + b"\1" * packet.size)[: packet.size])
    return packets


@pytest.mark.parametrize("break_video", [remove_late_video, corrupt_late_video])
def test_stream_without_frames_is_lost_and_reconnected(
    brightness_model, start_service, monkeypatch, recording_path, break_video
):
    monkeypatch.setattr(urls, "READ_TIMEOUT_SECONDS", 0.5)
    camera = start_service(TcpCamera, remux_packets(recording_path, "a.ts", break_video).read_bytes())
    notices = []
    with contextlib.closing(brightness_model.stream(camera.url, on_notice=notices.append)) as results:
        next(result for result in results if notices)
    assert notices[0].state == SourceState.LOST
    assert "no decodable frame" in notices[0].reason


def test_one_long_wait_between_packets_does_not_time_out(recording_path, monkeypatch):
    """HLS delivers nothing until the next segment, whose first packet need not give a frame."""
    clock_times = itertools.chain([0], itertools.repeat(10))
    monkeypatch.setattr(live_demuxer, "time", SimpleNamespace(monotonic=lambda: next(clock_times)))
    with av.open(recording_path) as container:
        demuxer = live_demuxer.LiveDemuxer(container, container.streams.video[0], "camera", read_audio=False)
        demuxer.restart_timeout()
        assert len(list(itertools.islice(demuxer.iter_video_packets(), 5))) == 5


@pytest.mark.parametrize("audio", [None, False, True])
def test_live_audio_is_read_only_on_request(start_service, recording_path, audio):
    source = parse_source(start_service(TcpCamera, recording_path.read_bytes()).url)
    with contextlib.closing(replace(source, audio=audio).read_frames()) as frames:
        stream_info = next(frames).stream_info
    assert (bool(stream_info.audio_buffer), stream_info.tracks) == (bool(audio), ())
