"""An RTSP server (mediamtx) on loopback, and threads that publish to it."""

import contextlib
import os
import shutil
import socket
import subprocess
import threading
import time
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest

from edge import Result, View
from edge.media.frame import Frame, StreamInfo
from edge.sinks.publisher import Publisher
from tests.support.system import find_free_port, wait_until

FRAME_RATE = 20


class RtspServer:
    def __init__(self, extra_config=""):
        self.port = find_free_port()
        self.url = f"rtsp://127.0.0.1:{self.port}/camera"
        disabled_protocols = "".join(f"{name}: no\n" for name in ("rtmp", "hls", "webrtc", "srt"))
        self.config_path = Path(f"{self.port}.yml")
        rtsp_config = f"rtspAddress: 127.0.0.1:{self.port}\nrtspTransports: [tcp]\npaths:\n  all_others:\n"
        self.config_path.write_text(disabled_protocols + extra_config + rtsp_config)
        self.start()

    def start(self):
        self.process = subprocess.Popen(["mediamtx", self.config_path], stdout=subprocess.DEVNULL)

        def is_listening():
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", self.port)) == 0

        wait_until(is_listening)

    def stop(self):
        self.process.kill()
        self.process.wait()


def make_numbered_result(number):
    """The image encodes `number` in 16 black or white vertical bars."""
    bits = (number >> np.arange(16)) & 1
    image = np.tile(np.repeat(bits * 255, 8).astype(np.uint8), (96, 1))
    return Result(Frame(image, number / FRAME_RATE, StreamInfo("camera", True, Fraction(FRAME_RATE))), image)


def read_frame_number(frame):
    return int(((frame[48, 4::8, 0] > 128) << np.arange(16)).sum())


class PublisherThread(threading.Thread):
    """The constructor starts the thread, and waits until `sent_count` exceeds 2."""

    def __init__(self, url):
        super().__init__(daemon=True)
        self.url = url
        self.sent_count = 0
        self.send_lock = threading.Lock()  # hold it to pause publishing
        self.stop_event = threading.Event()
        self.start()
        wait_until(lambda: self.sent_count > 2)

    def stop(self):
        self.stop_event.set()
        self.join(10)


class NumberedFramePublisher(PublisherThread):
    def run(self):
        start_time = time.monotonic()
        with Publisher(self.url, View("mask")) as sink:
            while not self.stop_event.wait(max(0, start_time + (self.sent_count + 1) / FRAME_RATE - time.monotonic())):
                with self.send_lock:
                    self.sent_count += 1
                    sink.write(make_numbered_result(self.sent_count))


class FilePublisher(PublisherThread):
    """Publishes a file's video and audio in a loop."""

    def __init__(self, path, url):
        self.path = path
        super().__init__(url)

    def run(self):
        options = {"rtsp_transport": "tcp"}
        with av.open(str(self.path)) as source, av.open(self.url, "w", "rtsp", container_options=options) as server:
            tracks = {stream.index: server.add_stream_from_template(stream, opaque=True) for stream in source.streams}
            loop_seconds = source.duration / av.time_base + 0.2
            while not self.stop_event.wait(loop_seconds / 2):
                source.seek(0)
                for packet in filter(lambda packet: packet.size, source.demux()):
                    offset = round((self.sent_count + 1) * loop_seconds / packet.time_base)
                    packet.pts = packet.pts + offset
                    packet.dts = packet.dts + offset
                    packet.stream = tracks[packet.stream.index]
                    server.mux(packet)
                self.sent_count += 1


@pytest.fixture
def start_service():
    """Constructs a server or a publisher, and stops it at teardown."""
    with contextlib.ExitStack() as exit_stack:

        def start(service_type, *arguments):
            service = service_type(*arguments)
            exit_stack.callback(service.stop)
            return service

        yield start


def make_certificate(name):
    """Write a self-signed certificate for localhost as NAME.pem and NAME.key, and return the certificate's path."""
    if not shutil.which("openssl"):
        pytest.skip("openssl is not installed")
    arguments = f"req -x509 -newkey rsa:2048 -nodes -keyout {name}.key -out {name}.pem -subj /CN=localhost -addext"
    subprocess.run(["openssl", *arguments.split(), "subjectAltName=DNS:localhost"], check=True, capture_output=True)
    return os.path.abspath(f"{name}.pem")
