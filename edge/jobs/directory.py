"""Runs a job over image files and directories, locally or on Ray."""

import logging
import os
from collections.abc import Generator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import Any

from edge.backends.pool import MAX_CPU_SESSION_COUNT
from edge.core.errors import ClosedPipeError, InputError
from edge.core.overwrite import make_write_error, open_output, remove_partial_files
from edge.core.progress import ProgressBar
from edge.core.serialization import JsonObject
from edge.core.stdout import STANDARD_OUTPUT, reserve_stdout
from edge.core.system_info import count_usable_cores
from edge.jobs.chunks import process_in_order, split_into_chunks
from edge.jobs.tasks import FileTask, TaskResult
from edge.jobs.worker import FileWorker, JobOptions
from edge.sinks.jsonl import open_json_sink

log = logging.getLogger("edge.directory")

IO_THREAD_COUNT = 2  # extra threads, which read and write while every session is busy


def run_directory_job(
    tasks: Sequence[FileTask], options: JobOptions, json_path: Path | None = None, ray_address: str | None = None
) -> None:
    """A file that fails is logged and skipped. InputError is then raised after the other files are processed."""
    if ray_address is None:
        results = _run_locally(tasks, options)
    else:
        from edge.jobs.ray_cluster import run_on_ray

        results = run_on_ray(tasks, options, ray_address)
    has_outputs = any(task.output_path or task.writes_to_stdout for task in tasks)
    failed_count = 0
    up_to_date_count = 0
    with ExitStack() as exit_stack:
        if tasks[0].writes_to_stdout:
            exit_stack.enter_context(reserve_stdout())  # before a runtime can print
        json_writer = exit_stack.enter_context(_JsonWriter(json_path))
        exit_stack.enter_context(closing(results))
        for result in ProgressBar(results, total=len(tasks), unit=" files", delay=1):
            if result.error and len(tasks) == 1:
                raise InputError(result.error)
            if result.error:
                log.warning("Skipped: %s", result.error)
            if result.has_no_subject:
                warn_no_subject(result.task.input_path)
            if result.stdout_data:
                _write_image_to_stdout(result.stdout_data)
            failed_count += bool(result.error)
            up_to_date_count += result.is_up_to_date
            json_writer.write_records(result.json_records)
            if json_writer.is_reader_closed and not has_outputs:
                break
    if output_paths := [task.output_path for task in tasks if task.output_path]:
        remove_partial_files(output_paths)
        _log_summary(output_paths, failed_count, up_to_date_count)
    if failed_count:
        raise InputError(f"{failed_count} of {len(tasks)} files were skipped (see above). The others were processed.")


def warn_no_subject(image_path: Path) -> None:
    log.warning("No subject was found in %s. A lower --threshold or --min-area accepts weaker detections.", image_path)


class _JsonWriter:
    """Discards the records if there is no JSON output, or once its reader has closed it, as `head` does."""

    def __init__(self, path: Path | None) -> None:
        self._sink = open_json_sink(path) if path else None
        self.is_reader_closed = False

    def write_records(self, records: Sequence[JsonObject]) -> None:
        if self._sink is None or self.is_reader_closed:
            return
        try:
            for record in records:
                self._sink.write_record(record)
        except ClosedPipeError:
            self.is_reader_closed = True

    def __enter__(self) -> "_JsonWriter":
        return self

    def __exit__(self, *exception_info: Any) -> None:
        if self._sink:
            with suppress(ClosedPipeError):
                self._sink.__exit__(*exception_info)


def _write_image_to_stdout(data: bytes) -> None:
    try:
        with open_output(Path(STANDARD_OUTPUT)) as stream:
            if stream.isatty():
                raise InputError("-o - writes a PNG, but standard output is a terminal. Redirect it: -o - > out.png")
            stream.write(data)
    except OSError as error:
        raise make_write_error("standard output", error) from error


def _log_summary(output_paths: Sequence[Path], failed_count: int, up_to_date_count: int) -> None:
    output_directory = os.path.commonpath({path.parent for path in output_paths}) or "."
    written_count = len(output_paths) - failed_count - up_to_date_count
    summary = output_paths[0] if len(output_paths) == 1 else f"{written_count} files to {output_directory}"
    log.info("Wrote %s%s.", summary, f" ({up_to_date_count} already done)" if up_to_date_count else "")


def _run_locally(tasks: Sequence[FileTask], options: JobOptions) -> Generator[TaskResult, None, None]:
    worker = FileWorker(options, len(tasks))
    thread_count = max(worker.pool.size, min(count_usable_cores(), MAX_CPU_SESSION_COUNT)) + IO_THREAD_COUNT
    chunks = split_into_chunks(tasks, worker.saliency.batch_size)
    with worker.saliency, ThreadPoolExecutor(thread_count) as executor:
        try:
            yield from process_in_order(executor, worker.process_files, chunks, thread_count)
        finally:
            worker.stop_event.set()
