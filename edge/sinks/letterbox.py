"""Fits an image into an output whose size an earlier image has fixed."""

import cv2

from edge.core.types import Pixels, Size


def apply_letterbox(image: Pixels, size: Size) -> Pixels:
    """Scale `image` uniformly, and center it on zeros: black, transparent, or a mask's background."""
    image_size = Size.from_shape(image.shape)
    if image_size == size:
        return image
    scale = min(size.width / image_size.width, size.height / image_size.height)
    width = max(1, round(image_size.width * scale))
    height = max(1, round(image_size.height * scale))
    scaled = cv2.resize(image, (width, height), interpolation=cv2.INTER_AREA if scale < 1 else cv2.INTER_LINEAR)
    left = (size.width - width) // 2
    top = (size.height - height) // 2
    return cv2.copyMakeBorder(
        scaled, top, size.height - height - top, left, size.width - width - left, cv2.BORDER_CONSTANT
    )
