"""A frame with its mask and regions."""

import functools
from dataclasses import dataclass, field
from fractions import Fraction
from pathlib import Path

import cv2

from edge.backends.cuda.arrays import DeviceArray
from edge.core.overwrite import OverwritePolicy
from edge.core.types import Box, PathLike, Pixels, Size
from edge.frame_ops.base import FrameOps
from edge.frame_ops.cpu import CPU_FRAME_OPS
from edge.frame_ops.framing import Framing
from edge.inference.json_record import format_json_line, make_json_record
from edge.inference.result_image import write_result_image
from edge.media.frame import Frame
from edge.media.image import Image, to_host
from edge.media.image_writer import encode_image
from edge.postprocess.options import DetectionOptions
from edge.postprocess.regions import Region, assign_region_ids, find_frame_regions
from edge.postprocess.segmented_frame import compute_frame_mask
from edge.postprocess.tracker import TrackingResult
from edge.views import View, get_default_view_name, resolve_view
from edge.views.rendering import render_view

NOTEBOOK_MAX_SIDE = 800  # pixels, which keeps a saved notebook small


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """One frame of a stream with its mask. The mask is upsampled to the frame's size on first access."""

    origin: Frame
    coarse_mask: Pixels  # uint8, of the region of interest, before upsampling
    index: int = 0  # within its source
    source: int = 0  # the index of its source
    dropped: int = 0  # the number of live frames dropped so far
    latency: float = 0.0  # seconds from a live frame's arrival to its mask; for a file, the processing time
    reused: bool = False  # the frame was unchanged, so inference was skipped
    shot_boundary: bool = False  # the frame is the first after a cut, which ends every track
    refines_edges: bool = False
    detection_options: DetectionOptions = field(default_factory=DetectionOptions)
    tracking_result: TrackingResult | None = None  # None for a still image
    frame_ops: FrameOps = CPU_FRAME_OPS
    framing: Framing | None = None  # the crop and scaling that every view gets
    is_cropped: bool = False  # the `crop` option is set, which changes the default view

    @property
    def frame(self) -> Pixels:
        """uint8 BGR, upright. A frame that is in YUV or on the GPU is converted on first access."""
        return self.frame_ops.convert_to_bgr(self.origin)

    @property
    def size(self) -> Size:
        """The frame's width and height."""
        return self.origin.size

    @property
    def crop(self) -> Box | None:
        """The part of the frame that is rendered, in the frame's pixels. None without `crop` or `output_size`."""
        return self.framing.box if self.framing else None

    @property
    def output_size(self) -> Size:
        """The width and height of a rendered view."""
        return self.framing.output_size if self.framing else self.size

    @property
    def output_pixel_aspect(self) -> Fraction | None:
        return self.framing.pixel_aspect if self.framing else self.origin.stream_info.pixel_aspect

    @property
    def timestamp(self) -> float:
        """Seconds: a file's presentation time, or for a live source the time since its first frame."""
        return self.origin.timestamp

    @property
    def path(self) -> Path | None:
        """The file, if the frame is a still image or is of a video in a directory."""
        stream_info = self.origin.stream_info
        return self.origin.path or (Path(stream_info.name) if stream_info.directory else None)

    @property
    def page(self) -> int | None:
        """The page number from 1, if the file has several pages."""
        return self.origin.page

    @functools.cached_property
    def mask(self) -> Pixels:
        """uint8 at the frame's size, 255 where it is salient. It is never cropped."""
        if self.detection_options.roi is None and self.framing is None:
            return self.render("mask")  # which upsamples it on the GPU, if the frame is there
        return compute_frame_mask(self)

    @functools.cached_property
    def regions(self) -> list[Region]:
        """The connected components of the mask, largest first. An image's are numbered from 1."""
        if self.tracking_result:
            return self.tracking_result.regions
        return assign_region_ids(find_frame_regions(self.coarse_mask, self.size, self.detection_options))

    @property
    def target(self) -> Region | None:
        """The main subject. In a stream it changes only when it is lost, or another region clearly exceeds it."""
        return self.tracking_result.target if self.tracking_result else next(iter(self.regions), None)

    def render(self, view: View | str | None = None) -> Pixels:
        """Return the frame rendered as `view`, and cropped and scaled as the options specify.

        Args:
            view: A `View`, or the name of one. The default is "overlay" or, with the `crop` option, "original".
        """
        return to_host(self.render_image(self._resolve_view(view)))

    def render_on_gpu(self, view: View | str | None = None) -> DeviceArray:
        """Like `render`, but return an array on the GPU. The model must run on one."""
        return self.frame_ops.move_to_gpu(self.render_image(self._resolve_view(view)))

    def render_image(self, view: View, prefer_yuv: bool = False) -> Image:
        """Return the view in the memory where it was composited. An encoder sets `prefer_yuv`."""
        return render_view(self, view, prefer_yuv)

    def to_json(self) -> str:
        """Return the line that `--json` writes for this result, without its newline."""
        return format_json_line(make_json_record(self)).rstrip("\n")

    def save(self, path: PathLike, view: View | str | None = None) -> None:
        """Write the frame rendered as `view`, as the run command does. It never overwrites the result's input.

        Args:
            path: An image file, whose suffix selects the format.
            view: As for `render`.
        """
        policy = OverwritePolicy([self.path, self.origin.stream_info.name])
        write_result_image(Path(path), self, self._resolve_view(view), input_hash="", policy=policy)

    def __repr__(self) -> str:
        name = self.path or self.origin.stream_info.name
        page = f" page {self.page}" if self.page else ""
        position = f" frame {self.index} at {self.timestamp:.3f} s" if self.tracking_result else page
        target = self.target
        target_text = f"id {target.id} at {tuple(target.box)}, score {target.score:.2f}" if target else "None"
        crop = f", crop: {tuple(self.crop)}" if self.crop else ""
        return f"<Result: {name}{position}, {self.size}, regions: {len(self.regions)}, target: {target_text}{crop}>"

    def _repr_png_(self) -> bytes:
        """IPython's display protocol."""
        image = self.render()
        size = Size.from_shape(image.shape)
        if (scale := NOTEBOOK_MAX_SIDE / max(size)) < 1:
            scaled_size = Size(*(max(round(side * scale), 1) for side in size))
            image = cv2.resize(image, scaled_size, interpolation=cv2.INTER_AREA)
        return encode_image(image, ".png")

    def _resolve_view(self, view: View | str | None) -> View:
        return resolve_view(get_default_view_name(self.is_cropped) if view is None else view)
