import socket

import pytest

from tests.support.images import load_photo
from tests.support.media import write_video


@pytest.fixture
def receiver():
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as udp_socket:
        udp_socket.bind(("127.0.0.1", 0))
        udp_socket.settimeout(10)
        yield udp_socket


def test_packets_are_limited_to_1200_bytes(invoke_run, receiver):
    video_path = write_video("a.mp4", [load_photo(size=(320, 240))] * 3)
    invoke_run(video_path, "-o", f"rtp://127.0.0.1:{receiver.getsockname()[1]}")
    assert max(len(receiver.recv(65536)) for _ in range(6)) == 1200


def test_sdp_is_printed(invoke_run, receiver, caplog):
    port = receiver.getsockname()[1]
    _, output = invoke_run(write_video("a.mp4", [load_photo(size=(64, 48))]), "-o", f"rtp://127.0.0.1:{port}")
    assert f"m=video {port} RTP/AVP 96" in output + caplog.text
