"""Draws side outputs and attention maps, in the layout of the papers' figures."""

from typing import Any

import cv2
import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from convert.visualization.introspection import FULL_EXTENT, Activations, AttentionType, Extent, Point
from edge.core.types import Floats, Pixels

_PANEL_INCHES = 2.4
_MARKER_COLOR = "cyan"


def draw_figure(activations: Activations, model_name: str, image: Pixels, point: Point) -> Pixels:
    """Draw `image` and the side outputs in the top row, and each attention map under the output that it produced."""
    thumbnail = cv2.cvtColor(cv2.resize(image, (512, 512)), cv2.COLOR_BGR2RGB)
    aspect = float(np.clip(image.shape[0] / image.shape[1], 0.4, 2.5))
    column_count = len(activations.side_outputs) + 1
    figure = Figure((_PANEL_INCHES * column_count, 2 * _PANEL_INCHES * aspect + 0.8), layout="constrained")
    top_row, bottom_row = figure.subplots(2, column_count)

    def draw_panel(axes: Any, title: str, data: Pixels | Floats, extent: Extent = FULL_EXTENT, **style: object) -> None:
        axes.imshow(data, extent=extent, aspect=aspect, **style)
        axes.set_title(title, fontsize=10)

    draw_panel(top_row[0], model_name, thumbnail)
    for axes, mask in zip(top_row[1:], activations.side_outputs, strict=True):
        draw_panel(axes, f"side output, {mask.shape[1]}x{mask.shape[0]}", mask, cmap="gray", vmin=0, vmax=1)
    if any(attention.type is AttentionType.REVERSE for attention in activations.attention_maps):
        # Reverse attention is computed from the previous side output, so the first output has none.
        for axes, attention in zip(bottom_row[2:], activations.attention_maps, strict=False):
            draw_panel(axes, "reverse attention", attention.weights, cmap="inferno", vmin=0, vmax=1)
    else:
        for axes, attention in zip(bottom_row[1:], activations.attention_maps, strict=False):
            title = f"{attention.type.value} attention"
            draw_panel(axes, title, thumbnail)
            draw_panel(axes, title, attention.weights, attention.extent, cmap="inferno", vmin=0, alpha=0.7)
            axes.plot(*point, "o", color=_MARKER_COLOR, markersize=4)
            if attention.type is AttentionType.LOCAL:
                left, right, bottom, top = attention.extent
                outline = Rectangle((left, top), right - left, bottom - top, fill=False, color=_MARKER_COLOR)
                top_row[0].add_patch(outline)
        top_row[0].plot(*point, "o", color=_MARKER_COLOR, markersize=4)
    for axes in (*top_row, *bottom_row):
        axes.set_axis_off()
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    return cv2.cvtColor(np.asarray(canvas.buffer_rgba()), cv2.COLOR_RGBA2BGR)
