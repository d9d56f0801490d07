"""Times the default configuration by view, by stage, by batch size and by source count."""

import functools
import statistics
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from benchmarks.speed.results import BatchCost
from benchmarks.speed.runners import run_json_stream
from benchmarks.speed.timing import ROUND_COUNT, Timings
from benchmarks.speed.worker import load_frames, time_calls, time_video, warm_up
from edge.core.types import Pixels
from edge.diagnostics.stage_timing import FrameCost, measure_stages
from edge.jobs.options import ModelOptions
from edge.postprocess.resampling import Edges
from edge.views import VIEWS

BATCH_SIZES = (1, 2, 4, 8)
SOURCE_COUNTS = (1, 2, 4, 8)
STREAM_ROUND_COUNT = 3


def measure_views(options: ModelOptions, duration_seconds: float) -> dict[str, Timings]:
    """Return the milliseconds from a 1080p frame to each view, the network included. The views are interleaved."""
    frames = load_frames("1080p")
    with options.open() as saliency, replace(options, edges=Edges.GUIDED).open() as guided_saliency:
        functions: dict[str, Callable[[Pixels], object]] = {
            view: functools.partial(saliency.render, view=view) for view in VIEWS
        }
        functions["mask, with guided edges"] = guided_saliency
        timings = {name: Timings() for name in functions}
        for _ in range(ROUND_COUNT):
            for name, function in functions.items():
                warm_up(function, frames)
                timings[name].rounds.append(time_calls(function, frames, duration_seconds / ROUND_COUNT))
    return timings


def measure_default_stages(options: ModelOptions, video_path: Path) -> dict[str, FrameCost]:
    with options.open() as saliency:
        return measure_stages(saliency, video_path)


def measure_batch_sizes(options: ModelOptions, duration_seconds: float) -> list[BatchCost]:
    return [_measure_batch_size(options, batch_size, duration_seconds) for batch_size in BATCH_SIZES]


def _measure_batch_size(options: ModelOptions, batch_size: int, duration_seconds: float) -> BatchCost:
    frames = load_frames("1080p")

    def measure_median_ms(function: Callable[[Pixels], object]) -> float:
        warm_up(function, frames)
        return statistics.median(time_calls(function, frames, duration_seconds / 2))

    with replace(options, batch_size=batch_size).open() as saliency:
        session = saliency.session
        network_ms = measure_median_ms(lambda _: session.forward_on_device())
        mask_ms = measure_median_ms(lambda frame: saliency.batch([frame] * batch_size))
        return BatchCost(batch_size, session.batch_size, network_ms / session.batch_size, mask_ms / batch_size)


def measure_source_counts(options: ModelOptions, video_path: Path, duration_seconds: float) -> dict[int, FrameCost]:
    """Stream copies of the video to JSON concurrently, in interleaved rounds. Return each count's median round."""
    rounds: dict[int, list[FrameCost]] = {count: [] for count in SOURCE_COUNTS}
    with options.open() as saliency:
        for _ in range(STREAM_ROUND_COUNT):
            for count, costs in rounds.items():
                process_videos = functools.partial(run_json_stream, saliency, [video_path] * count)
                costs.append(time_video(process_videos, duration_seconds, count))
    return {
        count: sorted(costs, key=lambda cost: cost.wall_ms)[STREAM_ROUND_COUNT // 2] for count, costs in rounds.items()
    }
