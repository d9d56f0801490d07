"""Draws lines and text on a BGR or NV12 image in host memory."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2

from edge.core.types import Pixels
from edge.media.image import Image, YuvImage, to_host
from edge.views.colors import Bgr

FONT = cv2.FONT_HERSHEY_SIMPLEX
Point = Sequence[int]  # x and y, in the image's pixels


@dataclass(frozen=True)
class _Plane:
    pixels: Pixels
    components: slice  # of a color
    subsampling: int = 1

    def scale_point(self, point: Point) -> list[int]:
        return [coordinate // self.subsampling for coordinate in point]

    def scale_thickness(self, thickness: int) -> int:
        return thickness if thickness == cv2.FILLED else max(thickness // self.subsampling, 1)


class Canvas:
    """Draws on `image`, which is the argument itself or, if that is on the GPU, its download."""

    def __init__(self, image: Image) -> None:
        self.image: Image
        if isinstance(image, YuvImage):
            self.image = YuvImage.from_nv12_buffer(image.download_nv12_buffer(), image.encoding)
            luma, chroma = map(to_host, self.image.planes)
            self._planes = [_Plane(luma, slice(0, 1)), _Plane(chroma, slice(1, 3), subsampling=2)]
        else:
            self.image = to_host(image)
            self._planes = [_Plane(self.image, slice(0, 3))]

    def draw_rectangle(self, corner: Point, opposite_corner: Point, color: Bgr, thickness: int) -> None:
        for plane in self._planes:
            first, second = map(plane.scale_point, (corner, opposite_corner))
            cv2.rectangle(
                plane.pixels, first, second, self._convert_color(color, plane), plane.scale_thickness(thickness)
            )

    def draw_arrow(self, start: Point, end: Point, color: Bgr, thickness: int) -> None:
        for plane in self._planes:
            first, second = map(plane.scale_point, (start, end))
            plane_color = self._convert_color(color, plane)
            cv2.arrowedLine(plane.pixels, first, second, plane_color, plane.scale_thickness(thickness), cv2.LINE_AA)

    def draw_text(self, text: str, origin: Point, color: Bgr, scale: float, thickness: int) -> None:
        """In NV12, text is drawn in luma only, because its strokes are finer than the chroma plane."""
        plane = self._planes[0]
        cv2.putText(plane.pixels, text, origin, FONT, scale, self._convert_color(color, plane), thickness, cv2.LINE_AA)

    def _convert_color(self, color: Bgr, plane: _Plane) -> Sequence[float]:
        if not isinstance(self.image, YuvImage):
            return color
        components: list[float] = (self.image.encoding.create_matrix_from_bgr() @ [*color, 1]).tolist()
        return components[plane.components]
