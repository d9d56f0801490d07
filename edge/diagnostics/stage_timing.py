"""Times each stage of the frame path in isolation."""

import functools
import itertools
import tempfile
import time
from collections.abc import Iterable
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

import av
import cv2
import numpy as np

from edge.core.types import Size
from edge.inference.frame_processor import run_inference
from edge.inference.result import Result
from edge.inference.saliency import Saliency
from edge.media.image import to_host
from edge.sinks import open_sink
from edge.sinks.encoder import open_video_track
from edge.sources.demo import DEMO_FRAME_RATE, generate_demo_frames
from edge.sources.registry import parse_source
from edge.views import resolve_view

T = TypeVar("T")
SAMPLE_FRAME_COUNT = 48
MAX_DECODED_FRAME_COUNT = 480  # more than the sample, so that a decoder's read-ahead does not distort its time


@dataclass(frozen=True)
class FrameCost:
    """Mean milliseconds per frame. CPU time is summed over all threads."""

    wall_ms: float
    cpu_ms: float


def measure_frame_cost(frames: Iterable[object], warm_up_count: int = 1) -> FrameCost:
    """Consume `frames`, a lazy iterable with more than `warm_up_count` items, and time all after those."""
    iterator = iter(frames)
    for _ in range(warm_up_count):
        next(iterator)
    wall_start = time.perf_counter()
    cpu_start = time.process_time()
    frame_count = max(sum(1 for _ in iterator), 1)
    cpu_seconds = time.process_time() - cpu_start
    return FrameCost(1000 * (time.perf_counter() - wall_start) / frame_count, 1000 * cpu_seconds / frame_count)


def measure_stages(saliency: Saliency, video_path: Path) -> dict[str, FrameCost]:
    """Return the cost of each stage from a video file to an H.264 overlay, in order."""
    costs = {}

    def run_stage(name: str, outputs: Iterable[T]) -> list[T]:
        timed_outputs, retained_outputs = itertools.tee(outputs)
        costs[name] = measure_frame_cost(timed_outputs)
        return list(retained_outputs)

    source = parse_source(video_path)
    with closing(source.read_frames(saliency.frame_ops)) as decoded:
        costs["decode"] = measure_frame_cost(itertools.islice(decoded, MAX_DECODED_FRAME_COUNT))
    with closing(source.read_frames(saliency.frame_ops)) as decoded:
        frames = list(itertools.islice(decoded, SAMPLE_FRAME_COUNT))
    processor = saliency.create_processor(saliency.detection_options, is_video=True, smooth=True, reuse=True)
    pool = saliency.session_pools.single_pool
    preprocessed = run_stage("resize", map(processor.preprocess, frames))
    inferences = run_stage("network", (run_inference(pool, [frame])[0] for frame in preprocessed))
    results = run_stage("postprocess", map(processor.postprocess, preprocessed, inferences, itertools.count()))
    draw = functools.partial(Result.render_image, view=resolve_view("overlay"), prefer_yuv=True)
    costs["draw"] = measure_frame_cost(map(draw, results))  # keeping the images would add the cost of fresh memory
    images = list(map(draw, results))
    with tempfile.TemporaryDirectory() as directory:
        track = open_video_track(
            lambda: av.open(f"{directory}/out.mkv", "w"), results[0], images[0], keyframe_interval_seconds=2
        )
        with track.container:
            costs["encode"] = measure_frame_cost(map(track.encode, frames[1:], images[1:]), warm_up_count=0)
            track.finish()
    return costs


def write_demo_video(path: Path, size: Size, frame_count: int) -> Path:
    """Write the demo clip, whose camera moves in every frame, as H.264."""
    empty_mask = np.zeros((1, 1), np.uint8)
    with open_sink(path) as sink:
        for index, frame in zip(range(frame_count), itertools.cycle(generate_demo_frames())):
            image = cv2.resize(to_host(frame.image), size)
            sink.write(Result(replace(frame, image=image, timestamp=index / DEMO_FRAME_RATE), empty_mask))
    return path
