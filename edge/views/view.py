"""The registry of views, and `View`, the public class that selects and configures one."""

import functools
import os
import pkgutil

import cv2
import numpy as np

from edge.core.errors import InputError
from edge.core.types import Pixels, Size
from edge.frame_ops.cpu_composite import composite_bgr
from edge.postprocess.options import DEFAULT_MIN_AREA_FRACTION, DetectionOptions
from edge.postprocess.regions import assign_region_ids, find_regions
from edge.views.base import FrameSampler, Renderer
from edge.views.canvas import Canvas
from edge.views.colors import Bgr
from edge.views.original import OpaqueOriginal, Original
from edge.views.replace import BackgroundArgument

DEFAULT_VIEW = "overlay"
DEFAULT_CROP_VIEW = "original"
VIEWS = {
    "mask": "edge.views.mask:Mask",
    "overlay": "edge.views.overlay:Overlay",
    "boxes": "edge.views.boxes:Boxes",
    "cutout": "edge.views.cutout:Cutout",
    "blur": "edge.views.blur:Blur",
    "replace": "edge.views.replace:Replace",
    "original": "edge.views.original:Original",
}


class View:
    """A rendering mode for a frame and its mask, with its options.

    Args:
        name: "mask", "overlay", "boxes", "cutout", "blur", "replace" or "original".
        background: For "replace": a color ("#102030", a name or a BGR tuple), an image file or a BGR array.
            The default is green.
        tint: For "overlay" and "boxes": the subject's color.
        opacity: For "overlay" and "boxes": the tint's opacity, from 0 to 1.
        strength: For "blur": above 0 and at most 10. The default is 1.
        options: Any other fields of the view's renderer.

    Example:
        >>> import numpy as np
        >>> frame, mask = np.zeros((4, 6, 3), np.uint8), np.zeros((4, 6), np.uint8)
        >>> View("replace", background="#102030").render(frame, mask)[0, 0].tolist()
        [48, 32, 16]
    """

    def __init__(
        self,
        name: str = DEFAULT_VIEW,
        background: BackgroundArgument | None = None,
        *,
        tint: str | Bgr | None = None,
        opacity: float | None = None,
        strength: float | None = None,
        **options: object,
    ) -> None:
        renderer_type = load_renderer_type(name)
        option_names = renderer_type.get_option_names()
        if "background" in option_names:  # other views ignore it
            options["background"] = background
        options.update(tint=tint, opacity=opacity, strength=strength)
        options = {option_name: value for option_name, value in options.items() if value is not None}
        for option_name, value in options.items():
            if option_name not in option_names:
                raise InputError(f"View {name!r} does not accept {option_name}={value!r}. Remove {option_name}.")
        self.name = name
        self.renderer = renderer_type(**options)
        self._option_reprs = [f"{option_name}={_format_option(value)}" for option_name, value in options.items()]

    def __repr__(self) -> str:
        return f"View({', '.join([repr(self.name), *self._option_reprs])})"

    def to_opaque(self) -> "View":
        """Return the equivalent view for a format without alpha, in which a cutout's transparent pixels are black."""
        if isinstance(self.renderer, Original):
            opaque_view = View(self.name)
            opaque_view.renderer = OpaqueOriginal()
            return opaque_view
        return View("replace", "black") if self.renderer.has_alpha else self

    def render(self, frame: Pixels, mask: Pixels) -> Pixels:
        """Render on the CPU.

        Args:
            frame: uint8 BGR.
            mask: uint8, of the frame's size or smaller.

        Returns:
            Grayscale for "mask", BGRA for "cutout", and BGR for the others.
        """
        _validate_array("frame", frame, "HxWx3 (BGR)", channel_shape=(3,))
        _validate_array("mask", mask, "HxW", channel_shape=())
        sampler = FrameSampler(Size.from_shape(frame.shape), functools.partial(cv2.resize, frame))
        matte = self.renderer.compute_matte(mask, DetectionOptions.threshold, DEFAULT_MIN_AREA_FRACTION)
        image = composite_bgr(frame, self.renderer.compose(sampler, matte))
        if self.renderer.has_annotations:
            regions = assign_region_ids(find_regions(mask, sampler.size))
            self.renderer.annotate(Canvas(image), regions, next(iter(regions), None))
        return image


def _format_option(value: object) -> str:
    if isinstance(value, np.ndarray):
        return f"<{Size.from_shape(value.shape)} image>"
    return repr(os.fspath(value) if isinstance(value, os.PathLike) else value)


def _validate_array(name: str, array: object, shape_description: str, channel_shape: tuple[int, ...]) -> None:
    if not isinstance(array, np.ndarray):
        raise InputError(f"{name} must be a NumPy array, not {type(array).__name__}.")
    if array.dtype != np.uint8:
        raise InputError(f"{name} must have dtype uint8, not {array.dtype}. Scale it to 0..255 and convert it.")
    if array.ndim < 2 or array.shape[2:] != channel_shape or not array.size:
        raise InputError(
            f"{name} must have shape {shape_description}, not {array.shape}. Convert it with cv2.cvtColor."
        )


def get_default_view_name(is_cropped: bool) -> str:
    return DEFAULT_CROP_VIEW if is_cropped else DEFAULT_VIEW


def load_renderer_type(name: str) -> type[Renderer]:
    if name not in VIEWS:
        raise InputError(f"{name!r} is not a view name. Choose one of: {', '.join(VIEWS)}.")
    renderer_type: type[Renderer] = pkgutil.resolve_name(VIEWS[name])
    return renderer_type


def resolve_view(view: View | str) -> View:
    if not isinstance(view, View | str):
        raise InputError(f"view must be a View or the name of one, not {type(view).__name__}.")
    return view if isinstance(view, View) else _get_default_instance(view)


@functools.cache
def _get_default_instance(name: str) -> View:
    return View(name)
