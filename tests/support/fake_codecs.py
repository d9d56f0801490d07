"""NVDEC and NVENC for the fake GPU, built on software codecs."""

import errno
from types import SimpleNamespace

import av
import numpy as np

from edge.backends.cuda import LEGACY_STREAM, dlpack
from edge.media import nvdec, nvenc

FRAME_ATTRIBUTES = (
    *("width", "height", "pts", "dts", "time_base", "duration"),
    *("colorspace", "color_range", "color_trc", "color_primaries", "interlaced_frame", "is_corrupt"),
)


class FakeGpuFrame:
    """An NV12 frame whose pixels reach GPU memory only when the legacy stream has run, as FFmpeg's do."""

    format = SimpleNamespace(name="cuda", components=())

    def __init__(self, frame, gpu):
        for name in FRAME_ATTRIBUTES:
            setattr(self, name, getattr(frame, name))
        self.reformat = frame.reformat
        pitch = frame.width + 32
        luma, chroma_u, chroma_v = (read_plane(plane) for plane in frame.planes)
        rows = np.vstack([luma, np.dstack([chroma_u, chroma_v]).reshape(-1, frame.width)])
        memory = np.zeros((len(rows), pitch), np.uint8)
        gpu.register_array(memory)
        gpu.enqueue(LEGACY_STREAM, lambda: np.copyto(memory[:, : frame.width], rows))
        self.planes = [
            SimpleNamespace(buffer_ptr=plane.ctypes.data, line_size=pitch, __dlpack__=plane.__dlpack__)
            for plane in (memory[: frame.height], memory[frame.height :])
        ]

    @property
    def time(self):
        return None if self.pts is None else float(self.pts * self.time_base)


def read_plane(plane):
    return np.frombuffer(plane, np.uint8).reshape(-1, plane.line_size)[: plane.height, : plane.width]


class FakeNvdec:
    """Its attributes inject faults."""

    def __init__(self, gpu, monkeypatch):
        self.gpu = gpu
        self.delay = 0  # in frames
        self.inverts_luma = False
        self.returns_host_frames = False
        self.failing_packet_index = None
        self._packet_count = 0
        self._delayed_frames = []
        monkeypatch.setattr(nvdec, "open_nvdec", self._open)

    def _open(self, software, cuda):
        self._context = av.CodecContext.create(software.name, "r")
        self._context.extradata = software.extradata
        return self

    def decode(self, packet):
        self._packet_count += 1
        if self.failing_packet_index is not None and self._packet_count > self.failing_packet_index:
            raise av.error.MemoryError(errno.ENOMEM, "Cannot allocate memory")
        for frame in self._context.decode(packet):
            if self.inverts_luma:
                frame = frame.reformat(frame.width, frame.height, "yuv444p").reformat(format="yuv420p")
                frame.planes[0].update(255 - np.frombuffer(frame.planes[0], np.uint8))
            self._delayed_frames.append(frame if self.returns_host_frames else FakeGpuFrame(frame, self.gpu))
        ready_count = max(len(self._delayed_frames) - (self.delay if packet.size else 0), 0)
        frames = self._delayed_frames[:ready_count]
        del self._delayed_frames[:ready_count]
        return frames


class FakeNvenc:
    """x264 with a recognizable quantizer. Like NVENC, it reads both planes from the first one's address and pitch."""

    MARKER = b"qp=3 "

    def __init__(self, gpu, monkeypatch):
        self.gpu = gpu
        self.frame_count = 0
        original_init = nvenc.NvencInput.__init__

        def initialize(nvenc_input, memory, size):
            original_init(nvenc_input, memory, size)
            nvenc_input.pixel_format = "nv12"

        video_frame = SimpleNamespace(from_dlpack=self._read_frame, from_numpy_buffer=av.VideoFrame.from_numpy_buffer)
        monkeypatch.setattr(nvenc, "av", SimpleNamespace(**{**vars(av), "VideoFrame": video_frame}))
        monkeypatch.setattr(nvenc.NvencInput, "__init__", initialize)
        monkeypatch.setattr(nvenc, "CODEC", "libx264")
        monkeypatch.setattr(nvenc, "OPTIONS", {"qp": "3", "tune": "zerolatency", "preset": "ultrafast"})

    def _read_frame(self, planes, pixel_format, cuda_context):
        self.gpu.require_context()
        luma = dlpack.read_capsule(planes[0].__dlpack__())
        height, width = luma["shape"]
        pitch = luma["strides"][0]
        assert pitch % 4 == 0
        rows = self.gpu.get_view(luma["data"][0], pitch * height * 3 // 2).reshape(-1, pitch)
        self.frame_count += 1
        return av.VideoFrame.from_numpy_buffer(rows[:, :width].copy(), pixel_format)
