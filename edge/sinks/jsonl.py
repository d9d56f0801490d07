"""JSON lines: a record for each frame, and one when a source is lost or stops without a frame marked as its last."""

import functools
import time
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

from edge.core.disk_space import FreeSpaceMonitor
from edge.core.overwrite import IncrementalFile, OverwritePolicy, is_stream, make_write_error, open_output, reject_url
from edge.core.serialization import JsonObject
from edge.core.stdout import find_descriptor, is_standard_output
from edge.core.types import PathLike
from edge.inference.json_record import format_json_line, make_json_record
from edge.inference.result import Result
from edge.media.frame import StreamInfo
from edge.sinks.base import Sink
from edge.sinks.output import FileOutput
from edge.sinks.queue_policy import FILE_QUEUE_POLICY, select_queue_policy
from edge.sinks.threaded import Call, ThreadedSink
from edge.sources.base import Notice, SourceState
from edge.views import View

RETURNED_EVENT = "returned"
_EMPTY_FRAME_FIELDS = {"frame": 0, "timestamp": 0.0, "width": 0, "height": 0, "crop": None, "dropped": 0}
_FILE_QUEUE_POLICY = replace(FILE_QUEUE_POLICY, min_capacity=20_000)  # the queue holds records, not frames


def open_json_sink(target: PathLike, is_live: bool = False) -> "ThreadedJsonSink":
    """The arguments are those of `JsonLinesSink`."""
    reject_url(target)
    return ThreadedJsonSink(Path(target), is_live)


class JsonLinesOutput(FileOutput):
    suffixes = (".json", ".jsonl", ".ndjson")
    is_video = False

    def create_sink(self, view: View) -> Sink:
        return JsonLinesSink(self.path)

    def open(self, view: View | None) -> ThreadedSink:
        return open_json_sink(self.path)


class ThreadedJsonSink(ThreadedSink):
    """Queues each record without its frame, so that a long stall costs little memory."""

    def __init__(self, path: Path, is_live: bool) -> None:
        queue_policy = select_queue_policy(path, _FILE_QUEUE_POLICY)
        self._json_sink = JsonLinesSink(path, is_live)
        super().__init__(self._json_sink, "The JSON output" if is_standard_output(path) else str(path), queue_policy)

    def write_record(self, record: JsonObject) -> None:
        self._writer.enqueue_blocking(functools.partial(self._json_sink.write_record, record))

    def _prepare_write(self, result: Result) -> Call:
        record = make_json_record(result)
        return functools.partial(self._json_sink.write_frame_record, record, result.origin.stream_info)


class JsonLinesSink(Sink):
    """Flushes each complete line, so that another program can follow the file.

    Args:
        path: The file to write, "-" for standard output, or another inherited descriptor, such as /dev/fd/3.
        is_live: Whether any source is live. The first result, which opens the file, may be from one that is not.
    """

    def __init__(self, path: Path, is_live: bool = False) -> None:
        self._path = path
        self._name = "standard output" if is_standard_output(path) else str(path)
        self._is_live = is_live
        self._policy = OverwritePolicy(keep_backup=is_live)
        self._exit_stack = ExitStack()
        self._output_file: IncrementalFile | None = None
        self._stream: BinaryIO | None = None
        self._free_space_monitor: FreeSpaceMonitor | None = None
        self._last_records: dict[int, JsonObject] = {}  # by source index
        if find_descriptor(path) is not None:
            self._stream = self._exit_stack.enter_context(open_output(path))

    def write(self, result: Result) -> None:
        self.write_frame_record(make_json_record(result), result.origin.stream_info)

    def write_frame_record(self, record: JsonObject, stream_info: StreamInfo) -> None:
        if self._stream is None:
            self._is_live = self._is_live or stream_info.is_live
            self._policy = OverwritePolicy([stream_info.name, record.get("file")], keep_backup=self._is_live)
            if self._is_live and not is_stream(self._path):
                self._free_space_monitor = FreeSpaceMonitor(self._path)
        if self._free_space_monitor:
            self._free_space_monitor.check()
        source_index = record["source"]
        if self._last_records.get(source_index, {}).get("event") == SourceState.LOST.value:
            record["event"] = record["event"] or RETURNED_EVENT
        self._last_records[source_index] = record
        self.write_record(record)

    def handle_notice(self, notice: Notice) -> None:
        """Repeat the source's last frame index with no regions, so that a consumer stops tracking them."""
        if self._stream is None:  # a run that produces no frame must not touch an existing file
            return
        last_record = self._last_records.get(notice.source)
        if last_record and (last_record["event"] == notice.state.value or "file" in last_record):
            return
        record = dict(last_record or {"source": notice.source, **_EMPTY_FRAME_FIELDS})
        record.update(regions=[], target=None, time=round(time.time(), 3), latency=0.0)
        record.update(shot_boundary=False, event=notice.state.value)
        self._last_records[notice.source] = record
        self.write_record(record)

    def write_record(self, record: JsonObject) -> None:
        try:
            if self._stream is None:
                self._output_file = IncrementalFile(self._path, self._policy)
                self._stream = self._exit_stack.enter_context(open_output(self._output_file.path))
            self._stream.write(format_json_line(record).encode())
            self._stream.flush()
        except OSError as error:
            raise make_write_error(self._name, error) from error

    def close(self) -> None:
        self._finish(is_complete=True)

    def abort(self) -> None:
        self._finish(is_complete=False)

    def _finish(self, is_complete: bool) -> None:
        try:
            self._exit_stack.close()
            if self._output_file:
                self._output_file.finish(is_complete)
        except OSError as error:
            raise make_write_error(self._name, error) from error
