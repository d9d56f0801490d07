"""The base class of the renderers that implement the views."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from typing import ClassVar

import cv2
import numpy as np

from edge.core.types import Pixels, Size
from edge.frame_ops.composition import Composition
from edge.postprocess.matte import compute_matte
from edge.postprocess.regions import Region
from edge.views.canvas import Canvas


@dataclass(frozen=True)
class FrameSampler:
    """A renderer's access to the frame, which may be in any layout and on the GPU."""

    size: Size
    resize: Callable[[Size], Pixels]  # returns BGR in host memory


@dataclass(eq=False)
class Renderer(ABC):
    """Its fields are the view's options, which `__post_init__` validates. The output depends on no other state."""

    has_alpha: ClassVar[bool] = False
    keeps_source_alpha: ClassVar[bool] = False  # the output is BGRA if the source has transparency
    uses_raw_mask: ClassVar[bool] = False  # `compose` receives the mask instead of the matte
    hides_background: ClassVar[bool] = False  # the preview then offers no other view
    has_annotations: ClassVar[bool] = False
    is_identity: ClassVar[bool] = False  # the output is the frame itself, so compositing is skipped

    @classmethod
    def get_option_names(cls) -> set[str]:
        return {field.name for field in fields(cls)}

    def compute_matte(self, mask: Pixels, threshold: float, min_area_fraction: float) -> Pixels:
        return mask if self.uses_raw_mask else compute_matte(mask, threshold, min_area_fraction)

    @abstractmethod
    def compose(self, frame: FrameSampler, matte: Pixels) -> Composition:
        """`matte` is the mask, with small holes filled and small components removed. It may have any size."""

    def annotate(self, canvas: Canvas, regions: Sequence[Region], target: Region | None) -> None:
        """Draw on the composited image. It is called only if `has_annotations` is True."""
        return None


def apply_weighted_blur(image: Pixels, weights: Pixels, sigma: float) -> Pixels:
    """Normalized convolution with a Gaussian. `weights` has one positive float32 for each pixel."""
    weighted = cv2.merge([*(channel * weights for channel in cv2.split(image)), weights])
    *channels, weight_sum = cv2.split(cv2.GaussianBlur(weighted, (2 * round(2.5 * sigma) + 1,) * 2, sigma))
    return cv2.convertScaleAbs(cv2.merge([np.divide(channel, weight_sum) for channel in channels]))
