"""The commands' log on standard error: plain messages, or with a time and a level in a long run."""

import logging
import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime

ERROR_PREFIX = "error: "  # marks an error among plain messages


class _Formatter(logging.Formatter):
    timestamp_start_time = math.inf  # on the monotonic clock

    def format(self, record: logging.LogRecord) -> str:
        message = super().format(record)
        if time.monotonic() < self.timestamp_start_time:
            return message
        timestamp = datetime.fromtimestamp(record.created).astimezone().isoformat(timespec="milliseconds")
        return f"{timestamp} {record.levelname} {message.removeprefix(ERROR_PREFIX)}"


_formatter = _Formatter()


@contextmanager
def log_to_stderr() -> Iterator[None]:
    log = logging.getLogger("edge")
    handler = logging.StreamHandler()
    handler.setFormatter(_formatter)
    _formatter.timestamp_start_time = math.inf
    previous_level = log.level
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    try:
        yield
    finally:
        log.removeHandler(handler)
        log.setLevel(previous_level)


def enable_timestamps(delay_seconds: float = 0) -> None:
    """After `delay_seconds`, prefix each message of `log_to_stderr` with its time and level."""
    _formatter.timestamp_start_time = min(_formatter.timestamp_start_time, time.monotonic() + delay_seconds)
