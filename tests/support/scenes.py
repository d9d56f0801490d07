"""Synthetic scenes and masks with a known subject."""

import cv2
import numpy as np

from tests.support.images import load_photo


def make_room_frame(has_subject=False):
    """Return a dark, textured 320x240 frame with a bright lamp, which the brightness model detects."""
    frame = load_photo("coffee", (320, 240)) // 4
    frame[30:80, 230:290] = 220
    if has_subject:
        frame[120:200, 40:100] = 220
    return frame


def make_cup_frames(x_positions):
    """Return 320x320 frames of a cup on a plain background, and their ground-truth masks."""
    cup = load_photo("coffee", (180, 120))[10:110, 35:135]
    inside = cv2.circle(np.zeros((100, 100), np.uint8), (50, 50), 48, 1, cv2.FILLED) > 0
    frames = np.full((len(x_positions), 320, 320, 3), (150, 160, 150), np.uint8)
    ground_truths = np.zeros(frames.shape[:3], bool)
    for frame, ground_truth, x in zip(frames, ground_truths, x_positions, strict=True):
        ground_truth[110:210, x : x + 100] = inside
        frame[ground_truth] = cup[inside]
    return frames, ground_truths


def add_noise(frames, sigma):
    return (frames + np.random.default_rng(0).normal(0, sigma, np.shape(frames))).clip(0, 255).astype(np.uint8)


def make_disc_alpha(radius=120, sigma=0):
    """Return the alpha, in 0..1, of a disc at the center of a 640x480 frame."""
    y, x = np.ogrid[-240:240, -320:320]
    alpha = (x**2 < radius**2 - y**2).astype(np.float32)
    return cv2.GaussianBlur(alpha, (0, 0), sigma) if sigma else alpha


def quantize_alpha(alpha):
    return (alpha * 255).round().astype(np.uint8)
