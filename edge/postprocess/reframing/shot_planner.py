"""Plans the window's path through one shot of a file, with a bounded look-ahead."""

from collections import deque

import numpy as np

from edge.core.types import Floats, Size
from edge.postprocess.reframing.geometry import Window
from edge.postprocess.reframing.path_search import PathSearch, PathState
from edge.postprocess.reframing.subject import POSITION_COUNT, SubjectFit, list_positions

LOOKAHEAD_SECONDS = 5.0
LOOKAHEAD_BYTES = 512 << 20  # of BGR frames, whatever their layout, so that the CPU and a GPU plan the same path
MIN_LOOKAHEAD_SECONDS = 1.0  # this much may exceed LOOKAHEAD_BYTES, up to MAX_LOOKAHEAD_BYTES
MAX_LOOKAHEAD_BYTES = 1 << 30
MAX_LOOKAHEAD_FRAMES = 300
SMOOTHING_RADIUS_SECONDS = 0.8
MIN_SMOOTHING_RADIUS_SECONDS = 0.5  # with a look-ahead too short for this, the window lags instead
MAX_LEAD_FRACTION = 0.7  # of the look-ahead, which smoothing may use; the search uses the rest
REPLANNING_SECONDS = 0.3
RECENT_SECONDS = 4.0  # the period whose costs the forecast extrapolates
_FRAME_RATE_RANGE = (1.0, 240.0)  # a container can declare any rate


def compute_lookahead(frame_size: Size, frame_rate: float) -> int:
    """Return the count of frames that are buffered."""
    frame_bytes = 3 * frame_size.width * frame_size.height
    frame_count = min(round(LOOKAHEAD_SECONDS * frame_rate), LOOKAHEAD_BYTES // frame_bytes)
    frame_count = max(frame_count, round(MIN_LOOKAHEAD_SECONDS * frame_rate))
    return max(min(frame_count, MAX_LOOKAHEAD_BYTES // frame_bytes, MAX_LOOKAHEAD_FRAMES), 1)


class ShotPlanner:
    """The search commits to positions ahead of the output, and a symmetric filter smooths them.

    A movement therefore begins before the subject's does, and a stationary window is exactly stationary.
    """

    def __init__(self, window: Window, frame_rate: float) -> None:
        frame_rate = float(np.clip(frame_rate, *_FRAME_RATE_RANGE))
        self.lookahead = compute_lookahead(window.frame_size, frame_rate)
        self._search = PathSearch(window, frame_rate)
        self._positions = list_positions(window)
        self._lead = min(round(SMOOTHING_RADIUS_SECONDS * frame_rate), int(MAX_LEAD_FRACTION * self.lookahead))
        radius = max(self._lead, round(MIN_SMOOTHING_RADIUS_SECONDS * frame_rate))
        kernel = np.hanning(2 * radius + 3)[1:-1]
        self._kernel = kernel / kernel.sum()
        self._step_count = max(min(round(REPLANNING_SECONDS * frame_rate), (self.lookahead - self._lead) // 4), 1)
        self._forecast_frame_count = max(round(LOOKAHEAD_SECONDS * frame_rate) - self.lookahead, 0)
        self._recent_costs: deque[Floats] = deque(maxlen=max(round(RECENT_SECONDS * frame_rate), 1))
        self._uncommitted_costs: list[Floats | None] = []
        self._committed_positions: list[float] = []  # from the first that the filter still needs
        self._next_index = 0  # in `_committed_positions`, of the next frame to return
        self._state: PathState | None = None

    def add_frame(self, fit: SubjectFit | None) -> list[float]:
        """Return the position for the frame that is `lookahead` frames earlier, if there is one."""
        costs = None if fit is None else self._search.compute_frame_costs(fit)
        self._uncommitted_costs.append(costs)
        self._recent_costs.append(np.zeros(POSITION_COUNT) if costs is None else costs)
        committed_count = len(self._committed_positions) - self._next_index
        if committed_count + len(self._uncommitted_costs) <= self.lookahead:
            return []
        if committed_count <= self._lead:
            self._commit_positions(self._lead - committed_count + self._step_count, self._forecast_frame_count)
        return self._smooth_positions(1)

    def finish(self) -> list[float]:
        """Return the positions for all remaining frames."""
        if self._uncommitted_costs:
            self._commit_positions(len(self._uncommitted_costs), forecast_frame_count=0)
        remaining_count = len(self._committed_positions) - self._next_index
        return self._smooth_positions(remaining_count) if remaining_count else []

    def _commit_positions(self, step_count: int, forecast_frame_count: int) -> None:
        is_moving = self._state is not None and self._state.is_moving
        forecast = self._search.create_forecast(list(self._recent_costs), forecast_frame_count, is_moving)
        path = self._search.find_path(self._uncommitted_costs, forecast, self._state, step_count)
        self._state = path[-1]
        self._committed_positions += [self._positions[state.position_index] for state in path]
        del self._uncommitted_costs[:step_count]

    def _smooth_positions(self, frame_count: int) -> list[float]:
        """Odd reflection at the ends of the shot preserves the velocity of a window that is moving there."""
        history_count = len(self._kernel) - 1 - self._lead
        padded = np.pad(self._committed_positions, (history_count, self._lead), "reflect", reflect_type="odd")
        samples = padded[self._next_index : self._next_index + frame_count + len(self._kernel) - 1]
        self._next_index += frame_count
        expired_count = max(self._next_index - len(self._kernel), 0)
        del self._committed_positions[:expired_count]
        self._next_index -= expired_count
        # Rounding removes the filter's floating-point error, which would move a window that is between two pixels.
        positions: list[float] = np.convolve(samples, self._kernel, "valid").round(6).tolist()
        return positions
