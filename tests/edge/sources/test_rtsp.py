"""RTSP sources, against mediamtx on loopback."""

import contextlib
import shutil
import signal
from fractions import Fraction

import numpy as np
import pytest

from edge import InputError
from edge.media import urls
from edge.media.container import open_url
from edge.sources.base import SourceState
from edge.sources.reader import SourceReader
from edge.sources.registry import parse_source
from tests.support.media import measure_audio_duration, read_all_frames, write_recording
from tests.support.servers import FilePublisher, NumberedFramePublisher, RtspServer, make_certificate, read_frame_number
from tests.support.system import find_free_port, wait_until

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not shutil.which("mediamtx"), reason="mediamtx is not installed")]


def test_stream_resumes_after_server_restart(brightness_model, start_service):
    server = start_service(RtspServer)
    camera = start_service(NumberedFramePublisher, server.url)
    notices = []
    with contextlib.closing(brightness_model.stream(server.url, on_notice=notices.append)) as results:
        first = next(results)
        server.stop()
        sent_count = camera.sent_count
        server.start()
        resumed = next(result for result in results if read_frame_number(result.frame) > sent_count)
    assert [notice.state for notice in notices] == [SourceState.LOST]
    assert resumed.timestamp > first.timestamp


def test_stream_reconnects_after_read_timeout(brightness_model, start_service, monkeypatch, caplog):
    monkeypatch.setattr(urls, "READ_TIMEOUT_SECONDS", 0.5)
    server = start_service(RtspServer)
    camera = start_service(NumberedFramePublisher, server.url)
    with contextlib.closing(brightness_model.stream(server.url)) as results:
        next(results)
        server.process.send_signal(signal.SIGSTOP)
        wait_until(lambda: "Reconnecting" in caplog.text)
        server.process.send_signal(signal.SIGCONT)
        sent_count = camera.sent_count
        assert any(read_frame_number(result.frame) > sent_count for result in results)


def test_slow_consumer_receives_newest_frame(brightness_model, start_service, monkeypatch):
    """The publisher is paused, so a frame that is buffered until later frames arrive would never be decoded."""
    camera = start_service(NumberedFramePublisher, start_service(RtspServer).url)
    decoded_numbers = []
    enqueue_frame = SourceReader._enqueue_frame

    def record_enqueued_frame(reader, frame):
        is_running = enqueue_frame(reader, frame)
        decoded_numbers.append(read_frame_number(frame.image))
        return is_running

    monkeypatch.setattr(SourceReader, "_enqueue_frame", record_enqueued_frame)
    with contextlib.closing(brightness_model.stream(camera.url)) as results:
        result = next(results)
        for _ in range(3):
            previous = result
            wait_until(lambda previous=previous: decoded_numbers[-1:] > [read_frame_number(previous.frame) + 5])
            with camera.send_lock:
                wait_until(lambda: decoded_numbers[-1] >= camera.sent_count - 2)
                result = next(results)
                assert camera.sent_count - read_frame_number(result.frame) < 3
            assert result.dropped > previous.dropped


def test_seven_streams_continue_while_another_is_down(brightness_model, start_service):
    stable_server = start_service(RtspServer)
    restarted_server = start_service(RtspServer)
    stream_urls = [*(f"{stable_server.url}{index}" for index in range(7)), restarted_server.url]
    for url in stream_urls:
        start_service(NumberedFramePublisher, url)
    notices = []
    with contextlib.closing(brightness_model.stream(*stream_urls, on_notice=notices.append)) as results:

        def consume_results(min_count, source_slice):
            counts = np.zeros(8, int)
            while counts[source_slice].min() < min_count:
                counts[next(results).source] += 1

        consume_results(3, np.s_[:])
        restarted_server.stop()
        consume_results(20, np.s_[:7])
        restarted_server.start()
        consume_results(5, np.s_[7:])
    assert {(notice.source, notice.state) for notice in notices} == {(7, SourceState.LOST)}


def test_recording_preserves_stream_properties(invoke_run, start_service):
    video_path = write_recording("a.mp4", audio_tracks=[("aac", "mono", "eng")], sample_aspect_ratio=Fraction(2))
    camera = start_service(FilePublisher, video_path, start_service(RtspServer).url)
    assert invoke_run(camera.url, "-o", "out.mp4", "--frames", 12, "--audio")[0] == 0
    assert measure_audio_duration("out.mp4") > 0.3
    assert read_all_frames("out.mp4")[0].stream_info.pixel_aspect == 2


def test_audio_is_not_requested_by_default(start_service):
    video_path = write_recording("a.mp4", audio_tracks=[("aac", "mono", "eng")])
    camera = start_service(FilePublisher, video_path, start_service(RtspServer).url)
    with open_url(camera.url, read_audio=False) as container:
        assert [stream.type for stream in container.streams] == ["video"]


def test_password_is_read_from_environment(start_service, monkeypatch):
    password = "p@ss#1+(x)"
    users = "- {user: any, permissions: [action: publish]}\n"
    users += f"- {{user: admin, pass: '{password}', permissions: [action: read]}}"
    camera = start_service(NumberedFramePublisher, start_service(RtspServer, f"authInternalUsers:\n{users}\n").url)
    monkeypatch.setenv("EDGE_SALIENCY_PASSWORD", password)
    with contextlib.closing(parse_source(camera.url.replace("//", "//admin@")).read_frames()) as frames:
        assert "p@ss" not in repr(next(frames).stream_info)


def test_rtsps_requires_trusted_certificate(brightness_model, start_service, monkeypatch):
    certificate_path = make_certificate("camera")
    port = find_free_port()
    tls_config = f"rtspEncryption: optional\nrtspsAddress: 127.0.0.1:{port}\n"
    tls_config += "rtspServerKey: camera.key\nrtspServerCert: camera.pem\n"
    start_service(NumberedFramePublisher, start_service(RtspServer, tls_config).url)
    with pytest.raises(InputError, match="SSL_CERT_FILE"):
        next(brightness_model.stream(f"rtsps://localhost:{port}/camera"))
    monkeypatch.setenv("SSL_CERT_FILE", certificate_path)
    assert len(list(brightness_model.stream(f"rtsps://localhost:{port}/camera", frames=1))) == 1
