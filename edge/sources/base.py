"""The base class of sources, and the notices that report their state."""

import enum
import re
from abc import ABC, abstractmethod
from collections.abc import Generator
from dataclasses import dataclass, field
from fractions import Fraction
from pathlib import Path
from typing import ClassVar

from edge.core.types import Size
from edge.frame_ops.base import FrameOps
from edge.frame_ops.cpu import CPU_FRAME_OPS
from edge.media.frame import DEFAULT_FRAME_RATE, Frame

MAX_FRAME_RATE = 1000
FrameGenerator = Generator[Frame, None, None]


@dataclass
class Source(ABC):
    """A parsed source argument. Nothing is opened until `read_frames` is iterated."""

    location: str = field(default="", repr=False)  # the argument's text, which may contain a password
    size: Size | None = None  # the requested resolution
    rate: float | None = None  # the requested frame rate
    is_paced: bool = False  # read a file in real time
    audio: bool | None = None  # whether to read the audio; None reads a file's, but not a live source's

    type_name: ClassVar[str]
    syntax: ClassVar[str]  # for --help and error messages
    pattern: ClassVar[str]  # the regular expression that `matches` searches for, unless it is overridden
    is_still: ClassVar[bool] = False  # the frames are unrelated images, so they are not smoothed or tracked
    is_pipe: ClassVar[bool] = False  # reading consumes the data at `location`
    accepts_size: ClassVar[bool] = False
    accepts_rate: ClassVar[bool] = False

    @classmethod
    def matches(cls, argument: str | Path) -> bool:
        """Return whether `argument` names a source of this type. A `Path` is never a keyword or a camera index."""
        return bool(re.search(cls.pattern, str(argument)))

    @abstractmethod
    def read_frames(self, frame_ops: FrameOps = CPU_FRAME_OPS) -> FrameGenerator:
        """Yield the frames of one connection. A live source is reconnected if this returns or raises `InputError`."""

    @property
    def name(self) -> str:
        """The name for messages, which must not contain a password."""
        return self.location

    @property
    def is_live(self) -> bool:
        """A prediction from `location` alone. `Frame.stream_info` is authoritative: an HTTP URL may be a file."""
        return False

    @property
    def output_stem(self) -> str:
        """Identifies the source in a generated output file name."""
        return self.type_name

    @property
    def nominal_rate(self) -> Fraction:
        return Fraction(self.rate).limit_denominator(1001) if self.rate else DEFAULT_FRAME_RATE


class SourceState(enum.Enum):
    LOST = "lost"  # the source's next frame implies that it has reconnected
    ENDED = "ended"
    FAILED = "failed"


@dataclass(frozen=True)
class Notice:
    """Reports that a source has stopped producing frames. It is delivered after that source's last frame."""

    state: SourceState
    reason: str = ""
    source: int = 0  # the source's index
