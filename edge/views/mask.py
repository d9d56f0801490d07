"""The probabilities as a grayscale image."""

from edge.core.types import Pixels
from edge.frame_ops.composition import Composition, OutputChannels
from edge.views.base import FrameSampler, Renderer


class Mask(Renderer):
    uses_raw_mask = True

    def compose(self, frame: FrameSampler, matte: Pixels) -> Composition:
        return Composition(matte, OutputChannels.MATTE)
