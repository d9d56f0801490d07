"""Composites transparent input on white for the network, and restores the transparency in a cutout."""

import cv2
import numpy as np

from edge.core.types import Pixels


def composite_on_white(pixels: Pixels) -> tuple[Pixels, Pixels | None]:
    """Return BGR from BGR or BGRA, and the alpha channel unless it is fully opaque."""
    if pixels.shape[2] == 3:
        return pixels, None
    image = cv2.cvtColor(pixels, cv2.COLOR_BGRA2BGR)
    alpha = cv2.extractChannel(pixels, 3)
    if alpha.min() == 255:
        return image, None
    inverted = cv2.multiply(cv2.bitwise_not(image), cv2.cvtColor(alpha, cv2.COLOR_GRAY2BGR), scale=1 / 255)
    return cv2.bitwise_not(inverted), alpha


def restore_alpha(cutout: Pixels, alpha: Pixels) -> Pixels:
    """Undo `composite_on_white` in a BGRA cutout, and limit its opacity to the source's `alpha`."""
    inverted = cv2.bitwise_not(cv2.cvtColor(cutout, cv2.COLOR_BGRA2BGR))
    colors = cv2.bitwise_not(cv2.divide(inverted, cv2.cvtColor(alpha, cv2.COLOR_GRAY2BGR), scale=255))
    opacity = np.minimum(cutout[..., 3], alpha)
    return cv2.copyTo(cv2.merge([colors, opacity]), opacity)
