"""The regions of the JSON output: each bounding box with its id and velocity, and the target highlighted."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2

from edge.postprocess.regions import Region
from edge.views.canvas import FONT, Canvas
from edge.views.colors import Bgr
from edge.views.overlay import Overlay

TARGET_COLOR = (0, 215, 255)
TRACKED_COLOR = (255, 200, 80)
UNTRACKED_COLOR = (170, 170, 170)
_ARROW_SECONDS = 0.25


@dataclass
class Boxes(Overlay):
    has_annotations = True

    opacity: float = 0.25

    def annotate(self, canvas: Canvas, regions: Sequence[Region], target: Region | None) -> None:
        frame_height, frame_width = canvas.image.shape[:2]
        scale = max(frame_height / 900, 0.4)
        thickness = max(round(2 * scale), 1)
        for region in reversed(regions):
            x, y, width, height = region.box
            color = _select_color(region, target)
            canvas.draw_rectangle((x, y), (x + width - 1, y + height - 1), color, thickness)
            if region.id is None:
                continue
            center = [round(coordinate) for coordinate in region.centroid]
            tip = [round(start + _ARROW_SECONDS * speed) for start, speed in zip(center, region.velocity, strict=True)]
            canvas.draw_arrow(center, tip, color, thickness)
            label = f"{region.id} target" if region == target else str(region.id)
            (text_width, text_height), margin = cv2.getTextSize(label, FONT, scale, thickness)
            label_height = text_height + 2 * margin
            label_width = text_width + margin
            left = max(min(x, frame_width - 1 - label_width), 0)
            top = max(min(y, frame_height - 1) - label_height, 0)
            canvas.draw_rectangle((left, top), (left + label_width, top + label_height), color, cv2.FILLED)
            origin = left + margin // 2, top + text_height + margin
            canvas.draw_text(label, origin, (0, 0, 0), scale, thickness)


def _select_color(region: Region, target: Region | None) -> Bgr:
    if region.id is None:
        return UNTRACKED_COLOR
    return TARGET_COLOR if region == target else TRACKED_COLOR
