"""Finds the cheapest sequence of window positions for a series of frames, by dynamic programming.

The window is either stationary or moving. Starting to move costs more than centering the subject can save, so it moves
only to keep the subject. Once it moves, it follows the subject's center until it can be stationary again.

The unit of cost is one second without the subject, and distances are in window lengths.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from edge.core.types import Floats
from edge.postprocess.reframing.geometry import Window
from edge.postprocess.reframing.subject import POSITION_COUNT, SubjectFit, list_positions

LOSS_RAMP = (0.005, 0.08)  # the fraction of the subject whose loss is free, and that which counts as all of it
START_COST = 0.5
OFFSET_COST = 0.2  # for each second and unit of distance from the best position
TRAVEL_COST = 0.1  # for each unit of distance
MOVING_COST = 0.02  # for each second
EMPTY_FRAME_WEIGHT = 0.1  # a frame with no subject has this fraction of the costs of the next frame with one
LATEST_SECONDS = 0.3  # the period whose mean costs estimate where the subject is at the end of the look-ahead
MOTION_COST_TOLERANCE = 0.035  # for each second: up to this, recent motion does not keep the window from stopping
_CENTER_COST = 1e-6  # breaks ties when there is no subject at all


class PathState(NamedTuple):
    position_index: int
    is_moving: bool


class Forecast(NamedTuple):
    """The estimated costs of the frames beyond a look-ahead that memory limits."""

    costs: Floats  # of each position
    stopping_cost: float  # so that the window does not stop and restart while the subject keeps moving


class _CostsToGo(NamedTuple):
    """The cost of one frame and all later ones, for each position of the window in that frame."""

    stationary: Floats
    moving: Floats


class PathSearch:
    def __init__(self, window: Window, frame_rate: float) -> None:
        self._window = window
        self._frame_seconds = 1 / frame_rate
        self._moving_cost = MOVING_COST / frame_rate
        self._positions = list_positions(window) / window.length
        self._travel_costs = TRAVEL_COST * self._positions

    def compute_frame_costs(self, fit: SubjectFit) -> Floats:
        offsets = np.abs(self._positions - fit.position / self._window.length)
        return self._frame_seconds * (np.interp(fit.losses, LOSS_RAMP, (0, 1)) + OFFSET_COST * offsets)

    def create_forecast(self, recent_costs: Sequence[Floats], frame_count: int, is_moving: bool) -> Forecast:
        """Assume that the subject moves as much in the next `frame_count` frames as it has recently."""
        latest_costs = np.mean(recent_costs[-math.ceil(LATEST_SECONDS / self._frame_seconds) :], axis=0)
        mean_costs = np.mean(recent_costs, axis=0)
        stopping_cost = max(mean_costs.min() - latest_costs.min() - MOTION_COST_TOLERANCE * self._frame_seconds, 0)
        costs = latest_costs if is_moving else np.maximum(latest_costs, mean_costs)
        return Forecast(frame_count * costs, frame_count * stopping_cost)

    def find_path(
        self, frame_costs: Sequence[Floats | None], forecast: Forecast, state: PathState | None, step_count: int
    ) -> list[PathState]:
        """Return the first `step_count` states of the cheapest path.

        Args:
            frame_costs: From `compute_frame_costs`, or None for a frame with no subject.
            forecast: Of the frames after those.
            state: That of the previous frame, or None at the start of a shot.
            step_count: At most the count of `frame_costs`.
        """
        costs_to_go = self._compute_costs_to_go(frame_costs, forecast)
        if state is None:
            center_costs = _CENTER_COST * np.abs(self._positions - self._positions[POSITION_COUNT // 2])
            state = PathState(int((costs_to_go[0].stationary + center_costs).argmin()), is_moving=False)
        path = []
        for costs in costs_to_go[:step_count]:
            state = self._choose_step(state, costs, forecast.stopping_cost)
            path.append(state)
        return path

    def _compute_costs_to_go(self, frame_costs: Sequence[Floats | None], forecast: Forecast) -> list[_CostsToGo]:
        next_subject_costs = np.zeros(POSITION_COUNT)
        next_frame = _CostsToGo(forecast.costs, forecast.costs)
        costs_to_go = []
        for costs in reversed(frame_costs):
            if costs is None:
                costs = EMPTY_FRAME_WEIGHT * next_subject_costs
            else:
                next_subject_costs = costs
            cheapest_move = self._add_cheapest_travel(next_frame.moving)
            after_stationary = np.minimum(next_frame.stationary, cheapest_move + START_COST)
            after_moving = np.minimum(next_frame.stationary + forecast.stopping_cost, cheapest_move)
            next_frame = _CostsToGo(costs + after_stationary, costs + after_moving + self._moving_cost)
            costs_to_go.append(next_frame)
        return costs_to_go[::-1]

    def _add_cheapest_travel(self, costs: Floats) -> Floats:
        """Return, for each origin, the minimum over destinations of `costs` plus travel: an L1 distance transform."""
        backward = np.minimum.accumulate(costs - self._travel_costs) + self._travel_costs
        forward = np.minimum.accumulate((costs + self._travel_costs)[::-1])[::-1] - self._travel_costs
        return np.minimum(backward, forward)

    def _choose_step(self, state: PathState, costs: _CostsToGo, stopping_cost: float) -> PathState:
        move_costs = costs.moving + np.abs(self._travel_costs - self._travel_costs[state.position_index])
        destination = int(move_costs.argmin())
        move_cost = move_costs[destination] + (0 if state.is_moving else START_COST)
        stationary_cost = costs.stationary[state.position_index] + (stopping_cost if state.is_moving else 0)
        if move_cost < stationary_cost:
            return PathState(destination, is_moving=True)
        return PathState(state.position_index, is_moving=False)
