"""Runs a directory job on Ray. A chunk whose worker dies is retried file by file, and a file that fails is skipped."""

import functools
import logging
import math
import os
import queue
import signal
from collections.abc import Generator, Iterator, Mapping, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from unittest import mock

from edge.backends import AUTO, CPU, can_use_gpu
from edge.core import system_info
from edge.core.dependencies import require_extra
from edge.core.errors import BackendError, SaliencyError
from edge.jobs.chunks import process_in_order, split_into_chunks
from edge.jobs.tasks import FileTask, TaskResult
from edge.jobs.worker import FileWorker, JobOptions

CHUNK_SIZE = 16  # in images
MAX_PENDING_CHUNKS_PER_WORKER = 8
MAX_RETRY_COUNT = 2


def run_on_ray(tasks: Sequence[FileTask], options: JobOptions, address: str) -> Generator[TaskResult, None, None]:
    """Use one worker per GPU or, with none, per CPU. Every node must see the files at the same paths."""
    sigterm_handler = signal.getsignal(signal.SIGTERM)
    with require_extra("ray"):
        import ray
    address = address or "local"  # with no address, Ray would join any cluster that it finds
    is_local_jetson = address == "local" and bool(system_info.get_jetson_release()) and system_info.has_nvidia_gpu()
    try:
        with disable_usage_reporting():
            ray.init(
                address,
                num_gpus=1 if is_local_jetson else None,  # Ray counts GPUs through NVML, which omits an Orin's
                logging_level=logging.ERROR,
                log_to_driver=False,
                include_dashboard=False,
            )
    except (ConnectionError, ValueError, RuntimeError) as error:
        raise BackendError(f"Cannot connect to --ray {address}: {error}. Check it with: ray status") from error
    with ExitStack() as exit_stack:
        exit_stack.callback(ray.shutdown)
        signal.signal(signal.SIGTERM, sigterm_handler)  # Ray's own handler prints a native stack trace
        plan = plan_workers(ray.cluster_resources(), options.model.backend)
        model = replace(options.model, backend=plan.backend, threads=1)
        executor = ThreadPoolExecutor(plan.worker_count)
        exit_stack.callback(executor.shutdown, cancel_futures=True)
        workers = exit_stack.enter_context(closing(_WorkerPool(replace(options, model=model), plan)))
        chunks = split_into_chunks(tasks, CHUNK_SIZE * math.ceil((model.batch_size or 1) / CHUNK_SIZE))
        max_pending_count = MAX_PENDING_CHUNKS_PER_WORKER * plan.worker_count
        yield from process_in_order(executor, workers.process_files, chunks, max_pending_count)


@dataclass(frozen=True)
class WorkerPlan:
    worker_count: int
    uses_gpus: bool
    backend: str


def plan_workers(resources: Mapping[str, float], backend: str) -> WorkerPlan:
    """Ray does not hide GPUs from a worker that reserves none, so such a worker must not choose a GPU backend."""
    gpu_count = int(resources.get("GPU", 0))
    if gpu_count and can_use_gpu(backend):
        return WorkerPlan(gpu_count, True, backend)
    if backend != AUTO and can_use_gpu(backend):
        raise BackendError(
            f"--backend {backend} needs a GPU, and Ray counts none. Start it with: ray start --num-gpus=N"
        )
    return WorkerPlan(max(int(resources.get("CPU", 1)), 1), False, CPU if backend == AUTO else backend)


@contextmanager
def disable_usage_reporting() -> Iterator[None]:
    """Start Ray head nodes without their API server process.

    With no dashboard, that process only collects usage statistics. It queries the cloud providers' metadata addresses
    even if RAY_USAGE_STATS_ENABLED is 0, and Ray has no option that omits it.
    """
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    with mock.patch("ray._private.services.start_api_server", return_value=("", None)):
        yield


class _WorkerPool:
    """Ray actors, each with one chunk at a time. Unlike a reused task worker, an actor keeps the GPU that it opened."""

    def __init__(self, options: JobOptions, plan: WorkerPlan) -> None:
        import ray

        resources = {"num_gpus": 1, "num_cpus": 0} if plan.uses_gpus else {"num_cpus": 1}
        self._start_actor = functools.partial(ray.remote(**resources)(RayWorker).remote, options, Path.cwd())
        self._worker_count = plan.worker_count
        self._idle_actors: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self._actors: list[Any] = []
        self._is_closed = False
        for _ in range(plan.worker_count):
            self._add_actor()

    def process_files(self, chunk: Sequence[FileTask], retry_count: int = MAX_RETRY_COUNT) -> list[TaskResult]:
        import ray

        actor = self._idle_actors.get()
        if self._is_closed:
            raise CancelledError
        try:
            results: list[TaskResult] | Exception = actor.process_files.remote(chunk).future().result()
        except ray.exceptions.RayTaskError:
            raise
        except ray.exceptions.RayError:  # the worker or its node died
            if self._is_closed:
                raise
            self._add_actor()
            if retry_count:
                return [result for task in chunk for result in self.process_files([task], retry_count - 1)]
            return [
                TaskResult(task, error=f"{task.input_path} crashes its worker. It may need more memory.")
                for task in chunk
            ]
        self._idle_actors.put(actor)
        if isinstance(results, Exception):
            raise results
        return results

    def close(self) -> None:
        """Unblock every thread that is in `process_files`."""
        import ray

        self._is_closed = True
        for _ in range(self._worker_count):
            self._idle_actors.put(None)
        for actor in self._actors:
            ray.kill(actor)

    def _add_actor(self) -> None:
        """The actor becomes idle only when Ray has scheduled it, which may never happen on a shared cluster."""
        actor = self._start_actor()
        self._actors.append(actor)
        actor.process_files.remote([]).future().add_done_callback(lambda _: self._idle_actors.put(actor))


class RayWorker:
    def __init__(self, options: JobOptions, working_directory: Path) -> None:
        self._options = options
        self._file_worker: FileWorker | None = None
        if working_directory.is_dir():  # relative paths are resolved as in the driver process
            os.chdir(working_directory)

    def process_files(self, tasks: Sequence[FileTask]) -> list[TaskResult] | Exception:
        """User errors are returned as values, because Ray would print their tracebacks."""
        try:
            self._file_worker = self._file_worker or FileWorker(self._options, max_concurrency=1)
            return self._file_worker.process_files(tasks)
        except (SaliencyError, OSError) as error:
            return error
