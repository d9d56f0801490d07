"""Network sources, against fakes and a loopback HTTP server."""

import threading
from dataclasses import replace
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import av
import cv2
from hypothesis import given
from hypothesis import strategies as st

from edge.media import video_reader
from edge.sources import gstreamer
from edge.sources.registry import parse_source
from tests.support.fake_cameras import install_fake_captures, simulate_jetson
from tests.support.images import make_moving_square_frames
from tests.support.media import write_video
from tests.support.system import find_free_port


@given(st.text(max_size=20))
def test_url_is_escaped_in_gstreamer_pipeline(path):
    pipeline = parse_source(f"rtsp://camera/{path}".replace("\0", "")).build_pipeline()
    assert (pipeline.count('"'), pipeline.count("!"), pipeline.count("\\")) == (2, 9, 0)


def test_connection_error_redacts_password(invoke_run):
    status, output = invoke_run(f"rtsp://admin:hunter2@127.0.0.1:{find_free_port()}/live")
    assert status == 1
    assert "admin:***@127.0.0.1" in output
    assert "hunter2" not in output


def test_jetson_decodes_rtsp_in_hardware(brightness_model, monkeypatch, tmp_path):
    simulate_jetson(monkeypatch, tmp_path)
    captures = install_fake_captures(monkeypatch)
    list(brightness_model.stream("rtsp://127.0.0.1/live", frames=1))
    assert "decodebin ! nvvidconv" in captures[-1].arguments[0]


def test_jetson_falls_back_to_software_decoding(brightness_model, monkeypatch, tmp_path, caplog):
    simulate_jetson(monkeypatch, tmp_path)
    monkeypatch.setattr(gstreamer, "has_gstreamer", lambda: True)
    monkeypatch.setattr(cv2, "VideoCapture", lambda *_: SimpleNamespace(isOpened=lambda: False))
    video_path = write_video("a.mp4", make_moving_square_frames(3))
    monkeypatch.setattr(video_reader, "open_url", lambda *_, **__: av.open(str(video_path)))
    (result,) = brightness_model.stream("rtsp://127.0.0.1/live", frames=1)
    assert result.regions
    assert "the CPU decodes it" in caplog.text


def test_jetson_reads_requested_audio(monkeypatch, tmp_path):
    simulate_jetson(monkeypatch, tmp_path)
    install_fake_captures(monkeypatch)
    video_path = write_video("a.mp4", make_moving_square_frames(3), audio_codec="aac")
    monkeypatch.setattr(video_reader, "open_url", lambda *_, **__: av.open(str(video_path)))
    *_, frame = replace(parse_source("rtsp://127.0.0.1/live"), audio=True).read_frames()
    assert frame.stream_info.audio_buffer.list_chunks_since(0)


def test_http_url_of_complete_video_is_read_as_file(brightness_model):
    write_video("a.mp4", make_moving_square_frames(30), options={"movflags": "faststart"})
    with ThreadingHTTPServer(("127.0.0.1", 0), SimpleHTTPRequestHandler) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        results = list(brightness_model.stream(f"http://127.0.0.1:{server.server_port}/a.mp4"))
        server.shutdown()
    assert (len(results), results[-1].dropped) == (30, 0)
