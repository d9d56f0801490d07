"""The frame unchanged, which is the default view of a crop."""

from edge.core.types import Pixels
from edge.frame_ops.composition import Composition
from edge.views.base import FrameSampler, Renderer


class OpaqueOriginal(Renderer):
    """For a format without alpha. A source with transparency is shown on white."""

    is_identity = True

    def compose(self, frame: FrameSampler, matte: Pixels) -> Composition:
        return Composition(matte, opacity=0)


class Original(OpaqueOriginal):
    keeps_source_alpha = True
