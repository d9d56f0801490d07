"""What reframing and rendering read from a result, whose class is in a higher layer."""

from typing import Protocol

import numpy as np

from edge.core.types import Pixels
from edge.media.frame import Frame
from edge.postprocess.options import DetectionOptions
from edge.postprocess.regions import Region
from edge.postprocess.resampling import resize_mask


class SegmentedFrame(Protocol):
    @property
    def origin(self) -> Frame: ...

    @property
    def coarse_mask(self) -> Pixels: ...

    @property
    def regions(self) -> list[Region]: ...

    @property
    def target(self) -> Region | None: ...

    @property
    def shot_boundary(self) -> bool: ...

    @property
    def detection_options(self) -> DetectionOptions: ...


def compute_frame_mask(result: SegmentedFrame) -> Pixels:
    """Return the mask at the frame's size. It is 0 outside the region of interest."""
    size = result.origin.size
    if result.detection_options.roi is None:
        return resize_mask(result.coarse_mask, size)
    window = result.detection_options.get_window(size)
    mask = np.zeros(size.shape, np.uint8)
    window.crop(mask)[:] = resize_mask(result.coarse_mask, window.size)
    return mask
