"""Decodes with NVDEC after validating it against the CPU, and falls back without losing a frame if it fails."""

import contextlib
import enum
import itertools
from collections import deque
from dataclasses import dataclass
from typing import Any

import av
import cv2
from av.codec.hwaccel import HWAccel

from edge.backends.cuda import Cuda, dlpack
from edge.backends.cuda.memory import GpuMemory
from edge.core.types import Size
from edge.media import hardware_codecs

CUDA_FORMAT = "cuda"
MAX_MEAN_ERROR = 2.0  # gray levels; only MPEG-2 permits two decoders to differ
MAX_BACKLOG_BYTES = 256 << 20
_HARDWARE_DECODERS = {"h264": "h264", "hevc": "hevc", "vp9": "vp9", "mpeg2video": "mpeg2video", "libdav1d": "av1"}


def open_decoder(software: Any, memory: GpuMemory | None) -> Any:
    """Return an object whose `decode(packet)` gives frames: `software` itself, if NVDEC does not apply."""
    size = Size(software.width, software.height)
    if memory is None or software.name not in _HARDWARE_DECODERS or not hardware_codecs.should_use_hardware_codec(size):
        return software
    try:
        return NvdecDecoder(software, memory.cuda)
    except hardware_codecs.CODEC_ERRORS as error:
        _report_failure(hardware_codecs.diagnose_failure(error, lambda: open_nvdec(software, memory.cuda)))
        return software


def open_nvdec(software: Any, cuda: Cuda) -> Any:
    """FFmpeg refuses a primary context whose flags it did not set, so it gets the current context."""
    options: dict[str, object] = {"primary_ctx": "0", "current_ctx": "1"}
    acceleration = HWAccel("cuda", allow_software_fallback=False, options=options, is_hw_owned=True)
    with cuda.activate():
        context = av.CodecContext.create(_HARDWARE_DECODERS[software.name], "r", hwaccel=acceleration)
    context.extradata = software.extradata
    return context


def is_nv12_on_gpu(decoded: Any) -> bool:
    """PyAV 17 reveals a GPU frame's layout only through DLPack, which exports NV12 and its 16-bit variants."""
    if decoded.format.name != CUDA_FORMAT:
        return False
    try:
        return dlpack.read_capsule(decoded.planes[0].__dlpack__())["typestr"] == "<u1"
    except NotImplementedError:
        return False


def _report_failure(reason: str) -> None:
    hardware_codecs.report_fallback(f"The CPU decodes video, because NVDEC failed: {reason}")


class _State(enum.Enum):
    VALIDATING = enum.auto()  # both decoders get each packet, until their first frames can be compared
    HARDWARE = enum.auto()
    SOFTWARE = enum.auto()


@dataclass(frozen=True)
class _NumberedPacket:
    number: int
    packet: Any


class _Backlog:
    """The packets since the last delivered keyframe, from which another decoder can take over.

    A packet's pts is replaced by its number, which identifies its frame in either decoder, and restored on delivery.
    """

    def __init__(self) -> None:
        self.packets: deque[_NumberedPacket] = deque()
        self._byte_count = 0
        self._packet_count = 0
        self._undelivered_pts: dict[int, int | None] = {}  # by packet number
        self._keyframe_numbers: set[int] = set()

    def append(self, packet: Any) -> None:
        number = self._packet_count
        self._packet_count += 1
        if packet.size:
            self._undelivered_pts[number] = packet.pts
            packet.pts = number
        if packet.is_keyframe:
            self._keyframe_numbers.add(number)
        self.packets.append(_NumberedPacket(number, packet))
        self._byte_count += packet.size
        while self._byte_count > MAX_BACKLOG_BYTES:
            self._drop_oldest()

    def list_packets_from(self, first_number: int) -> list[_NumberedPacket]:
        newest_first = itertools.takewhile(lambda entry: entry.number >= first_number, reversed(self.packets))
        return list(newest_first)[::-1]

    def is_undelivered(self, frame: Any) -> bool:
        return frame.pts is None or frame.pts in self._undelivered_pts

    def deliver(self, frames: list[Any]) -> list[Any]:
        """Return the frames that neither decoder has given before, with their own pts."""
        delivered = []
        for frame in filter(self.is_undelivered, frames):
            number = frame.pts
            frame.pts = self._undelivered_pts.pop(number, None)
            delivered.append(frame)
            while number in self._keyframe_numbers and self.packets[0].number < number:
                self._drop_oldest()
        return delivered

    def _drop_oldest(self) -> None:
        oldest = self.packets.popleft()
        self._byte_count -= oldest.packet.size
        self._undelivered_pts.pop(oldest.number, None)
        self._keyframe_numbers.discard(oldest.number)


class NvdecDecoder:
    """`decode` raises only for a packet that the CPU cannot decode either. The first frame is always the CPU's."""

    def __init__(self, software: Any, cuda: Cuda) -> None:
        self._software = software
        self._cuda = cuda
        self._hardware = open_nvdec(software, cuda)
        self._state = _State.VALIDATING
        self._backlog = _Backlog()
        self._next_software_number = 0
        self._software_frames: list[Any] = []  # decoded ahead of a corrupt packet, and not returned yet
        self._reference_frame: Any = None
        self._unvalidated_frames: list[Any] = []
        self._validation_error: Exception | None = None

    def decode(self, packet: Any) -> list[Any]:
        self._backlog.append(packet)
        if self._state is _State.VALIDATING:
            frames = self._decode_and_validate(packet)
        elif self._state is _State.HARDWARE:
            frames = self._decode_in_hardware(packet)
        else:
            frames = self._decode_backlog_in_software()
        return self._backlog.deliver(frames)

    def _decode_in_hardware(self, packet: Any) -> list[Any]:
        try:
            return _require_progressive(self._hardware.decode(packet))
        except hardware_codecs.CODEC_ERRORS as error:
            frames = self._decode_backlog_in_software()
            self._fall_back(hardware_codecs.describe_error(error))
            return frames

    def _decode_and_validate(self, packet: Any) -> list[Any]:
        """A live stream starts with packets that neither decoder can use, so an error alone decides nothing."""
        try:
            self._unvalidated_frames += self._hardware.decode(packet)
        except hardware_codecs.CODEC_ERRORS as error:
            self._validation_error = error
            self._unvalidated_frames.clear()  # they would leave a gap
        frames = self._decode_backlog_in_software()
        self._reference_frame = self._reference_frame or next(iter(frames), None)
        if self._reference_frame is None:
            return frames
        if not self._unvalidated_frames:
            if self._validation_error:
                self._fall_back(hardware_codecs.diagnose_failure(self._validation_error, self._replay_in_new_decoder))
            return frames
        try:
            _require_progressive(self._unvalidated_frames)
            _require_same_frame(self._unvalidated_frames[0], self._reference_frame)
        except hardware_codecs.CODEC_ERRORS as error:
            self._fall_back(hardware_codecs.describe_error(error))
            return frames
        frames += self._unvalidated_frames
        self._enter_state(_State.HARDWARE)
        return frames

    def _decode_backlog_in_software(self) -> list[Any]:
        """Give the CPU's decoder the packets that it has not seen."""
        unseen = self._backlog.list_packets_from(self._next_software_number)
        if unseen[0].number > self._next_software_number:
            self._software.flush_buffers()
        self._next_software_number = unseen[-1].number + 1
        self._software_frames = list(filter(self._backlog.is_undelivered, self._software_frames))
        for entry in unseen[:-1]:
            with contextlib.suppress(av.error.InvalidDataError):  # it refers to a frame before the keyframe
                self._software_frames += filter(self._backlog.is_undelivered, self._software.decode(entry.packet))
        frames = self._software_frames + list(self._software.decode(unseen[-1].packet))
        self._software_frames = []
        return frames

    def _replay_in_new_decoder(self) -> None:
        decoder = open_nvdec(self._software, self._cuda)
        for entry in self._backlog.packets:
            decoder.decode(entry.packet)

    def _fall_back(self, reason: str) -> None:
        _report_failure(reason)
        self._enter_state(_State.SOFTWARE)
        self._hardware = None

    def _enter_state(self, state: _State) -> None:
        self._state = state
        self._unvalidated_frames = []
        self._reference_frame = None
        self._validation_error = None  # its traceback refers to this decoder


def _require_progressive(frames: list[Any]) -> list[Any]:
    if any(frame.interlaced_frame for frame in frames):
        raise ValueError("it does not deinterlace.")
    return frames


def _require_same_frame(actual: Any, expected: Any) -> None:
    if actual.format.name != CUDA_FORMAT:
        raise ValueError(f"its frames have the format {actual.format.name}, so FFmpeg is not using it.")
    options = {"format": "yuv420p", "width": expected.width // 2 * 2, "height": expected.height // 2 * 2}
    mean_error = cv2.absdiff(*(frame.reformat(**options).to_ndarray() for frame in (actual, expected))).mean()
    if mean_error > MAX_MEAN_ERROR:
        raise ValueError(f"its first frame differs from the CPU's by {mean_error:.0f} gray levels.")
