"""Follows the subject of a live source causally, as a conference camera does."""

import math

from edge.postprocess.reframing.geometry import Window

DEAD_ZONE = 0.12  # in window lengths: the distance from the best position at which the window starts to move
SETTLED_DISTANCE = 0.03  # in window lengths; the window stops when it has been this close for SETTLING_SECONDS
SETTLING_SECONDS = 0.4
MAX_SPEED = 0.5  # in frame lengths per second
MAX_ACCELERATION = 0.65  # in frame lengths per second squared
RETURN_SPEED = 0.15  # toward the center, when there is no subject
RETURN_DELAY_SECONDS = 1.5
SETPOINT_TIME_CONSTANT_SECONDS = 0.1
PREDICTION_SECONDS = 0.4  # a moving window aims ahead of the subject, which cancels its own lag
APPROACH_GAIN = 3.0  # the speed for each unit of distance from the setpoint, per second
BRAKING_FRACTION = 0.8  # of MAX_ACCELERATION, which leaves a reserve for irregular frame intervals
MAX_STEP_SECONDS = 0.2  # after a longer gap between frames, the window must not jump


class LiveWindowController:
    """Holds one source's state. Positions are in pixels."""

    def __init__(self, window: Window) -> None:
        self._window = window
        self._frame_length = window.frame_size[window.axis]
        self._position: float | None = None
        self._setpoint = window.max_position / 2
        self._velocity = 0.0
        self._settled_seconds = math.inf
        self._undetected_seconds = 0.0

    def update_position(self, best_position: float | None, subject_velocity: float, elapsed_seconds: float) -> float:
        """Return the window's position. `best_position` is None if there is no subject."""
        if self._position is None:
            self._position = self._setpoint = self._setpoint if best_position is None else best_position
            return self._position
        self._undetected_seconds = self._undetected_seconds + elapsed_seconds if best_position is None else 0.0
        step_seconds = min(elapsed_seconds, MAX_STEP_SECONDS)
        if best_position is not None:
            lead = subject_velocity * (SETPOINT_TIME_CONSTANT_SECONDS if self._is_settled else PREDICTION_SECONDS)
            gain = 1 - math.exp(-step_seconds / SETPOINT_TIME_CONSTANT_SECONDS)
            self._setpoint += gain * (self._window.clamp_position(best_position + lead) - self._setpoint)
        if self._undetected_seconds > RETURN_DELAY_SECONDS:
            self._setpoint = self._window.max_position / 2
            velocity = self._compute_approach_velocity(self._setpoint - self._position, RETURN_SPEED, step_seconds)
        elif self._should_move(abs(self._setpoint - self._position), step_seconds):
            velocity = self._compute_approach_velocity(self._setpoint - self._position, MAX_SPEED, step_seconds)
        else:
            velocity = 0.0
        max_change = MAX_ACCELERATION * self._frame_length * step_seconds
        self._velocity += min(max(velocity - self._velocity, -max_change), max_change)
        self._position = self._window.clamp_position(self._position + self._velocity * step_seconds)
        return self._position

    @property
    def _is_settled(self) -> bool:
        return self._settled_seconds >= SETTLING_SECONDS

    def _should_move(self, distance: float, step_seconds: float) -> bool:
        """The dead zone has hysteresis: a window that leaves it centers the subject before it stops again."""
        tolerance = (DEAD_ZONE if self._is_settled else SETTLED_DISTANCE) * self._window.length
        self._settled_seconds = self._settled_seconds + step_seconds if distance <= tolerance else 0.0
        return not self._is_settled

    def _compute_approach_velocity(self, offset: float, max_speed: float, step_seconds: float) -> float:
        """The window can always brake before the setpoint, and so before the frame's edge."""
        deceleration = BRAKING_FRACTION * MAX_ACCELERATION * self._frame_length
        step_change = deceleration * step_seconds
        braking_speed = math.sqrt(step_change**2 + 2 * deceleration * abs(offset)) - step_change
        return math.copysign(min(APPROACH_GAIN * abs(offset), braking_speed, max_speed * self._frame_length), offset)
