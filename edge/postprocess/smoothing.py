"""Motion-adaptive temporal smoothing: an exponential moving average whose gain rises to 1 where the image moves."""

import functools
from typing import NamedTuple

import cv2
import numpy as np

from edge.core.types import Floats, Pixels, Size
from edge.postprocess.resampling import downsample_to_grid

MOTION_GRID = Size(40, 40)  # its cells average out sensor noise
MOTION_RAMP_LOW = 4.0  # a cell's difference, in gray levels, up to which it is static
MOTION_RAMP_HIGH = 10.0
STATIC_GAIN = 0.2  # the weight of the new probabilities where there is no motion
RESET_FRACTION = 0.3  # the average is reset if more of the cells change, as during camera motion
_MOTION_KERNEL = np.ones((5, 5), np.uint8)


class _MovingAverage(NamedTuple):
    cells: Floats  # averaged with the same gain as the probabilities, so that slow motion accumulates
    probabilities: Floats


class TemporalSmoother:
    """Holds one source's state. It must receive every frame, in order."""

    def __init__(self) -> None:
        self._average: _MovingAverage | None = None

    def __call__(self, network_input: Pixels, probabilities: Floats) -> Floats:
        cells = downsample_to_grid(network_input, MOTION_GRID).astype(np.float32)
        average = self._average or _MovingAverage(cells, probabilities)
        channel_differences = cv2.split(cv2.absdiff(cells, average.cells))
        difference = functools.reduce(np.maximum, channel_differences)  # ndarray.max is slow along an axis of 3
        motion = np.clip((difference - MOTION_RAMP_LOW) / (MOTION_RAMP_HIGH - MOTION_RAMP_LOW), 0, 1)
        if (motion > 0).mean() > RESET_FRACTION:
            self._average = _MovingAverage(cells, probabilities.copy())
        else:
            cell_gain = STATIC_GAIN + (1 - STATIC_GAIN) * cv2.dilate(motion, _MOTION_KERNEL)
            pixel_gain = cv2.resize(cell_gain, Size.from_shape(probabilities.shape))
            self._average = _MovingAverage(
                average.cells + cell_gain[..., None] * (cells - average.cells),
                average.probabilities + pixel_gain * (probabilities - average.probabilities),
            )
        return self._average.probabilities

    def reset(self) -> None:
        self._average = None

    def smooth_unchanged_frame(self, probabilities: Floats) -> Floats:
        """Advance the average for a frame with no motion, which reuses the previous frame's `probabilities`."""
        assert self._average
        smoothed = cv2.addWeighted(self._average.probabilities, 1 - STATIC_GAIN, probabilities, STATIC_GAIN, 0)
        self._average = _MovingAverage(self._average.cells, smoothed)
        return smoothed
