"""The publisher's connections, on loopback."""

import socket
import threading
from pathlib import Path

import av
import pytest

from edge import InputError, View, open_sink
from edge.sinks import publisher
from tests.support.media import make_live_result
from tests.support.servers import FRAME_RATE, make_numbered_result, read_frame_number
from tests.support.system import find_free_port


def test_connection_error_redacts_password(invoke_run):
    status, output = invoke_run("demo", "-o", f"rtsp://admin:hunter2@127.0.0.1:{find_free_port()}/live")
    assert status == 1
    assert "admin:***@127.0.0.1" in output
    assert "hunter2" not in output


def test_unresponsive_server_times_out_before_pyav_connects(monkeypatch):
    monkeypatch.setattr(publisher, "RESPONSE_TIMEOUT_SECONDS", 0.1)
    monkeypatch.setattr(av, "open", lambda *_, **__: pytest.fail("PyAV 17 would block every thread"))
    with socket.create_server(("127.0.0.1", 0)) as server, pytest.raises(InputError, match="timed out"):
        publisher.Publisher(f"rtsp://127.0.0.1:{server.getsockname()[1]}/live", View()).write(make_live_result(0))


@pytest.mark.slow
def test_rtp_receiver_decodes_consecutive_frames():
    port = find_free_port() // 2 * 2
    Path("in.sdp").write_text(f"v=0\nc=IN IP4 127.0.0.1\nm=video {port} RTP/AVP 96\na=rtpmap:96 H264/90000\n")
    stop_event = threading.Event()

    def send_frames():
        with open_sink(f"rtp://127.0.0.1:{port}", "mask") as sink:
            for number in range(1000):
                sink.write(make_numbered_result(number))
                if stop_event.wait(1 / FRAME_RATE):
                    return

    threading.Thread(target=send_frames, daemon=True).start()
    options = {"protocol_whitelist": "file,udp,rtp", "analyzeduration": "100000", "localaddr": "127.0.0.1"}
    try:
        with av.open("in.sdp", options=options, timeout=10) as container:
            frames = container.decode(video=0)
            first, second = (read_frame_number(next(frames).to_ndarray(format="bgr24")) for _ in range(2))
    finally:
        stop_event.set()
    assert second == first + 1
