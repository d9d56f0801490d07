"""The JSON line of a result, which the command, `Result.to_json` and the HTTP service share."""

import time
from typing import TYPE_CHECKING

from edge.core.serialization import JsonObject, dump_document
from edge.sources.base import SourceState

if TYPE_CHECKING:
    from edge.inference.result import Result

FORMAT_VERSION = 1  # fields are only ever added


def make_json_record(result: "Result") -> JsonObject:
    width, height = result.size
    return {
        "source": result.source,
        **({"file": str(result.path)} if result.path else {}),
        **({"page": result.origin.page} if result.origin.page else {}),
        "frame": result.index,
        "timestamp": round(result.timestamp, 6),
        "width": width,
        "height": height,
        "crop": list(result.crop) if result.crop else None,
        "regions": [vars(region) for region in result.regions],
        "target": result.target.id if result.target else None,
        "time": round(time.time() - (time.monotonic() - result.origin.arrival_time), 3),
        "latency": round(result.latency, 4),
        "dropped": result.dropped,
        "shot_boundary": result.shot_boundary,
        "event": SourceState.ENDED.value if result.origin.is_last else None,
    }


def format_json_line(record: JsonObject) -> str:
    """Return `record` with its format header and a trailing newline."""
    return dump_document("regions", FORMAT_VERSION, record, indent=None)
