"""Executes a composition with OpenCV. Only the pixels that the matte covers are blended."""

import functools
import itertools
from collections.abc import Iterator

import cv2
import numpy as np

from edge.core.types import Floats, Pixels, Size
from edge.frame_ops.composition import AlphaCurve, Composition, EdgeColors, OutputChannels
from edge.frame_ops.sampling import compute_positions, find_levels, gather_pixels, sample_layer

_STRIP_PIXELS = 1 << 17  # a strip and its temporaries stay in the cache
_BLOCK_WIDTH = 32  # in pixels; it limits the count of OpenCV calls for a fragmented matte
_MAX_SPLIT_ROW_COUNT = 96  # a taller strip, as in a frame up to 720p, has too few opaque columns to gain from a split
_get_alpha_table = functools.cache(AlphaCurve.create_lookup_table)


def composite_bgr(frame: Pixels, composition: Composition) -> Pixels:
    size = Size.from_shape(frame.shape)
    curve = composition.alpha_curve
    matte = cv2.resize(composition.matte, size)
    if composition.channels is OutputChannels.MATTE:
        return matte
    foreground = frame if composition.foreground is None else _stretch_layer(composition.foreground, size)
    if composition.channels is OutputChannels.BGRA:
        output = np.zeros((*size.shape, 4), np.uint8)
    else:
        output = _copy_layer(frame if composition.background is None else composition.background, size)
    if composition.edge_colors is None and composition.channels is OutputChannels.BGR:
        _blend_strips(foreground, matte, composition, output)
        return output
    # Inside the outline the foreground is copied, and only the few pixels along it are gathered and blended.
    is_opaque = composition.opacity == 1
    if is_opaque:
        _copy_interior(foreground, matte, curve.high, output)
    indices = find_levels(matte, curve.low + 1, curve.high - 1 if is_opaque else 255)
    if indices.size:
        _blend_pixels(indices, foreground, matte, composition, output)
    return output


def _stretch_layer(layer: Pixels, size: Size) -> Pixels:
    """The result may share memory with `layer`."""
    if layer.shape[:2] == size.shape:
        return layer
    if layer.shape[:2] == (1, 1):
        return np.broadcast_to(np.tile(layer, (1, size.width, 1)), (*size.shape, 3))
    return cv2.resize(layer, size)


def _copy_layer(layer: Pixels, size: Size) -> Pixels:
    stretched = _stretch_layer(layer, size)
    is_new_array = stretched is not layer and stretched.flags.writeable
    return stretched if is_new_array else stretched.copy()


def _blend_strips(foreground: Pixels, matte: Pixels, composition: Composition, output: Pixels) -> None:
    """Inside the outline the weight is constant, which is several times faster than one for each pixel."""
    curve = composition.alpha_curve
    opacity = composition.opacity
    for strip, _ in _find_strips_above(matte, curve.low):
        for columns, is_interior in _split_columns(matte[strip], curve.high):
            source = foreground[strip][:, columns]
            destination = output[strip][:, columns]
            if not is_interior:
                _blend_in_place(
                    source, destination, cv2.LUT(matte[strip][:, columns], _get_alpha_table(curve)), opacity
                )
            elif opacity == 1:
                destination[:] = source
            else:
                cv2.addWeighted(source, opacity, destination, 1 - opacity, 0, destination)


def _split_columns(matte: Pixels, opaque_level: int) -> Iterator[tuple[slice, bool]]:
    """Yield runs of column blocks, and whether all of a run is at least `opaque_level`."""
    if len(matte) > _MAX_SPLIT_ROW_COUNT:
        yield slice(None), False
        return
    block_levels = np.minimum.reduceat(matte.min(axis=0), np.arange(0, matte.shape[1], _BLOCK_WIDTH))
    start = 0
    for is_interior, blocks in itertools.groupby((block_levels >= opaque_level).tolist()):
        stop = start + _BLOCK_WIDTH * len(list(blocks))
        yield slice(start, stop), is_interior
        start = stop


def _copy_interior(foreground: Pixels, matte: Pixels, opaque_level: int, output: Pixels) -> None:
    has_alpha = output.shape[2] == 4
    for strip, is_inside in _find_strips_above(matte, opaque_level - 1):
        colors = cv2.cvtColor(foreground[strip], cv2.COLOR_BGR2BGRA) if has_alpha else foreground[strip]
        cv2.copyTo(colors, is_inside, output[strip])


def _blend_pixels(indices: Pixels, foreground: Pixels, matte: Pixels, composition: Composition, output: Pixels) -> None:
    """`indices` are into the flattened frame."""
    levels = matte.take(indices)
    colors = gather_pixels(foreground, indices)
    alpha = cv2.LUT(levels, _get_alpha_table(composition.alpha_curve))
    if composition.edge_colors is not None:
        positions = compute_positions(indices, Size.from_shape(matte.shape))
        edge_colors = EdgeColors(*(sample_layer(layer, positions) for layer in composition.edge_colors))
        colors = _estimate_foreground(colors, edge_colors, levels, composition.alpha_curve)
    if composition.channels is OutputChannels.BGRA:
        alpha = cv2.convertScaleAbs(alpha, alpha=composition.opacity)
        pixels = cv2.copyTo(cv2.merge([colors, alpha]), alpha)
    else:
        pixels = _blend_in_place(colors, gather_pixels(output, indices), alpha, composition.opacity)
    pixel_type = np.dtype((np.void, output.shape[2]))
    output.view(pixel_type).put(indices, pixels.view(pixel_type))


def _estimate_foreground(colors: Pixels, edge_colors: EdgeColors, levels: Pixels, curve: AlphaCurve) -> Pixels:
    """Evaluate the formula of `EdgeColors`."""
    subject, background = edge_colors
    levels = cv2.cvtColor(levels, cv2.COLOR_GRAY2BGR)
    gains = cv2.LUT(levels, (_get_alpha_table(curve).astype(np.float32) / 255) ** 3)
    background_fractions = cv2.LUT(levels, np.maximum(1 - np.arange(256, dtype=np.float32) / curve.high, 0))
    residuals: Floats = cv2.subtract(subject, background, dtype=cv2.CV_32F)
    residuals *= background_fractions
    residuals += cv2.subtract(colors, subject, dtype=cv2.CV_32F)
    residuals *= gains
    estimates = cv2.add(subject, residuals, dtype=cv2.CV_8U)
    return cv2.min(cv2.max(estimates, cv2.min(subject, colors)), cv2.max(subject, colors))


def _find_strips_above(matte: Pixels, level: int) -> Iterator[tuple[tuple[slice, slice], Pixels]]:
    """Yield, for each strip of rows, the bounding box of where the matte is above `level`, and a mask within it."""
    row_count = max(1, _STRIP_PIXELS // matte.shape[1])
    for top in range(0, len(matte), row_count):
        above = cv2.threshold(matte[top : top + row_count], level, 255, cv2.THRESH_BINARY)[1]
        x, y, width, height = cv2.boundingRect(above)
        if width:
            width = max(width, 4 - x)  # OpenCV 4 can end the box early within the first three columns
            yield np.s_[top + y : top + y + height, x : x + width], above[y : y + height, x : x + width]


def _blend_in_place(foreground: Pixels, background: Pixels, alpha: Pixels, opacity: float = 1) -> Pixels:
    """Interpolate from `background` to `foreground` by `alpha` in uint8, and store the result in `background`."""
    weights = cv2.cvtColor(alpha, cv2.COLOR_GRAY2BGR)
    cv2.subtract(background, cv2.multiply(background, weights, scale=opacity / 255), background)
    cv2.add(background, cv2.multiply(foreground, weights, scale=opacity / 255), background)
    return background
