"""Parses the color options of views."""

import numpy as np
from PIL import ImageColor

from edge.core.errors import InputError

Bgr = tuple[int, int, int]


def parse_color(color: object, option_name: str) -> Bgr:
    """`color` is a color name, "#rrggbb", or a BGR tuple."""
    if isinstance(color, tuple | list):
        if len(color) != 3 or not all(isinstance(level, int | np.integer) and 0 <= level <= 255 for level in color):
            raise InputError(f"{option_name}={color!r} is not a color. Pass blue, green and red, from 0 to 255.")
        blue, green, red = map(int, color)
        return blue, green, red
    try:
        red, green, blue = bytes(ImageColor.getrgb(str(color))[:3])  # `bytes` refuses a level above 255
    except ValueError:
        raise InputError(f"{option_name}={color!r} is not a color such as green or #00ff00.") from None
    return blue, green, red
