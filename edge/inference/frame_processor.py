"""Preprocessing and postprocessing of one source's frames."""

import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from edge.backends.pool import SessionPool
from edge.core.errors import InputError
from edge.core.images import resize_to_network_input
from edge.core.types import Floats, Pixels, Size
from edge.frame_ops.base import FrameOps
from edge.frame_ops.framing import Framing
from edge.inference.result import Result
from edge.inference.source_options import SourceOptions
from edge.media.frame import Frame
from edge.postprocess.change_detection import ChangeDetector
from edge.postprocess.empty_scene import EmptySceneFilter
from edge.postprocess.refinement import MIN_REFINED_PIXELS
from edge.postprocess.reframing.reframer import Reframer, frame_still_image
from edge.postprocess.regions import find_frame_regions
from edge.postprocess.resampling import Edges, apply_guided_filter, get_guide_size, quantize_probabilities
from edge.postprocess.shot_detection import ShotDetector
from edge.postprocess.smoothing import TemporalSmoother
from edge.postprocess.tracker import Tracker

SCENE_MISMATCH_FRAME_LIMIT = 5  # video frames that mismatch the empty scene before it is ignored
_ASPECT_RATIO_TOLERANCE = 0.02


@dataclass(frozen=True)
class ProcessingOptions:
    """The options that every source shares."""

    input_size: Size
    edges: Edges
    frame_ops: FrameOps
    smooth: bool = False
    reuse: bool = False
    pace: bool = False


@dataclass(frozen=True)
class PreprocessedFrame:
    frame: Frame
    network_input: Pixels
    is_unchanged: bool  # the previous probabilities are reused, without inference
    duration_seconds: float
    empty_scene: EmptySceneFilter | None = None


@dataclass(frozen=True)
class Inference:
    probabilities: Floats
    duration_seconds: float  # of its whole batch


def run_inference(pool: SessionPool, frames: Sequence[PreprocessedFrame]) -> list[Inference]:
    with pool.acquire() as session:
        start_time = time.monotonic()
        batch = session.infer([frame.network_input for frame in frames])
        duration_seconds = time.monotonic() - start_time
    return [Inference(probabilities, duration_seconds) for probabilities in batch]


def _attach_framings(pairs: Sequence[tuple[Result, Framing]]) -> list[Result]:
    return [replace(result, framing=framing) for result, framing in pairs]


class FrameProcessor:
    """Computes a frame's result: `preprocess`, `run_inference` unless the frame is unchanged, and `postprocess`.

    For a video, both methods must receive the frames in timestamp order, and `reframe_result` must then receive each
    result. If `is_video` is False, the processor is stateless and thread-safe, and `postprocess` reframes the result.
    """

    def __init__(
        self, options: ProcessingOptions, source_options: SourceOptions, is_video: bool, source_index: int = 0
    ) -> None:
        self._options = options
        self._detection_options = source_options.detection
        self._reframing_options = source_options.reframing
        self._is_video = is_video
        self._source_index = source_index
        self._smoother = TemporalSmoother() if is_video and options.smooth else None
        self._change_detector = ChangeDetector() if is_video and options.reuse else None
        self._shot_detector = ShotDetector() if is_video else None
        self._tracker = Tracker() if is_video else None
        reframes_video = is_video and self._reframing_options.is_enabled
        self._reframer = Reframer[Result](self._reframing_options, options.pace) if reframes_video else None
        self._empty_scenes: dict[Size, EmptySceneFilter] = {}  # for the latest frame size
        self._empty_scene_lock = threading.Lock()  # concurrent still images share a filter
        self._latest_probabilities: Floats | None = None  # without the empty scene, and not smoothed

    def process(self, frames: Sequence[Frame], pool: SessionPool, first_index: int = 0) -> list[Result]:
        """Run all three steps in the calling thread, with the frames as one batch."""
        preprocessed = [self.preprocess(frame) for frame in frames]
        inferences = iter(run_inference(pool, [frame for frame in preprocessed if not frame.is_unchanged]))
        return [
            self.postprocess(frame, None if frame.is_unchanged else next(inferences), index)
            for index, frame in enumerate(preprocessed, first_index)
        ]

    def preprocess(self, frame: Frame) -> PreprocessedFrame:
        """Raise `InputError` if the detection options do not fit the frame's size."""
        start_time = time.monotonic()
        empty_scene = self._get_empty_scene(frame)
        image = self._options.frame_ops.resize(
            frame, self._options.input_size, self._detection_options.get_window(frame.size)
        )
        is_unchanged = bool(self._change_detector and self._change_detector.is_unchanged(image, frame.timestamp))
        return PreprocessedFrame(frame, image, is_unchanged, time.monotonic() - start_time, empty_scene)

    def postprocess(
        self, preprocessed: PreprocessedFrame, inference: Inference | None, index: int, dropped_count: int = 0
    ) -> Result:
        """`inference` is None for a frame that is unchanged."""
        start_time = time.monotonic()
        frame = preprocessed.frame
        is_shot_boundary = self._detect_shot_boundary(preprocessed)
        if is_shot_boundary:
            self._reset_history()
        probabilities = self._filter_probabilities(preprocessed, inference)
        if self._options.edges is Edges.GUIDED:
            window = self._detection_options.get_window(frame.size)
            guide_image = self._options.frame_ops.resize(frame, get_guide_size(window.size), window)
            probabilities = apply_guided_filter(probabilities, guide_image)
        mask = quantize_probabilities(probabilities)
        tracking_result = None
        if self._tracker:
            tracking_result = self._tracker.update(
                find_frame_regions(mask, frame.size, self._detection_options), frame.timestamp
            )
        end_time = time.monotonic()
        if frame.stream_info.is_live:
            latency = end_time - frame.arrival_time
        else:  # the time that a file's frame spends in a queue is not latency
            inference_seconds = inference.duration_seconds if inference else 0
            latency = preprocessed.duration_seconds + inference_seconds + end_time - start_time
        result = Result(
            frame,
            mask,
            index,
            self._source_index,
            dropped_count,
            latency,
            reused=inference is None,
            shot_boundary=is_shot_boundary,
            refines_edges=self._should_refine_edges(frame),
            detection_options=self._detection_options,
            tracking_result=tracking_result,
            frame_ops=self._options.frame_ops,
            is_cropped=self._reframing_options.crop is not None,
        )
        if self._reframing_options.is_enabled and not self._is_video:
            return replace(result, framing=frame_still_image(result, self._reframing_options))
        return result

    def reframe_result(self, result: Result) -> list[Result]:
        """Return the results whose crop is decided, in order. A file's are delayed for look-ahead, until `flush`."""
        return _attach_framings(self._reframer.push(result)) if self._reframer else [result]

    def flush(self) -> list[Result]:
        return _attach_framings(self._reframer.flush()) if self._reframer else []

    def mark_clock_discontinuity(self) -> None:
        """Call this before a frame whose timestamp is only an estimate."""
        if self._tracker:
            self._tracker.mark_clock_discontinuity()

    def _detect_shot_boundary(self, preprocessed: PreprocessedFrame) -> bool:
        if self._shot_detector is None or preprocessed.is_unchanged:
            return False
        image = preprocessed.network_input
        if self._detection_options.roi is not None:  # one object can replace the content of a region of interest
            image = self._options.frame_ops.resize(preprocessed.frame, self._options.input_size)
        return self._shot_detector.is_shot_boundary(image)

    def _reset_history(self) -> None:
        if self._smoother:
            self._smoother.reset()
        if self._tracker:
            self._tracker.end_tracks()

    def _should_refine_edges(self, frame: Frame) -> bool:
        """Refinement runs on the CPU, so it would have to download a frame that is on the GPU."""
        if self._is_video or self._options.edges is Edges.BILINEAR or not isinstance(frame.image, np.ndarray):
            return False
        window = self._detection_options.get_window(frame.size)
        return window.width * window.height >= MIN_REFINED_PIXELS

    def _filter_probabilities(self, preprocessed: PreprocessedFrame, inference: Inference | None) -> Floats:
        """Remove the empty scene, and smooth over time."""
        if inference is None:
            previous = self._latest_probabilities
            assert previous is not None
            return self._smoother.smooth_unchanged_frame(previous) if self._smoother else previous
        probabilities = inference.probabilities
        if preprocessed.empty_scene:
            with self._empty_scene_lock:
                probabilities = preprocessed.empty_scene.filter_probabilities(preprocessed.network_input, probabilities)
        self._latest_probabilities = probabilities
        return self._smoother(preprocessed.network_input, probabilities) if self._smoother else probabilities

    def _get_empty_scene(self, frame: Frame) -> EmptySceneFilter | None:
        image = self._detection_options.empty_scene
        if image is None:
            return None
        size = frame.size
        empty_scene = self._empty_scenes.get(size)
        if empty_scene is None:
            image_size = Size.from_shape(image.shape)
            if abs(image_size.width * size.height / (image_size.height * size.width) - 1) > _ASPECT_RATIO_TOLERANCE:
                raise InputError(
                    f"empty_scene is {image_size}, but the frame is {size}, which has a different aspect ratio. "
                    "Capture the empty scene with the same camera and mode."
                )
            window_image = self._detection_options.get_window(size).crop(cv2.resize(image, size))
            mismatch_limit = SCENE_MISMATCH_FRAME_LIMIT if self._is_video else 1
            network_input = resize_to_network_input(window_image, self._options.input_size)
            empty_scene = EmptySceneFilter(network_input, frame.stream_info.name, mismatch_limit)
            self._empty_scenes = {size: empty_scene}
        return empty_scene
