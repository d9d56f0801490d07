"""Certificate verification of HTTPS files and HLS playlists, on loopback."""

import contextlib
import shutil
import ssl
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from edge import InputError
from edge.media import hls
from tests.support.media import read_all_frames, write_recording
from tests.support.servers import make_certificate


class PlaylistHandler(SimpleHTTPRequestHandler):
    """/live is a playlist, and /old/moved redirects to it."""

    def guess_type(self, path):
        return "application/vnd.apple.mpegurl" if path.endswith("live") else super().guess_type(path)

    def do_GET(self):
        if self.path != "/old/moved":
            return super().do_GET()
        self.send_response(302)
        self.send_header("Location", "/live")
        return self.end_headers()


@contextlib.contextmanager
def serve_https(name):
    """Serve the working directory with the new certificate NAME.pem, and yield the base URL."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(make_certificate(name), f"{name}.key")
    with ThreadingHTTPServer(("127.0.0.1", 0), PlaylistHandler) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield f"https://localhost:{server.server_port}"
        finally:
            server.shutdown()


@pytest.mark.parametrize("path", ["a.mkv", "a.m3u8", "live", "old/moved"])
def test_https_requires_trusted_certificate(monkeypatch, path):
    write_recording("a.mkv")
    shutil.copy(write_recording("a.m3u8"), "live")
    with serve_https("camera") as base_url:
        with pytest.raises(InputError, match="SSL_CERT_FILE"):
            read_all_frames(f"{base_url}/{path}")
        monkeypatch.setenv("SSL_CERT_FILE", "camera.pem")
        assert len(read_all_frames(f"{base_url}/{path}")) == 10


@pytest.mark.parametrize("is_playlist_detected", [True, False])
def test_segments_from_untrusted_server_are_rejected(monkeypatch, is_playlist_detected):
    playlist = write_recording("a.m3u8").read_text()
    if not is_playlist_detected:
        monkeypatch.setattr(hls, "resolve_playlist_url", lambda url: None)
    with serve_https("trusted") as trusted_url, serve_https("untrusted") as untrusted_url:
        monkeypatch.setenv("SSL_CERT_FILE", "trusted.pem")
        Path("live").write_text(playlist.replace("a0.ts", f"{untrusted_url}/a0.ts"))
        with pytest.raises(InputError, match=r"SSL_CERT_FILE|cannot be verified"):
            read_all_frames(f"{trusted_url}/live")
