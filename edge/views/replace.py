"""The subject on a replacement background: a color, or an image that is scaled and cropped to the frame's size."""

import os
from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageOps

from edge.core.errors import InputError
from edge.core.images import ensure_bgr
from edge.core.options import declare_option
from edge.core.types import PathLike, Pixels, Size
from edge.frame_ops.composition import CUTOUT_CURVE, Composition
from edge.media.image_reader import read_picture
from edge.views.base import FrameSampler, Renderer
from edge.views.colors import Bgr, parse_color
from edge.views.edge_decontamination import estimate_edge_colors

BackgroundArgument = PathLike | Bgr | Pixels
_MAX_CACHED_LAYER_COUNT = 8


@dataclass(eq=False)
class Replace(Renderer):
    hides_background = True

    background: BackgroundArgument = declare_option(
        "green", "for --view replace: a color or an image file; default: green", type=lambda text: text or None
    )

    def __post_init__(self) -> None:
        self._image = _load_background(self.background)
        self._image.flags.writeable = False
        self._layers: dict[Size, Pixels] = {}
        self.background = self._image  # the output depends on a file's pixels, not on its path

    def compose(self, frame: FrameSampler, matte: Pixels) -> Composition:
        background = self._get_layer(frame.size)
        edge_colors = estimate_edge_colors(frame, matte)
        return Composition(matte, background=background, edge_colors=edge_colors, alpha_curve=CUTOUT_CURVE)

    def _get_layer(self, size: Size) -> Pixels:
        """Return a read-only layer: 1x1 for a color, and otherwise of `size`."""
        if self._image.shape == (1, 1, 3):
            return self._image
        layer = self._layers.get(size)
        if layer is None:
            layer = np.asarray(ImageOps.fit(Image.fromarray(self._image), size))
            newest_entries = list(self._layers.items())[1 - _MAX_CACHED_LAYER_COUNT :]
            self._layers = dict([*newest_entries, (size, layer)])  # not mutated, because other threads may read it
        return layer


def _load_background(background: BackgroundArgument) -> Pixels:
    if isinstance(background, np.ndarray):
        return ensure_bgr(background).copy()
    if isinstance(background, str | os.PathLike) and os.path.isfile(background):
        return read_picture(str(background))
    try:
        return np.array([[parse_color(background, "background")]], np.uint8)
    except InputError:
        raise InputError(f"background={background!r} is neither a file nor a color such as #00ff00.") from None
