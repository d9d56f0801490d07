"""Data augmentation: geometric and color transforms, camera degradations and synthetic images."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.random import Generator

from convert.training.datasets import LabeledImage
from edge.core.types import Floats, Pixels, Size

CORNER_CROP_PROBABILITY = 0.04
MOTION_BLUR_PROBABILITY = 0.10
MOTION_BLUR_RADIUS = 4
JPEG_PROBABILITY = 0.06
LOW_LIGHT_PROBABILITY = 0.05
PASTE_SCALE_RANGE = (0.22, 0.9)  # a pasted subject's longer side, as a fraction of the scene's


def sample_affine_transform(rng: Generator) -> Floats:
    """Return a random crop or zoom-out, flip and rotation. It maps -1..1 in the output to -1..1 in the input."""
    is_corner_crop = rng.random() < CORNER_CROP_PROBABILITY
    zoom = 0.25 if is_corner_crop else rng.uniform(0.7, 1.3)
    aspect = np.exp(rng.uniform(-0.2, 0.2))
    angle = rng.uniform(-0.2, 0.2) if rng.random() < 0.4 else 0.0
    scale_x = zoom * aspect * rng.choice([-1, 1])
    scale_y = zoom / aspect
    shift = rng.uniform(-1, 1, 2)
    dx, dy = np.sign(shift) * 0.75 if is_corner_crop else shift * (abs(1 - zoom) + 0.05)
    cos = np.cos(angle)
    sin = np.sin(angle)
    return np.array([[scale_x * cos, -scale_y * sin, dx], [scale_x * sin, scale_y * cos, dy], [0, 0, 1]])


def warp_image(image: Pixels, transform: Floats, size: Size) -> Pixels:
    def make_pixel_transform(height: int, width: int) -> Floats:
        return np.array([[width / 2, 0, (width - 1) / 2], [0, height / 2, (height - 1) / 2], [0, 0, 1]])

    matrix = make_pixel_transform(*image.shape[:2]) @ transform @ np.linalg.inv(make_pixel_transform(*size.shape))
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(image, matrix[:2], size, flags=flags, borderMode=cv2.BORDER_REFLECT)


def apply_color_jitter(image: Pixels, rng: Generator) -> Pixels:
    """Change saturation, contrast, brightness and white balance, with one matrix."""
    saturation = rng.uniform(0.6, 1.4) if rng.random() > 0.05 else 0.0
    contrast = rng.uniform(0.7, 1.3)
    gains = rng.uniform(0.7, 1.25) * rng.uniform(0.92, 1.08, (3, 1))
    mix = contrast * (saturation * np.eye(3) + (1 - saturation) / 3)
    offset = np.full((3, 1), (1 - contrast) * np.mean(cv2.mean(image)[:3]))
    return cv2.transform(image, gains * np.hstack([mix, offset]))


def add_noise(image: Pixels, sigma: float, rng: Generator) -> Pixels:
    noise = rng.standard_normal((*image.shape[:2], rng.choice([1, 3])), dtype=np.float32)
    return np.clip(image + noise * sigma, 0, 255).astype(np.uint8)


def apply_degradations(image: Pixels, rng: Generator) -> Pixels:
    """Apply motion blur, low light and JPEG artifacts, each with its own probability."""
    if rng.random() < MOTION_BLUR_PROBABILITY:
        radius = MOTION_BLUR_RADIUS
        dx, dy = rng.integers(-radius, radius + 1, 2).tolist()
        kernel = np.zeros((2 * radius + 1, 2 * radius + 1), np.float32)
        cv2.line(kernel, (radius - dx, radius - dy), (radius + dx, radius + dy), 1)
        image = cv2.filter2D(image, -1, kernel / kernel.sum())
    if rng.random() < LOW_LIGHT_PROBABILITY:
        image = add_noise(image * rng.uniform(0.2, 0.5), rng.uniform(1, 5), rng)
    if rng.random() < JPEG_PROBABILITY:
        encoded = cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(15, 60))])[1]
        image = np.asarray(cv2.imdecode(encoded, cv2.IMREAD_COLOR))
    return image


def generate_blank_image(size: Size, rng: Generator) -> Pixels:
    """Return a constant color, linear gradient or vignette, with a random amount of noise."""
    y, x = np.mgrid[-1 : 1 : size.height * 1j, -1 : 1 : size.width * 1j]
    angle = rng.uniform(0, 2 * np.pi)
    ramps = [0 * x, (x * np.cos(angle) + y * np.sin(angle) + 1) / 2, np.hypot(x, y) / 1.5]
    start_color, end_color = rng.uniform(-40, 295, (2, rng.choice([1, 3]))) * np.ones(3)
    image = np.clip(start_color + ramps[rng.integers(3)][..., None] * (end_color - start_color), 0, 255)
    return add_noise(image, rng.choice([0, 10, 90]) * rng.random(), rng)


def composite_subjects(image: Pixels, subjects: Sequence[LabeledImage], rng: Generator) -> LabeledImage:
    """Paste each subject onto `image` at a random scale and position, often partly outside it."""
    size = Size.from_shape(image.shape)
    mask = np.zeros(size.shape, np.uint8)
    for subject in subjects:
        subject_mask = cv2.resize(subject.mask, Size.from_shape(subject.image.shape))
        x, y, width, height = cv2.boundingRect((subject_mask > 127).astype(np.uint8))
        if not width:
            continue
        scale = rng.uniform(*PASTE_SCALE_RANGE) / max(width / size.width, height / size.height)
        scale_x = scale * rng.choice([-1, 1])
        center_x, center_y = rng.uniform(0.1, 0.9, 2) * size
        dx = center_x - scale_x * (x + width / 2)
        dy = center_y - scale * (y + height / 2)
        transform = np.array([[scale_x, 0, dx], [0, scale, dy]])
        warped_mask = cv2.warpAffine(subject_mask, transform, size)
        alpha = warped_mask.astype(np.float32) / 255
        image = cv2.blendLinear(cv2.warpAffine(subject.image, transform, size), image, alpha, 1 - alpha)
        mask = np.maximum(mask, warped_mask)
    return LabeledImage(image, mask)
