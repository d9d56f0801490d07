"""Processes the files of a directory job, locally or in a Ray actor."""

import errno
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from typing import NamedTuple

import cv2

from edge.core.errors import InputError
from edge.core.overwrite import replace_atomically
from edge.inference.frame_processor import Inference, PreprocessedFrame, run_inference
from edge.inference.json_record import make_json_record
from edge.inference.result_image import encode_result, write_result_image
from edge.jobs.options import ModelOptions
from edge.jobs.resume import ResumeHasher
from edge.jobs.tasks import FileTask, TaskResult
from edge.media.frame import StreamInfo
from edge.media.output_tag import format_tag
from edge.sinks import parse_output
from edge.sources.files import read_image_frame
from edge.views import View

_FILE_SYSTEM_ERRNOS = (errno.ENOSPC, errno.EDQUOT, errno.EROFS)  # every later file would fail too


@dataclass(frozen=True)
class JobOptions:
    model: ModelOptions
    view: View
    collect_regions: bool = False
    smooth: bool = True
    reuse: bool = True
    audio: bool | None = None


class _PendingImage(NamedTuple):
    task_result: TaskResult
    preprocessed: PreprocessedFrame
    resume_hash: str


class FileWorker:
    """Thread-safe, so that reading and writing overlap inference. An output that is up to date is not written again."""

    def __init__(self, options: JobOptions, max_concurrency: int) -> None:
        self._options = options
        self.saliency = options.model.open()
        self.pool = self.saliency.session_pools.get_pool(max_concurrency)
        self.stop_event = threading.Event()  # aborts the videos that are in progress
        self._hasher = ResumeHasher(self.saliency, options.view, options.smooth, options.reuse, options.audio)

    def process_files(self, tasks: Sequence[FileTask]) -> list[TaskResult]:
        """The images among `tasks` are inferred as one batch."""
        task_results = [TaskResult(task, error=task.error) for task in tasks]
        images = []
        for task, task_result in zip(tasks, task_results, strict=True):
            if task.error:
                continue
            with _record_errors(task_result):
                resume_hash = self._hasher.compute_hash(task.input_file) if task.output_path else ""
                task_result.is_up_to_date = self._hasher.is_up_to_date(task, resume_hash)
                if task_result.is_up_to_date and not self._options.collect_regions:
                    continue
                if task.is_video:
                    self._process_video(task_result, resume_hash)
                else:
                    images.append(_PendingImage(task_result, self._preprocess_image(task), resume_hash))
        if images:
            inferences = run_inference(self.pool, [image.preprocessed for image in images])
            for image, inference in zip(images, inferences, strict=True):
                with _record_errors(image.task_result):
                    self._postprocess_image(image, inference)
        return task_results

    def _preprocess_image(self, task: FileTask) -> PreprocessedFrame:
        frame = read_image_frame(task.input_file, 0, StreamInfo(str(task.input_path)))
        return self.saliency.image_processor.preprocess(frame)

    def _postprocess_image(self, image: _PendingImage, inference: Inference) -> None:
        task = image.task_result.task
        result = self.saliency.image_processor.postprocess(image.preprocessed, inference, task.index)
        image.task_result.has_no_subject = not result.regions
        if task.output_path and not image.task_result.is_up_to_date:
            write_result_image(task.output_path, result, self._options.view, image.resume_hash, task.overwrite_policy)
        if task.writes_to_stdout:
            image.task_result.stdout_data = encode_result(result, self._options.view)
        if self._options.collect_regions:
            image.task_result.json_records.append(make_json_record(result))

    def _process_video(self, task_result: TaskResult, resume_hash: str) -> None:
        from edge.sinks.video import VideoSink

        task = task_result.task
        with ExitStack() as exit_stack:
            sink = None
            if task.output_path and not task_result.is_up_to_date:
                view = parse_output(task.output_path).select_view(self._options.view)
                partial_path = exit_stack.enter_context(replace_atomically(task.output_path, task.overwrite_policy))
                sink = VideoSink(partial_path, view, format_tag(resume_hash), final_path=task.output_path)
                exit_stack.enter_context(sink)
            options = self._options
            results = self.saliency.stream(
                task.input_path, smooth=options.smooth, reuse=options.reuse, audio=options.audio
            )
            for result in exit_stack.enter_context(closing(results)):
                if self.stop_event.is_set():
                    raise InputError(f"{task.input_path} was interrupted.")
                if sink:
                    sink.write(result)
                if self._options.collect_regions:
                    task_result.json_records.append({**make_json_record(result), "file": str(task.input_path)})


@contextmanager
def _record_errors(task_result: TaskResult) -> Iterator[None]:
    """Store an error that concerns only this file in `task_result`, instead of raising it."""
    try:
        yield
    except (InputError, OSError) as error:
        if getattr(error.__cause__ or error, "errno", None) in _FILE_SYSTEM_ERRNOS:
            raise
        input_name = str(task_result.task.input_path)
        task_result.error = str(error) if input_name in str(error) else f"{input_name}: {error}"
    except (MemoryError, cv2.error) as error:
        if isinstance(error, cv2.error) and error.code != cv2.Error.StsNoMem:
            raise
        task_result.error = f"{task_result.task.input_path} needs more memory than is available. Reduce its resolution."
