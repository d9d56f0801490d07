"""Public-domain and CC0 photographs for the demo and for build validation. CREDITS.md lists their authors.

Users' files store expected masks for them, so neither the images nor `load_sample_inputs` may ever change.
"""

from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from edge.core.types import Pixels, Size

SAMPLE_DIRECTORY = Path(__file__).parent


def load_sample_images() -> dict[str, Pixels]:
    """Return the BGR images by name. The pattern excludes hidden files, such as macOS's `._camera.jpg`."""
    paths = sorted(SAMPLE_DIRECTORY.glob("[!.]*.jpg"))
    return {path.stem: cv2.cvtColor(np.asarray(Image.open(path).convert("RGB")), cv2.COLOR_RGB2BGR) for path in paths}


def load_sample_inputs(size: Size) -> Pixels:
    """Return the validation inputs, bit-exact on every CPU. They are flipped because calibration uses the originals."""
    images = load_sample_images().values()
    return np.stack([cv2.resize(image, size, interpolation=cv2.INTER_LINEAR_EXACT)[:, ::-1] for image in images])
