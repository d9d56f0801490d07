"""The subject on a transparent background."""

from edge.core.types import Pixels
from edge.frame_ops.composition import CUTOUT_CURVE, Composition, OutputChannels
from edge.views.base import FrameSampler, Renderer
from edge.views.edge_decontamination import estimate_edge_colors


class Cutout(Renderer):
    """Color is cleared where alpha is 0, so that the background cannot be recovered from the file."""

    has_alpha = True
    keeps_source_alpha = True
    hides_background = True

    def compose(self, frame: FrameSampler, matte: Pixels) -> Composition:
        edge_colors = estimate_edge_colors(frame, matte)
        return Composition(matte, OutputChannels.BGRA, edge_colors=edge_colors, alpha_curve=CUTOUT_CURVE)
