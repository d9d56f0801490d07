"""The browser preview. Each client polls for the latest frame, so a slow client blocks nothing."""

import threading
import time
import uuid
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from types import TracebackType

import cv2
import psutil

from edge.core.errors import SaliencyError
from edge.core.serialization import JsonObject
from edge.core.types import Size
from edge.inference.result import Result
from edge.inference.statistics import Statistics
from edge.server.preview import JpegFrame, PreviewServer
from edge.sinks.base import Sink, check_result
from edge.sources.base import Notice
from edge.views import VIEWS, View, resolve_view

MAX_FRAME_WIDTH = 1280
SHUTDOWN_GRACE_SECONDS = 1.5  # `close` waits this long for a connected client to fetch the final status


@dataclass(frozen=True)
class _RunState:
    state: str  # a key of RUN_TEXT in preview.html
    reason: str = ""


class Preview(Sink):
    """Serves a page at `url`, which contains the token that clients need, until it is closed.

    Args:
        names: The name of each source.
        view: The initial view. If it hides the background or is the mask, no other view is served.
        address: HOST, PORT or HOST:PORT. The default host is the loopback interface.
        title: Text shown above the frames.
    """

    def __init__(
        self, names: Sequence[str] = ("source",), view: View | str = "overlay", address: str = "", title: str = ""
    ) -> None:
        self._view = resolve_view(view)
        hides_scene = self._view.renderer.hides_background or self._view.renderer.uses_raw_mask
        self._view_names = [self._view.name] if hides_scene else list(VIEWS)
        self._title = title
        self._run_id = uuid.uuid4().hex
        self._statistics = [Statistics(name) for name in names]
        self._latest_results: dict[int, Result] = {}  # by source index
        self._final_state: _RunState | None = None
        self._last_poll_time = -SHUTDOWN_GRACE_SECONDS
        self._final_state_fetched = threading.Event()
        self._server = PreviewServer(address, self.get_status, self.encode_frame)
        self.url = self._server.url

    def write(self, result: Result) -> None:
        check_result(result)
        self._get_statistics(result.source).add(result)
        self._latest_results[result.source] = result

    def handle_notice(self, notice: Notice) -> None:
        self._get_statistics(notice.source).notice = notice

    def close(self) -> None:
        self._final_state = self._final_state or _RunState("finished")
        has_client = time.monotonic() - self._last_poll_time < SHUTDOWN_GRACE_SECONDS
        if has_client and self._final_state_fetched.wait(SHUTDOWN_GRACE_SECONDS):
            time.sleep(0.1)  # lets the handler send that response
        self._server.close()

    def __exit__(
        self, error_type: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        if isinstance(error, KeyboardInterrupt):
            self._final_state = _RunState("stopped")
        elif error:  # only a SaliencyError's message is known to contain no password
            self._final_state = _RunState("failed", str(error) if isinstance(error, SaliencyError) else "")
        self.close()

    def get_status(self) -> JsonObject:
        final_state = self._final_state
        self._last_poll_time = time.monotonic()
        if final_state:
            self._final_state_fetched.set()
        return {
            "run": self._run_id,
            **asdict(final_state or _RunState("running")),
            "title": self._title,
            "view": self._view.name,
            "views": self._view_names,
            "memory_mb": psutil.Process().memory_info().rss / 1e6,
            "sources": [statistics.to_json_object() for statistics in self._statistics],
        }

    def encode_frame(self, source_index: int, view_name: str, client_frame_index: int) -> JpegFrame | None:
        """Return the latest frame with square pixels, or None if there is none or the client has it already."""
        if view_name not in self._view_names:
            raise PermissionError(view_name)
        result = self._latest_results.get(source_index)
        if result is None or result.index == client_frame_index:
            return None
        view = self._view if view_name == self._view.name else resolve_view(view_name)
        image = result.render(view.to_opaque())
        size = Size.from_shape(image.shape)
        width = size.width * (result.output_pixel_aspect or 1)
        scale = min(1, MAX_FRAME_WIDTH / width)
        display_size = Size(max(1, round(width * scale)), max(1, round(size.height * scale)))
        data = cv2.imencode(".jpg", cv2.resize(image, display_size), [cv2.IMWRITE_JPEG_QUALITY, 80])[1]
        return JpegFrame(data.tobytes(), result.index)

    def _get_statistics(self, source_index: int) -> Statistics:
        while source_index >= len(self._statistics):
            self._statistics.append(Statistics(f"source {len(self._statistics)}"))
        return self._statistics[source_index]
