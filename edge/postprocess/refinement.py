"""Refines a matte at the image's resolution, in a band around its outline.

Each pixel is projected onto the line between the nearby background and subject colors, which gives its alpha. The
network's matte decides where those colors are similar or textured, and outside the band. The colors and weights are
estimated on a small grid, so only the projection runs at full resolution.
"""

from typing import NamedTuple

import cv2
import numpy as np

from edge.core.types import Floats, Pixels, Size
from edge.frame_ops.composition import DEFAULT_CURVE
from edge.frame_ops.sampling import Positions, compute_positions, find_levels, gather_pixels, sample_layer

MIN_REFINED_PIXELS = 640 * 640  # on a smaller image, the network's outline is already as accurate
MAX_GRID_SIDE = 320
COLOR_WINDOW = (11, 11)  # in cells; applied twice
BAND_KERNEL = np.ones((9, 9), np.uint8)  # with BAND_WINDOW, the band extends six cells to each side of the outline
BAND_WINDOW = (5, 5)
# These were fitted to portraits, to polygons with hard edges, and to people composited on cluttered backgrounds.
PROJECTION_GAIN = 1.2  # above 1, so that noise leaves the subject opaque and the background transparent
PRIOR_GAIN = 1.25
DEPTH_GAIN = 1.5
NOISE_MARGIN = 2.0  # in standard deviations, so that the texture of the background stays transparent
HALF_CONFIDENCE_COVERAGE = 0.001  # the fraction of the window that is confidently on one side
HALF_CONFIDENCE_CONTRAST = 8.0  # the distance between the two colors, in gray levels
HALF_CONFIDENCE_VARIANCE = 0.45  # of the projections of the confident cells
_CONTRAST_EPSILON = 30.0
_PRIOR_TABLE = DEFAULT_CURVE.create_lookup_table().astype(np.float32) / 255
_NEIGHBOR_KERNEL = np.ones((3, 3), np.uint8)
_UNSETTLED = 128
_CHUNK_ROW_COUNT = 8  # of indices, so that the temporaries stay in the cache


class _AlphaModel(NamedTuple):
    """alpha = base + gain * clip(projection . (blue, green, red, 255), -0.5, 0.5), for each cell."""

    projection: Floats
    gain: Floats
    base: Floats


class _ColorSamples:
    """The cells that are confidently on one side of the outline."""

    def __init__(self, probabilities: Floats) -> None:
        # The smaller terms apply where a thin structure, or a distant outline, leaves no confident cell in the window.
        self._weights = cv2.pow(cv2.erode(probabilities, _NEIGHBOR_KERNEL), 8) + 1e-4 * probabilities**2 + 1e-8
        self._weight_sum = _blur_twice(self._weights)
        self.reliability = self._weight_sum / (self._weight_sum + HALF_CONFIDENCE_COVERAGE)

    def compute_local_mean(self, values: Floats) -> Floats:
        return _blur_twice(values * self._weights) / self._weight_sum


def refine_matte(image: Pixels, matte: Pixels) -> Pixels:
    """Return alpha at the size of `image`, which is BGR. `matte` may have any size."""
    size = Size.from_shape(image.shape)
    grid = Size(*(min(side, MAX_GRID_SIDE) for side in size))
    model = _fit_alpha_model(_downsample_image(image, grid), cv2.resize(matte, grid))
    alpha = cv2.resize(_compute_trimap(model), size, interpolation=cv2.INTER_NEAREST_EXACT)
    indices = find_levels(alpha, _UNSETTLED, _UNSETTLED)
    for start in range(0, len(indices), _CHUNK_ROW_COUNT):
        chunk = indices[start : start + _CHUNK_ROW_COUNT]
        alpha.put(chunk, _evaluate_alpha_model(model, gather_pixels(image, chunk), compute_positions(chunk, size)))
    return alpha


def _compute_trimap(model: _AlphaModel) -> Pixels:
    """Return 0 or 255 for a cell in which no color changes any pixel's alpha, and _UNSETTLED for the others."""
    can_be_visible = cv2.dilate((model.base + model.gain / 2 > 0).view(np.uint8), _NEIGHBOR_KERNEL)
    is_opaque = cv2.erode((model.base - model.gain / 2 >= 1).view(np.uint8), _NEIGHBOR_KERNEL)
    return _UNSETTLED * can_be_visible + (255 - _UNSETTLED) * is_opaque


def _evaluate_alpha_model(model: _AlphaModel, colors: Pixels, positions: Positions) -> Pixels:
    projection, gain, base = (sample_layer(layer, positions) for layer in model)
    terms = cv2.multiply(projection, cv2.cvtColor(colors, cv2.COLOR_BGR2BGRA), dtype=cv2.CV_32F)
    offsets = cv2.transform(terms, np.ones((1, 4), np.float32)).clip(-0.5, 0.5)
    return cv2.convertScaleAbs(np.maximum(base + gain * offsets, 0), alpha=255)


def _downsample_image(image: Pixels, grid: Size) -> Pixels:
    """Average four samples for each cell, which is much faster than averaging every pixel."""
    return cv2.resize(cv2.resize(image, (2 * grid.width, 2 * grid.height)), grid, interpolation=cv2.INTER_AREA)


def _fit_alpha_model(cells: Pixels, matte: Pixels) -> _AlphaModel:
    probabilities = matte.astype(np.float32) / 255
    subject = _ColorSamples(probabilities)
    background = _ColorSamples(1 - probabilities)
    channels = [channel.astype(np.float32) for channel in cv2.split(cells)]
    subject_color = np.array([subject.compute_local_mean(channel) for channel in channels])
    background_color = np.array([background.compute_local_mean(channel) for channel in channels])
    difference = subject_color - background_color
    squared_contrast = (difference**2).sum(0) + _CONTRAST_EPSILON
    direction = difference / squared_contrast
    intercept = -(direction * (subject_color + background_color)).sum(0) / 2
    offsets = (direction * channels).sum(0) + intercept
    subject_variance = subject.compute_local_mean(np.minimum(offsets - 0.5, 0) ** 2)
    background_variance = background.compute_local_mean(np.maximum(offsets + 0.5, 0) ** 2)
    variance_term = (subject_variance + background_variance) / HALF_CONFIDENCE_VARIANCE
    confidence = 1 / (1 + variance_term + HALF_CONFIDENCE_CONTRAST**2 / squared_contrast)
    confidence *= subject.reliability * background.reliability
    prior = cv2.LUT(matte, _PRIOR_TABLE)
    # `depth` is 0 near the outline, and reaches 1 inside the subject and -1 in the background.
    depth = cv2.blur(cv2.erode(prior, BAND_KERNEL) - cv2.erode(1 - prior, BAND_KERNEL), BAND_WINDOW)
    base = 0.5 + PRIOR_GAIN * (1 - confidence) * (prior - 0.5) + DEPTH_GAIN * cv2.pow(depth, 3)
    gain = PROJECTION_GAIN * confidence
    background_noise = gain * np.sqrt(np.maximum(background_variance, 0))
    base -= NOISE_MARGIN * (1 - prior) * background_noise
    return _AlphaModel(cv2.merge([*direction, intercept / 255]), gain, base)


def _blur_twice(values: Floats) -> Floats:
    return cv2.blur(cv2.blur(values, COLOR_WINDOW), COLOR_WINDOW)
