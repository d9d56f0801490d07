"""The functions that run in a runner's subprocess, one call at a time."""

import functools
import itertools
import tempfile
import time
import warnings
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from benchmarks.meters import PowerMeter, read_gpu_mb, read_peak_host_mb
from benchmarks.speed.results import FRAME_SIZES, MASK_1080P, OVERLAY_1080P, Operation, Workload
from benchmarks.speed.runners import Runner
from edge.core.types import Pixels
from edge.diagnostics.stage_timing import FrameCost, measure_frame_cost
from edge.model.samples import load_sample_images
from edge.sources.demo import SHOT_IMAGE_NAMES

WARM_UP_CALL_COUNT = 3  # per round: caches are cold, and the previous runner's threads may still be spinning
MIN_CALL_COUNT = 4  # per round
VIDEO_WARM_UP_FRAME_COUNT = 4  # per source; they include opening the file and its decoder

_runner: Runner  # set by `start_runner`


@dataclass(frozen=True)
class Startup:
    detail: str
    first_mask_seconds: float
    masks: Pixels  # of the 480p frames


@dataclass(frozen=True)
class RoundResult:
    durations_ms: list[float]
    watts: float | None


@dataclass(frozen=True)
class MemoryUse:
    host_mb: float
    gpu_mb: float | None


def load_frames(size_name: str) -> list[Pixels]:
    images = load_sample_images()
    return [cv2.resize(images[name], FRAME_SIZES[size_name]) for name in SHOT_IMAGE_NAMES]


_load_cached_frames = functools.cache(load_frames)  # every round uses the same frames


def start_runner(create_runner: Callable[[], Runner], launch_time: float) -> Startup:
    """`launch_time` is the wall-clock time at which this process was spawned."""
    global _runner
    warnings.simplefilter("ignore")
    _runner = create_runner()
    frames = load_frames("480p")
    compute_mask(frames[0])
    first_mask_seconds = time.time() - launch_time
    return Startup(_runner.detail, first_mask_seconds, np.stack([compute_mask(frame) for frame in frames]))


def compute_mask(frame: Pixels) -> Pixels:
    return _runner.compute_mask(frame)


def measure_memory(initial_gpu_mb: float | None) -> MemoryUse:
    """Return the peak memory use after computing masks and overlays at 1080p."""
    for workload in (MASK_1080P, OVERLAY_1080P):
        time_workload(workload, 0)
    if initial_gpu_mb is None or (gpu_mb := read_gpu_mb()) is None:
        return MemoryUse(read_peak_host_mb(), None)
    return MemoryUse(read_peak_host_mb(), gpu_mb - initial_gpu_mb)


def time_workload(workload: Workload, duration_seconds: float, is_gpu: bool = False) -> RoundResult:
    functions: dict[Operation, Callable[[Pixels], object]] = {
        Operation.NETWORK: lambda _: _runner.run_network(),
        Operation.MASK: _runner.compute_mask,
        Operation.OVERLAY: _runner.render_overlay,
    }
    function = functions[workload.operation]
    frames = _load_cached_frames(workload.size_name)
    warm_up(function, frames)
    with PowerMeter(is_gpu) as meter:
        durations_ms = time_calls(function, frames, duration_seconds)
    return RoundResult(durations_ms, meter.watts)


def time_video_workload(video_path: Path, duration_seconds: float) -> FrameCost:
    return time_video(functools.partial(_runner.process_video, video_path), duration_seconds)


def time_video(
    process_video: Callable[[Path], Generator[object, None, None]], duration_seconds: float, source_count: int = 1
) -> FrameCost:
    """Time the steady state for `duration_seconds`, or to the video's end. `process_video` takes the JSON path."""
    warm_up_count = VIDEO_WARM_UP_FRAME_COUNT * source_count

    def limit_duration(frames: Iterator[object]) -> Iterator[object]:
        yield from itertools.islice(frames, warm_up_count)
        deadline = time.perf_counter() + duration_seconds
        for frame_count, frame in enumerate(frames, 1):
            yield frame
            if frame_count >= MIN_CALL_COUNT and time.perf_counter() > deadline:
                return

    with tempfile.TemporaryDirectory() as directory, closing(process_video(Path(directory, "out.jsonl"))) as frames:
        return measure_frame_cost(limit_duration(frames), warm_up_count)


def warm_up(function: Callable[[Pixels], object], frames: list[Pixels]) -> None:
    for frame in frames[-WARM_UP_CALL_COUNT:]:
        function(frame)


def time_calls(function: Callable[[Pixels], object], frames: list[Pixels], duration_seconds: float) -> list[float]:
    """Cycle through `frames` for at least `duration_seconds`, and return the milliseconds of each call."""
    durations_ms: list[float] = []
    frame_cycle = itertools.cycle(frames)
    deadline = time.perf_counter() + duration_seconds
    while len(durations_ms) < MIN_CALL_COUNT or time.perf_counter() < deadline:
        frame = next(frame_cycle)
        start_time = time.perf_counter()
        function(frame)
        durations_ms.append(1000 * (time.perf_counter() - start_time))
    return durations_ms
