"""Times whole commands from start to exit."""

import importlib.util
import itertools
import shutil
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

import cv2

from benchmarks.speed.results import FRAME_SIZES, REMBG, CommandResult
from edge import InputError, write_picture
from edge.diagnostics.stage_timing import write_demo_video
from edge.jobs.options import ModelOptions
from edge.media.image import to_host
from edge.sinks.encoder import X264_OPTIONS
from edge.sources.demo import generate_demo_frames
from edge.sources.registry import parse_source

RUN_COUNT = 3
MIN_FRAME_COUNT = 8
GPU_LENGTH_FACTOR = 8  # a GPU would finish the CPU's video in a fraction of a second
FRAMES_PER_BENCHMARK_SECOND = 100  # times --seconds, the length of a generated job
_REMBG_SCRIPT = """
import pathlib, sys, rembg
session = rembg.new_session("u2netp")
source = pathlib.Path(sys.argv[1])
for path in sorted(source.iterdir()) if source.is_dir() else [source]:
    pathlib.Path(f"out/{path.stem}.png").write_bytes(rembg.remove(path.read_bytes(), session=session))
"""


@dataclass(frozen=True)
class Video:
    path: Path
    description: str


@dataclass(frozen=True)
class _Job:
    name: str
    run_arguments: Sequence[str]
    alternative_name: str = ""
    alternative_argv: Sequence[str] = ()


def time_commands(options: ModelOptions, directory: Path, duration_seconds: float, video: Video) -> list[CommandResult]:
    """Time each job with a warm cache, alternating between the run command and the alternative tool."""
    results = []
    for job in _prepare_jobs(directory, _compute_frame_count(duration_seconds), video):
        result = CommandResult(job.name, alternative_name=job.alternative_name)
        argv = [sys.executable, "-m", "edge.run_camera", *job.run_arguments, "--headless", *_format_options(options)]
        try:
            for _ in range(RUN_COUNT):
                result.timings.rounds.append([_time_command(argv, directory)])
                if job.alternative_argv:
                    result.alternative_timings.rounds.append([_time_command(job.alternative_argv, directory)])
        except subprocess.CalledProcessError as error:
            last_line = error.stderr.strip().rpartition("\n")[2]
            result.error = last_line or f"The command exited with status {error.returncode}."
        results.append(result)
    return results


def prepare_video(user_video: Path | None, directory: Path, duration_seconds: float, is_gpu: bool) -> Video:
    if user_video:
        with closing(parse_source(user_video).read_frames()) as frames:
            frame_count = sum(1 for _ in itertools.islice(frames, MIN_FRAME_COUNT))
        if frame_count < MIN_FRAME_COUNT:
            raise InputError(f"--video {user_video} has {frame_count} frames. Use one with at least {MIN_FRAME_COUNT}.")
        return Video(user_video.absolute(), user_video.name)
    frame_count = _compute_frame_count(duration_seconds * (GPU_LENGTH_FACTOR if is_gpu else 1))
    path = write_demo_video(directory / "1080p.mp4", FRAME_SIZES["1080p"], frame_count)
    return Video(path, f"{frame_count} frames of 1080p from a moving camera")


def _compute_frame_count(duration_seconds: float) -> int:
    return max(MIN_FRAME_COUNT, round(FRAMES_PER_BENCHMARK_SECOND * duration_seconds))


def _prepare_jobs(directory: Path, frame_count: int, video: Video) -> list[_Job]:
    image_count = max(4, frame_count // 4)
    images = itertools.cycle(to_host(frame.image) for frame in generate_demo_frames())
    write_picture(directory / "photo.jpg", cv2.resize(next(images), FRAME_SIZES["1080p"]))
    for index in range(image_count):
        write_picture(directory / f"photos/{index}.jpg", next(images))
    video_path = str(video.path)
    overlay_job = _Job(f"{video.description}, to overlay video", [video_path, "-o", "out/video.mp4"])
    if shutil.which("ffmpeg"):
        x264 = [argument for name, value in X264_OPTIONS.items() for argument in (f"-{name}", value)]
        argv = ["ffmpeg", "-v", "error", "-i", video_path, "-c:v", "libx264", *x264, "-c:a", "copy", "out/video.mp4"]
        overlay_job = replace(overlay_job, alternative_name="FFmpeg, only encoding it again", alternative_argv=argv)
    return [
        _make_cutout_job("One 1080p JPEG to a cutout", "photo.jpg", "out/photo.png"),
        _make_cutout_job(f"{image_count} JPEGs of 480p to cutouts", "photos", "out/"),
        _Job(f"{video.description}, to JSON", [video_path, "--json", "out/regions.jsonl"]),
        overlay_job,
        _Job(f"{video.description}, to 9:16 video", [video_path, "--crop", "9:16", "-o", "out/video.mp4"]),
    ]


def _make_cutout_job(name: str, source: str, output: str) -> _Job:
    run_arguments = [source, "-o", output, "--view", "cutout"]
    if importlib.util.find_spec("rembg"):
        return _Job(name, run_arguments, REMBG, [sys.executable, "-c", _REMBG_SCRIPT, source])
    return _Job(name, run_arguments)


def _format_options(options: ModelOptions) -> list[str]:
    values = {"--model": options.model, "--backend": options.backend, "--input-size": options.input_size}
    return [str(argument) for flag, value in values.items() if value for argument in (flag, value)]


def _time_command(argv: Sequence[str], directory: Path) -> float:
    shutil.rmtree(directory / "out", ignore_errors=True)
    (directory / "out").mkdir()
    start_time = time.perf_counter()
    subprocess.run(argv, cwd=directory, check=True, capture_output=True, text=True, stdin=subprocess.DEVNULL)
    return time.perf_counter() - start_time
