"""Concatenates the streams that are written to one video sink."""

from dataclasses import replace

from edge.core.errors import InputError
from edge.inference.result import Result
from edge.media.frame import Frame, StreamInfo


class OutputTimeline:
    """Each stream's timestamps start near 0. They are offset, so that it begins where the previous stream ends."""

    def __init__(self) -> None:
        self.offset = 0.0  # seconds that are added to the current stream's timestamps
        self.is_new_stream = False  # the latest result began a stream other than the first
        self._end_time = 0.0  # of the output so far
        self._stream_info: StreamInfo | None = None
        self._source = 0
        self._timestamp = 0.0
        self._last_indices: dict[int, int] = {}  # by source index

    def append(self, result: Result, audio_end_time: float = 0.0) -> Frame:
        """Return the result's frame with its output timestamp. A new stream begins no earlier than `audio_end_time`."""
        frame = result.origin
        self._reject_interleaving(result)
        self.is_new_stream = self._is_stream_start(result)
        if self.is_new_stream:
            start_time = max(self._end_time, audio_end_time)
            self.offset = start_time - (frame.timestamp if result.index else 0)
        self._stream_info = frame.stream_info
        self._source = result.source
        self._timestamp = frame.timestamp
        self._last_indices[result.source] = result.index
        duration = frame.duration or float(1 / frame.stream_info.frame_rate)
        self._end_time = self.offset + frame.timestamp + duration
        return replace(frame, timestamp=frame.timestamp + self.offset) if self.offset else frame

    def _is_stream_start(self, result: Result) -> bool:
        stream_info = result.origin.stream_info
        if self._stream_info is None:
            return False
        if result.source != self._source or stream_info.name != self._stream_info.name:
            return True
        if stream_info.is_live:  # a coarse clock can repeat a timestamp
            return result.timestamp < self._timestamp
        return result.timestamp <= self._timestamp

    def _reject_interleaving(self, result: Result) -> None:
        last_index = self._last_indices.get(result.source)
        if result.source != self._source and last_index is not None and result.index > last_index:
            raise InputError(
                f"Frames of sources {self._source} and {result.source} alternate in one video. "
                "Open one sink for each value of result.source, or stream the sources one after the other."
            )
