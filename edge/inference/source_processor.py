"""One source's processing state in a stream: the `FrameProcessor` of its current file, and its errors."""

import logging

from edge.core.errors import InputError
from edge.inference.frame_processor import FrameProcessor, PreprocessedFrame, ProcessingOptions
from edge.inference.result import Result
from edge.inference.source_options import SourceOptions
from edge.media.frame import Frame
from edge.sources.base import Source

log = logging.getLogger("edge.source")


class SourceProcessor:
    """Each file of a directory has its own state. Any other source keeps one, also when it reconnects."""

    def __init__(self, source: Source, index: int, processing: ProcessingOptions, options: SourceOptions) -> None:
        self.source = source
        self._index = index
        self._processing = processing
        self._options = options
        self._processor: FrameProcessor | None = None  # of the latest frame that was preprocessed
        self._reframing_processor: FrameProcessor | None = None  # of the latest result, which may be of an earlier file
        self._stream_name = ""
        self._skipped_names: set[str] = set()

    def preprocess(self, frame: Frame) -> tuple[FrameProcessor, PreprocessedFrame] | None:
        """Return the processor that must postprocess the frame, or None if it is of a directory's skipped file.

        Raise `InputError` if the options do not fit a frame of any other source. The frames must be passed in order.
        """
        name = _describe_input(frame)
        if name in self._skipped_names:
            return None
        try:
            processor = self._select_processor(frame)
            return processor, processor.preprocess(frame)
        except InputError as error:
            message = f"{name}: {error}"
            if frame.stream_info.directory is None:
                raise InputError(message) from error
            log.warning("Skipped: %s", message)
            self._skipped_names.add(name)
            return None

    def reframe_result(self, processor: FrameProcessor, result: Result) -> list[Result]:
        """Return the results that are complete, in order, including those of a previous file that were delayed."""
        previous_results = [] if processor is self._reframing_processor else self.flush()
        self._reframing_processor = processor
        return [*previous_results, *processor.reframe_result(result)]

    def flush(self) -> list[Result]:
        return self._reframing_processor.flush() if self._reframing_processor else []

    def raise_if_files_were_skipped(self) -> None:
        if self._skipped_names:
            raise InputError(
                f"{len(self._skipped_names)} files in {self.source.name} were skipped. The others were processed."
            )

    def _select_processor(self, frame: Frame) -> FrameProcessor:
        stream_info = frame.stream_info
        is_in_directory = stream_info.directory is not None
        if self._processor is None or (is_in_directory and stream_info.name != self._stream_name):
            is_still = frame.path is not None if is_in_directory else self.source.is_still
            self._processor = FrameProcessor(self._processing, self._options, not is_still, self._index)
            self._stream_name = stream_info.name
        return self._processor


def _describe_input(frame: Frame) -> str:
    name = str(frame.path or frame.stream_info.name)
    return f"{name} page {frame.page}" if frame.page else name
