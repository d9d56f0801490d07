"""The short benchmark in a bug report."""

import tempfile
from dataclasses import asdict
from pathlib import Path

from edge.core.serialization import JsonObject
from edge.core.types import Size
from edge.diagnostics.stage_timing import measure_frame_cost, measure_stages, write_demo_video
from edge.inference.saliency import Saliency

FRAME_SIZE = Size(1920, 1080)
FRAME_COUNT = 96
WARM_UP_FRAME_COUNT = 8


def run_benchmark() -> JsonObject:
    """Time the default model on a generated video. No camera or file of the user's is opened."""
    with tempfile.TemporaryDirectory() as directory, Saliency() as saliency:
        video_path = write_demo_video(Path(directory, "demo.mp4"), FRAME_SIZE, FRAME_COUNT)
        stages = measure_stages(saliency, video_path)
        stream = measure_frame_cost(saliency.stream(video_path, reuse=False), WARM_UP_FRAME_COUNT)
        return {
            "model": saliency.description,
            "frame_size": str(FRAME_SIZE),
            "stream": asdict(stream),
            "stages": {name: asdict(cost) for name, cost in stages.items()},
        }
