"""Renders a result as a view. The frame and its matte are reframed first, so a view sees only the output's pixels."""

import functools
from dataclasses import replace
from typing import Protocol

import cv2
import numpy as np

from edge.core.types import Box, Pixels
from edge.frame_ops.base import FrameOps
from edge.frame_ops.composition import LINEAR_CURVE, Composition
from edge.frame_ops.cpu_reframe import reframe_matte
from edge.frame_ops.framing import Framing, intersect_boxes
from edge.media.frame import Frame
from edge.media.image import Image, to_host
from edge.media.transparency import restore_alpha
from edge.postprocess.refinement import refine_matte
from edge.postprocess.regions import Region
from edge.postprocess.segmented_frame import SegmentedFrame, compute_frame_mask
from edge.views.base import FrameSampler, Renderer
from edge.views.canvas import Canvas
from edge.views.view import View


class RenderableFrame(SegmentedFrame, Protocol):
    @property
    def framing(self) -> Framing | None: ...

    @property
    def refines_edges(self) -> bool: ...

    @property
    def frame_ops(self) -> FrameOps: ...


def render_view(result: RenderableFrame, view: View, prefer_yuv: bool = False) -> Image:
    """Return the image in the memory where it was computed. An encoder sets `prefer_yuv`."""
    renderer = view.renderer
    if renderer.is_identity:
        framing = result.framing or Framing.from_box(Box(0, 0, *result.origin.size))
        image = result.frame_ops.reframe(result.origin, framing, prefer_yuv=prefer_yuv)
    else:
        frame = _reframe_origin(result, renderer)
        image = result.frame_ops.composite(frame, _compose_view(result, renderer, frame), prefer_yuv)
    if renderer.keeps_source_alpha and result.origin.alpha is not None:
        return _restore_source_alpha(to_host(image), _reframe_matte(result, result.origin.alpha))
    if not renderer.has_annotations:
        return image
    canvas = Canvas(image)
    regions = [_reframe_region(region, result.framing) for region in result.regions]
    target = result.target and _reframe_region(result.target, result.framing)
    renderer.annotate(canvas, [region for region in regions if region], target)
    return canvas.image


def _restore_source_alpha(image: Pixels, alpha: Pixels) -> Pixels:
    return restore_alpha(image if image.shape[2] == 4 else cv2.cvtColor(image, cv2.COLOR_BGR2BGRA), alpha)


def _reframe_origin(result: RenderableFrame, renderer: Renderer) -> Frame:
    """Black padding would darken a blurred background and the colors that are estimated along an outline."""
    if result.framing is None:
        return result.origin
    image = result.frame_ops.reframe(result.origin, result.framing, extends_edges=renderer.hides_background)
    return replace(result.origin, image=image)


def _compose_view(result: RenderableFrame, renderer: Renderer, frame: Frame) -> Composition:
    options = result.detection_options
    size = result.origin.size
    mask = result.coarse_mask if options.roi is None else compute_frame_mask(result)
    min_area_fraction = options.get_min_area(size) / (size.width * size.height)
    matte = renderer.compute_matte(mask, options.threshold, min_area_fraction)
    sampler = FrameSampler(frame.size, functools.partial(result.frame_ops.resize, frame))
    composition = renderer.compose(sampler, _reframe_matte(result, matte))
    if not (result.refines_edges and renderer.hides_background):
        return composition
    alpha = _refine_matte(result, composition.matte if result.framing is None else matte)
    return replace(composition, matte=_reframe_matte(result, alpha), alpha_curve=LINEAR_CURVE)


def _refine_matte(result: RenderableFrame, matte: Pixels) -> Pixels:
    image = result.frame_ops.convert_to_bgr(result.origin)
    if result.detection_options.roi is None:
        return refine_matte(image, matte)
    window = result.detection_options.get_window(result.origin.size)
    alpha = np.zeros_like(matte)  # with a region of interest, the matte has the frame's size
    window.crop(alpha)[:] = refine_matte(window.crop(image), window.crop(matte))
    return alpha


def _reframe_matte(result: RenderableFrame, matte: Pixels) -> Pixels:
    return matte if result.framing is None else reframe_matte(matte, result.origin.size, result.framing)


def _reframe_region(region: Region, framing: Framing | None) -> Region | None:
    """Return the region in output coordinates, or None if it is outside the crop."""
    if framing is None:
        return region
    visible_box = intersect_boxes(framing.box, Box(*region.box))
    if visible_box is None:
        return None
    scale_x, scale_y = framing.scale
    return replace(
        region,
        box=framing.map_box(visible_box),
        centroid=framing.map_point(*region.centroid),
        velocity=(region.velocity[0] * scale_x, region.velocity[1] * scale_y),
    )
