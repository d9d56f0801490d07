"""The frame with its subject tinted."""

import numbers
from dataclasses import dataclass

import numpy as np

from edge.core.errors import InputError
from edge.core.options import declare_option
from edge.core.types import Pixels
from edge.frame_ops.composition import Composition
from edge.views.base import FrameSampler, Renderer
from edge.views.colors import Bgr, parse_color


@dataclass
class Overlay(Renderer):
    tint: Bgr = declare_option((60, 230, 40), "for --view overlay or boxes: the subject's color", metavar="COLOR")
    opacity: float = declare_option(0.5, "for --view overlay or boxes: the tint's opacity, from 0 to 1", type=float)

    def __post_init__(self) -> None:
        self.tint = parse_color(self.tint, "tint")
        if not (isinstance(self.opacity, numbers.Real) and 0 <= self.opacity <= 1):
            raise InputError(f"opacity={self.opacity!r} must be from 0 to 1.")

    def compose(self, frame: FrameSampler, matte: Pixels) -> Composition:
        return Composition(matte, foreground=np.array([[self.tint]], np.uint8), opacity=self.opacity)
