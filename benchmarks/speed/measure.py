"""Times runners in interleaved rounds, each in its own process, so that background load affects them equally."""

import logging
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from benchmarks.accuracy.scoring import Scorer
from benchmarks.meters import read_gpu_mb
from benchmarks.speed import worker
from benchmarks.speed.results import EAGER_TORCH, OVERLAY_1080P, VIDEO, RunnerResult, Workload
from benchmarks.speed.runners import Runner
from benchmarks.speed.timing import ROUND_COUNT, Timings
from convert.training.datasets import Sample
from edge.core.errors import SaliencyError
from edge.core.subprocess_runner import SubprocessWorker
from edge.core.types import Pixels

log = logging.getLogger("edge.bench")

RunnerFactory = Callable[[], Runner]


@dataclass(frozen=True)
class BenchmarkCase:
    row: RunnerResult
    prepare: Callable[[], RunnerFactory]  # does the untimed setup in this process; the factory runs in the subprocess
    has_same_network: bool = True


@dataclass(frozen=True)
class _RunnerProcess:
    row: RunnerResult
    process: SubprocessWorker
    masks: Pixels | None  # None if the runner has a different network

    def time_workload(self, workload: Workload, duration_seconds: float, is_gpu: bool) -> None:
        result = self.process.call(worker.time_workload, workload, duration_seconds, is_gpu)
        timings = self.row.timings.setdefault(workload, Timings())
        timings.rounds.append(result.durations_ms)
        if workload == OVERLAY_1080P and result.watts:
            self.row.joules = result.watts * timings.median.value / 1000

    def time_video(self, video_path: Path, duration_seconds: float) -> None:
        cost = self.process.call(worker.time_video_workload, video_path, duration_seconds)
        self.row.timings.setdefault(VIDEO, Timings()).rounds.append([cost.wall_ms])
        self.row.video_cpu_ms.rounds.append([cost.cpu_ms])

    def score_samples(self, samples: Sequence[Sample]) -> None:
        log.info("Scoring %s", self.row.name)
        scorer = Scorer()
        for sample in samples:
            image, ground_truth = sample.load()
            scorer.add_mask(self.process.call(worker.compute_mask, image), ground_truth)
        self.row.scores = scorer.compute_scores()


def measure_cases(
    cases: Sequence[BenchmarkCase],
    workloads: Sequence[Workload],
    duration_seconds: float,
    is_gpu: bool,
    samples: Sequence[Sample],
    video_path: Path,
) -> None:
    """Fill in each case's row. If a runner fails, its row records the error and the other runners continue."""
    runners: list[_RunnerProcess] = []

    def iter_live_runners() -> Iterator[_RunnerProcess]:
        return (runner for runner in runners if not runner.row.error)

    with ExitStack() as exit_stack:
        for case in cases:
            with _record_error(case.row):
                runners.append(_start_runner(case, is_gpu, exit_stack))
        eager_masks = next((runner.masks for runner in runners if runner.row.name == EAGER_TORCH), None)
        for runner in runners:
            if eager_masks is not None and runner.masks is not None:
                runner.row.mask_difference = float(np.abs(runner.masks / 255 - eager_masks / 255).mean())
        for round_index in range(ROUND_COUNT):
            log.info("Round %d of %d", round_index + 1, ROUND_COUNT)
            for workload in workloads:
                for runner in iter_live_runners():
                    with _record_error(runner.row):
                        runner.time_workload(workload, duration_seconds / ROUND_COUNT, is_gpu)
            for runner in iter_live_runners():
                with _record_error(runner.row):
                    runner.time_video(video_path, duration_seconds / 2)
        if samples:
            for runner in iter_live_runners():
                runner.score_samples(samples)


def _start_runner(case: BenchmarkCase, is_gpu: bool, exit_stack: ExitStack) -> _RunnerProcess:
    row = case.row
    log.info("Starting %s", row.name)
    create_runner = case.prepare()
    initial_gpu_mb = read_gpu_mb() if is_gpu else None
    launch_time = time.time()
    process = exit_stack.enter_context(closing(SubprocessWorker()))
    startup = process.call(worker.start_runner, create_runner, launch_time)
    memory = process.call(worker.measure_memory, initial_gpu_mb)
    row.detail = startup.detail
    row.startup_seconds = startup.first_mask_seconds
    row.host_mb = memory.host_mb
    row.gpu_mb = memory.gpu_mb
    return _RunnerProcess(row, process, startup.masks if case.has_same_network else None)


@contextmanager
def _record_error(row: RunnerResult) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # a third-party baseline can raise any type
        row.error = str(error) if isinstance(error, SaliencyError) else f"{type(error).__name__}: {error}"
