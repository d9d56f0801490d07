"""Gives each result its framing."""

from collections import deque
from fractions import Fraction
from typing import Generic, TypeVar

from edge.core.types import Box
from edge.frame_ops.framing import Framing
from edge.media.frame import Frame
from edge.postprocess.reframing.geometry import Window, compute_placement, create_trim_framing
from edge.postprocess.reframing.live_controller import LiveWindowController
from edge.postprocess.reframing.options import SUBJECT, ReframingOptions
from edge.postprocess.reframing.shot_planner import ShotPlanner
from edge.postprocess.reframing.subject import (
    STILL_HEADROOM,
    VIDEO_HEADROOM,
    SubjectFit,
    compute_bounding_box,
    fit_subject,
    list_secondary_regions,
)
from edge.postprocess.segmented_frame import SegmentedFrame
from edge.postprocess.tracker import CONFIRMATION_FRAME_COUNT

VIDEO_ALIGNMENT = 2  # 4:2:0 needs even sides

Result = TypeVar("Result", bound=SegmentedFrame)


def frame_still_image(result: SegmentedFrame, options: ReframingOptions) -> Framing:
    """With no subject, an aspect ratio gives the center of the image, and a trim gives all of it."""
    if options.crop == SUBJECT:
        return _trim_to_subject(result, options)
    layout = _Layout(result.origin, options, alignment=1)
    if result.target is None or options.crop is None:
        return layout.create_framing(layout.window.max_position / 2)
    return layout.create_framing(fit_subject(result, result.target, layout.window, STILL_HEADROOM).position)


def _trim_to_subject(result: SegmentedFrame, options: ReframingOptions) -> Framing:
    frame = result.origin
    bounds = Box(0, 0, *frame.size)
    if result.target is not None:
        regions = [result.target, *list_secondary_regions(result.regions, result.target)]
        box = compute_bounding_box([Box(*region.box) for region in regions])
        margin = options.get_margin_pixels(box.size)
        bounds = Box(box.x - margin, box.y - margin, box.width + 2 * margin, box.height + 2 * margin)
    return create_trim_framing(bounds, frame.size, options.output_size, frame.stream_info.pixel_aspect)


class _Layout:
    """All of a framing but the window's position."""

    def __init__(self, frame: Frame, options: ReframingOptions, alignment: int) -> None:
        self._pixel_aspect = frame.stream_info.pixel_aspect
        self._output_size = options.output_size
        if isinstance(options.crop, Fraction):
            display_ratio = options.crop
            self.window = Window.fit(frame.size, display_ratio / (self._pixel_aspect or 1), alignment)
        else:
            display_ratio = Fraction(*frame.size) * (self._pixel_aspect or 1)
            self.window = Window(frame.size, frame.size)
        self._placement = self._output_size and compute_placement(display_ratio, self._output_size, alignment)

    def create_framing(self, position: float) -> Framing:
        box = self.window.get_box(position)
        if self._output_size and self._placement:
            return Framing(box, self._output_size, self._placement)
        return Framing.from_box(box, self._pixel_aspect)


class Reframer(Generic[Result]):
    """Holds one video source's state. It must receive every result, in order.

    A file's results are buffered for look-ahead. Those of a live source, or of a file that `is_paced`, are not.
    """

    def __init__(self, options: ReframingOptions, is_paced: bool = False) -> None:
        options.require_video_support()
        self._options = options
        self._is_paced = is_paced
        self._layout: _Layout | None = None
        self._live_controller: LiveWindowController | None = None
        self._planner: ShotPlanner | None = None
        self._results: deque[Result] = deque()
        self._framings: deque[Framing] = deque()  # of the first of `_results`
        self._shot_frame_count = 0
        self._timestamp = 0.0

    def push(self, result: Result) -> list[tuple[Result, Framing]]:
        """Return the results whose framing is decided, oldest first."""
        frame = result.origin
        if self._layout is None or frame.size != self._layout.window.frame_size:
            self._finish_shot()
            self._layout = _Layout(frame, self._options, VIDEO_ALIGNMENT)
            self._live_controller = None
        elif result.shot_boundary:
            self._finish_shot()
        window = self._layout.window
        self._results.append(result)
        self._shot_frame_count += 1
        if window.max_position < VIDEO_ALIGNMENT:
            self._add_positions([0])
        elif frame.stream_info.is_live or self._is_paced:
            self._add_positions([self._advance_live_window(result, window)])
        else:
            self._planner = self._planner or ShotPlanner(window, float(frame.stream_info.frame_rate))
            self._add_positions(self._planner.add_frame(self._fit_subject(result, window)))
        if frame.is_last:
            return self.flush()
        # After a cut, the previous shot is released frame by frame, so that encoding still overlaps inference.
        return self._release_results(self._planner.lookahead if self._planner else 0)

    def flush(self) -> list[tuple[Result, Framing]]:
        """Return all results that are buffered."""
        self._finish_shot()
        return self._release_results(0)

    def _fit_subject(self, result: Result, window: Window) -> SubjectFit | None:
        """Until a shot's first track can be confirmed, its largest region is used as the target."""
        target = result.target
        if target is None and self._shot_frame_count < CONFIRMATION_FRAME_COUNT:
            target = next(iter(result.regions), None)
        return None if target is None else fit_subject(result, target, window, VIDEO_HEADROOM)

    def _advance_live_window(self, result: Result, window: Window) -> float:
        frame = result.origin
        elapsed_seconds = frame.timestamp - self._timestamp
        if elapsed_seconds <= 0:
            elapsed_seconds = float(1 / frame.stream_info.frame_rate)
        self._timestamp = frame.timestamp
        self._live_controller = self._live_controller or LiveWindowController(window)
        fit = self._fit_subject(result, window)
        velocity = result.target.velocity[window.axis] if result.target else 0.0
        return self._live_controller.update_position(None if fit is None else fit.position, velocity, elapsed_seconds)

    def _finish_shot(self) -> None:
        if self._planner:
            self._add_positions(self._planner.finish())
        self._planner = None
        self._shot_frame_count = 0

    def _add_positions(self, positions: list[float]) -> None:
        assert self._layout
        self._framings += map(self._layout.create_framing, positions)

    def _release_results(self, buffered_count: int) -> list[tuple[Result, Framing]]:
        release_count = min(len(self._results) - buffered_count, len(self._framings))
        return [(self._results.popleft(), self._framings.popleft()) for _ in range(release_count)]
