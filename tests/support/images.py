"""Generated images and datasets."""

import struct

import cv2
import numpy as np
from PIL import ImageCms

from edge.model.samples import load_sample_images


def load_photo(name="astronaut", size=(160, 120)):
    return cv2.resize(load_sample_images()[name], size, interpolation=cv2.INTER_AREA)


def make_square_frame(x=20, y=30, size=(160, 120)):
    """A bright 40-pixel square on a dark background."""
    frame = np.full((size[1], size[0], 3), 20, np.uint8)
    frame[y : y + 40, x : x + 40] = 240
    return frame


def write_varied_images(directory, count):
    directory.mkdir(exist_ok=True)
    random = np.random.default_rng(1)
    samples = list(load_sample_images().values())
    for index in range(count):
        image = samples[index % len(samples)]
        top, left, bottom, right = random.integers(1, 70, 4)
        cv2.imwrite(str(directory / f"{index:04d}.jpg"), image[top:-bottom, left:-right][:, :: 1 if index % 2 else -1])
    return directory


def write_labeled_dataset(root, count, image_directory="images", mask_directory="masks"):
    for directory in (image_directory, mask_directory):
        (root / directory).mkdir(parents=True)
    for index in range(count):
        frame = make_square_frame(10 + 7 * index, 5 * index)
        cv2.imwrite(str(root / image_directory / f"{index}.jpg"), frame)
        cv2.imwrite(str(root / mask_directory / f"{index}.png"), (frame > 128).astype(np.uint8) * 255)
    return root


def make_moving_square_frames(count=24):
    return [make_square_frame(10 + 3 * (index % 30)) for index in range(count)]


def compute_mean_abs_error(actual, expected):
    assert actual.shape == expected.shape
    return np.abs(actual.astype(float) - expected).mean()


def read_mask(path):
    return cv2.imread(str(path), cv2.IMREAD_GRAYSCALE)


def make_gamma_profile(gamma, color_space=b"RGB "):
    """Return LittleCMS's sRGB profile, which keeps its description, with a power function as the transfer curve."""
    data = bytearray(ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes())
    (offset,) = struct.unpack_from(">I", data, data.index(b"rTRC") + 4)  # the three channels share the curve
    struct.pack_into(">HHi", data, offset + 8, 0, 0, round(gamma * 65536))
    data[16:20] = color_space
    return bytes(data).replace(b"rTRC", b"kTRC") if color_space == b"GRAY" else bytes(data)
