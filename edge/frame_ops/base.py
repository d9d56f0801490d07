"""The interface to a frame's pixels."""

from abc import ABC, abstractmethod

from edge.backends.cuda.arrays import DeviceArray
from edge.backends.cuda.memory import GpuMemory
from edge.core.types import Box, Pixels, Size
from edge.frame_ops.composition import Composition
from edge.frame_ops.framing import Framing
from edge.media.frame import Frame
from edge.media.image import Array, Image


class FrameOps(ABC):
    """Thread-safe. Every operation is complete when it returns."""

    @abstractmethod
    def import_image(self, image: object, copy: bool) -> Array:
        """Validate a caller's gray, BGR or BGRA array, and return it as BGR in the same kind of memory."""

    @abstractmethod
    def resize(self, frame: Frame, size: Size, window: Box | None = None) -> Pixels:
        """Return `window` of the frame as BGR in host memory, resized bilinearly with no antialiasing."""

    @abstractmethod
    def reframe(self, frame: Frame, framing: Framing, extends_edges: bool = False, prefer_yuv: bool = False) -> Image:
        """Return a new image that is cropped, scaled and padded, in the memory where it was computed.

        The padding is black or, with `extends_edges`, repeats the nearest pixel. `prefer_yuv` is as for `composite`.
        """

    @abstractmethod
    def composite(self, frame: Frame, composition: Composition, prefer_yuv: bool = False) -> Image:
        """Return the image in the memory where it was computed.

        With `prefer_yuv`, it may be NV12 in BT.601 limited range, in one allocation and with one pitch.
        """

    @abstractmethod
    def convert_to_bgr(self, frame: Frame) -> Pixels:
        """Make the frame BGR in host memory, and return that array. Later operations read any changes to it."""

    @abstractmethod
    def move_to_gpu(self, image: Image) -> DeviceArray: ...

    def load_kernels(self) -> GpuMemory | None:
        """Return the memory that frames can be decoded into, or None if frames must be BGR in host memory."""
        return None
