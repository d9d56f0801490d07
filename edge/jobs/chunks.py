"""Schedules a directory job's tasks in chunks, locally or on Ray."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor, Future

from edge.jobs.tasks import FileTask, TaskResult


def split_into_chunks(tasks: Sequence[FileTask], max_image_count: int) -> Iterator[list[FileTask]]:
    """Each chunk is up to `max_image_count` images, or one video."""
    chunk: list[FileTask] = []
    for task in tasks:
        if chunk and (len(chunk) == max_image_count or task.is_video or chunk[0].is_video):
            yield chunk
            chunk = []
        chunk.append(task)
    if chunk:
        yield chunk


def process_in_order(
    executor: Executor,
    process_files: Callable[[list[FileTask]], list[TaskResult]],
    chunks: Iterable[list[FileTask]],
    max_pending_count: int,
) -> Iterator[TaskResult]:
    """Like `executor.map`, but with at most `max_pending_count` chunks submitted and not yet yielded."""
    futures: deque[Future[list[TaskResult]]] = deque()
    for chunk in chunks:
        futures.append(executor.submit(process_files, chunk))
        if len(futures) >= max_pending_count:
            yield from futures.popleft().result()
    for future in futures:
        yield from future.result()
