"""The built-in demo video, which pans and zooms over the sample images."""

from fractions import Fraction
from pathlib import Path

import cv2
import numpy as np

from edge.core.types import Pixels, Size
from edge.frame_ops.base import FrameOps
from edge.frame_ops.cpu import CPU_FRAME_OPS
from edge.media.frame import Frame, StreamInfo
from edge.model.samples import load_sample_images
from edge.sources.base import FrameGenerator, Source

DEMO_SIZE = Size(640, 480)
DEMO_FRAME_RATE = 24
FRAMES_PER_SHOT = 48
SHOT_IMAGE_NAMES = ("astronaut", "coffee", "camera", "chelsea")


class DemoSource(Source):
    type_name = syntax = "demo"

    @classmethod
    def matches(cls, argument: str | Path) -> bool:
        return argument == "demo"

    def read_frames(self, frame_ops: FrameOps = CPU_FRAME_OPS) -> FrameGenerator:
        yield from generate_demo_frames()


def generate_demo_frames() -> FrameGenerator:
    images = load_sample_images()
    frame_count = FRAMES_PER_SHOT * len(SHOT_IMAGE_NAMES)
    frame_rate = Fraction(DEMO_FRAME_RATE)
    duration = frame_count / DEMO_FRAME_RATE
    stream_info = StreamInfo("demo", False, frame_rate, duration, frame_count, time_base=1 / frame_rate)
    for index in range(frame_count):
        shot_index, index_in_shot = divmod(index, FRAMES_PER_SHOT)
        image = _warp_image(images[SHOT_IMAGE_NAMES[shot_index]], index_in_shot / FRAMES_PER_SHOT)
        yield Frame(image, index / DEMO_FRAME_RATE, stream_info, is_last=index == frame_count - 1)


def _warp_image(image: Pixels, progress: float) -> Pixels:
    """Zoom in and pan as `progress` goes from 0 to 1."""
    width, height = Size.from_shape(image.shape)
    zoom = max(DEMO_SIZE.width / width, DEMO_SIZE.height / height) * (1.02 + 0.12 * progress)
    dx = (DEMO_SIZE.width - zoom * width) * (0.3 + 0.4 * progress)
    dy = (DEMO_SIZE.height - zoom * height) * 0.2
    return cv2.warpAffine(image, np.array([[zoom, 0, dx], [0, zoom, dy]]), DEMO_SIZE, borderMode=cv2.BORDER_REPLICATE)
