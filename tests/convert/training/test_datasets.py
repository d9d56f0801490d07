"""Every way of saving a mask gives the same result as a 0/255 PNG, or an error that names the file."""

import logging
from pathlib import Path

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import ExifTags, Image, ImageOps

from convert.training.datasets import open_dataset
from convert.training.mask_encoding import detect_encoding, summarize_mask
from convert.training.mask_files import Channel, MaskPlane
from edge import InputError
from tests.support.images import load_photo, write_labeled_dataset

SHAPE = (48, 64)
CLASSES = np.zeros(SHAPE, np.uint8)  # asymmetric, so that any flip changes it
CLASSES[6:22, 8:30] = 1
CLASSES[26:40, 20:50] = 2
SUBJECT = CLASSES > 0
BINARY = SUBJECT * np.uint8(255)
SOFT = cv2.GaussianBlur(BINARY, (7, 7), 0)
OUTLINED = np.where(cv2.dilate(BINARY, np.ones((7, 7))) > BINARY, 255, CLASSES).astype(np.uint8)
PHOTO = load_photo("coffee", SHAPE[::-1])


def map_classes(*values, dtype=np.uint8):
    return np.array(values, dtype)[CLASSES]


def add_alpha(color, alpha):
    return np.dstack([np.broadcast_to(np.uint8(color), (*SHAPE, 3)), np.broadcast_to(np.uint8(alpha), SHAPE)])


def make_palette_image(indices, colors, **info):
    palette = np.zeros((256, 3), np.uint8)
    for index, color in colors.items():
        palette[index] = color
    image = Image.fromarray(indices)
    image.putpalette(palette.tobytes())
    image.info.update(info)
    return image


def save_image(path, pixels, orientation=None):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    image = pixels if isinstance(pixels, Image.Image) else Image.fromarray(pixels)
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    image.save(path, **({"exif": exif} if orientation else {}))


def write_dataset(*masks, suffix=".png"):
    for index, mask in enumerate(masks):
        save_image(f"set/images/{index}.jpg", PHOTO)
        save_image(f"set/masks/{index}{suffix}", mask)


def load_masks():
    return [sample.load().mask for sample in open_dataset(Path("set")).samples]


ENCODINGS = {  # name: (mask, a part of the encoding's description)
    "gray": (BINARY, "gray levels"),
    "1-bit": (SUBJECT, "gray levels"),
    "white in RGB": (np.dstack([BINARY] * 3), "gray levels"),
    "white in a palette": (Image.fromarray(BINARY).convert("P"), "gray levels"),
    "white at index 0": (make_palette_image(np.uint8(~SUBJECT), {0: (255, 255, 255)}), "gray levels"),
    "16-bit white": (SUBJECT * np.uint16(65535), "gray levels"),
    "255 in 16 bits": (SUBJECT * np.uint16(255), "gray levels"),
    "opaque alpha": (add_alpha(BINARY[..., None], 255), "gray levels"),
    "unused alpha": (add_alpha(BINARY[..., None], 0), "gray levels"),
    "index 1": (map_classes(0, 1, 1), "8-bit class indices"),
    "two indices": (CLASSES, "8-bit class indices"),
    "indices in RGB": (np.dstack([CLASSES] * 3), "8-bit class indices"),
    "gray classes": (map_classes(0, 38, 200), "8-bit class indices"),
    "16-bit indices": (CLASSES.astype(np.uint16), "16-bit class indices"),
    "instance ids": (map_classes(0, 1000, 26001, dtype=np.uint16), "16-bit class indices"),
    "black palette": (make_palette_image(CLASSES, {}), "8-bit class indices"),
    "one color": (map_classes((0, 0, 0), (0, 0, 128), (0, 0, 128)), "class colors"),
    "white and a color": (map_classes((0, 0, 0), (255, 255, 255), (40, 0, 0)), "class colors"),
    "Pascal VOC": (make_palette_image(OUTLINED, {1: (128, 0, 0), 2: (0, 128, 0), 255: (224, 224, 192)}), "colors"),
    "white on transparent": (add_alpha(255, BINARY), "alpha"),
    "black on transparent": (add_alpha(0, BINARY), "alpha"),
    "translucent overlay": (add_alpha((255, 0, 0), BINARY // 3), "alpha"),
    "cutout": (add_alpha(PHOTO, BINARY), "alpha"),
    "gray with alpha": (np.dstack([np.zeros_like(BINARY), BINARY]), "alpha"),
    "transparent index": (make_palette_image(CLASSES, {1: (90, 0, 0), 2: (0, 90, 0)}, transparency=0), "alpha"),
}


@pytest.mark.parametrize("name", ENCODINGS)
def test_encoding_is_read_as_a_binary_mask_and_logged(name, caplog):
    mask, description = ENCODINGS[name]
    write_dataset(mask, np.zeros(SHAPE, np.uint8))
    with caplog.at_level(logging.INFO, "edge.datasets"):
        subject_mask, empty_mask = load_masks()
    assert subject_mask.dtype == np.uint8
    assert np.array_equal(subject_mask, BINARY)
    assert not empty_mask.any()
    assert description in caplog.text
    assert "1 are empty" in caplog.text


@pytest.mark.parametrize("mask", [np.float32(SUBJECT), np.float32(CLASSES), np.int32(CLASSES) * 70000])
def test_32_bit_tiff_is_read_as_a_binary_mask(mask):
    write_dataset(mask, suffix=".tif")
    assert np.array_equal(load_masks()[0], BINARY)


def test_class_indices_in_16_bit_rgb_are_read():
    write_dataset(BINARY)
    cv2.imwrite("set/masks/0.png", np.dstack([CLASSES] * 3).astype(np.uint16))
    assert np.array_equal(load_masks()[0], BINARY)


@pytest.mark.parametrize("mask", [SOFT, SOFT * np.uint16(257), SOFT.astype(np.uint16), add_alpha(PHOTO, SOFT)])
def test_soft_mask_keeps_its_levels(mask):
    write_dataset(mask)
    assert np.array_equal(load_masks()[0], SOFT)


@pytest.mark.parametrize("color", [(255, 255, 255), (200, 90, 40)])
def test_jpeg_mask_keeps_its_outline(color):
    write_dataset(map_classes((0, 0, 0), color, color).repeat(4, 0).repeat(4, 1), suffix=".jpg")
    assert np.array_equal(load_masks()[0][2::4, 2::4] > 127, SUBJECT)


def test_antialiased_class_color_keeps_its_outline():
    write_dataset(np.dstack([SOFT // 2, 0 * SOFT, 0 * SOFT]))
    assert np.array_equal(load_masks()[0] > 127, SOFT > 127)


def test_faint_mask_among_soft_masks_is_empty():
    write_dataset(SOFT, SOFT // 80)
    assert load_masks()[1].max() == 3


def test_transparent_cutout_is_empty():
    write_dataset(add_alpha(PHOTO, BINARY), add_alpha(PHOTO, 0))
    assert not load_masks()[1].any()


def test_binary_masks_may_differ_in_their_level():
    write_dataset(BINARY, np.uint8(SUBJECT))
    assert np.array_equal(load_masks(), [BINARY, BINARY])


@given(st.lists(st.tuples(st.integers(1, 127), st.integers(1, 239)), min_size=1, max_size=4))
def test_any_class_indices_are_the_subject(index_pairs):
    planes = {Path(str(index)): map_classes(0, *pair) for index, pair in enumerate(index_pairs)}
    summaries = [summarize_mask(MaskPlane(plane, Channel.GRAY, False), path) for path, plane in planes.items()]
    mappings = detect_encoding(summaries).mappings
    assert all(np.array_equal(mappings[path].apply(plane), BINARY) for path, plane in planes.items())


@pytest.mark.parametrize(
    ("masks", "cause"),
    [
        ([OUTLINED], "levels 1, 2, 255"),
        ([map_classes(0, 128, 255)], "levels 128, 255"),
        ([np.uint8(SUBJECT), SOFT, SOFT], "mix two encodings"),
        ([SOFT // 80, SOFT // 80, SOFT], "mix two encodings"),
        ([CLASSES, SOFT, SOFT], "mix two encodings"),
        ([PHOTO[..., 0] % 3, BINARY], "class indices or noise"),
        ([255 - BINARY], "inverted"),
        ([CLASSES + 1], "background is not 0"),
        ([map_classes((68, 1, 84), (253, 231, 37), (253, 231, 37))], "background is not 0"),
        ([PHOTO], "continuous colors"),
        ([add_alpha(map_classes(0, 255, 0)[..., None], BINARY)], "alpha channel and its colors"),
        ([BINARY.T], "is 48x64, but its image .* is 64x48"),
    ],
)
def test_ambiguous_mask_is_rejected(masks, cause):
    write_dataset(*masks)
    with pytest.raises(InputError, match=cause) as raised:
        load_masks()
    assert "set/masks/0.png" in str(raised.value)


def test_class_indices_in_a_jpeg_are_rejected():
    write_dataset(CLASSES * 2, suffix=".jpg")
    with pytest.raises(InputError, match=r"0\.jpg is a JPEG"):
        load_masks()


def test_negative_label_is_rejected():
    write_dataset(np.int32(CLASSES) - 1, suffix=".tif")
    with pytest.raises(InputError, match=r"0\.tif contains the value -1"):
        load_masks()


def test_mask_may_be_smaller_than_its_image():
    write_dataset(BINARY[::2, ::2])
    assert np.array_equal(load_masks()[0], BINARY[::2, ::2])


def write_oriented_pair(name, orientation, mask_storage):
    """The image shows its own mask."""
    image_path = f"set/images/{name}.jpg"
    save_image(image_path, BINARY, orientation)
    if mask_storage == "upright":
        with Image.open(image_path) as image:
            save_image(f"set/masks/{name}.png", np.asarray(ImageOps.exif_transpose(image)) > 127)
    else:
        save_image(f"set/masks/{name}.png", BINARY, orientation if mask_storage == "tagged" else None)


@pytest.mark.parametrize("mask_storage", ["upright", "unrotated", "tagged"])
def test_mask_is_aligned_with_its_image_in_every_orientation(mask_storage):
    for orientation in range(1, 9):
        write_oriented_pair(orientation, orientation, mask_storage)
    samples = open_dataset(Path("set")).samples
    assert len(samples) == 8
    for image, mask in (sample.load() for sample in samples):
        assert np.array_equal(image[..., 0] > 127, mask > 127)


def test_half_turn_is_rejected_if_no_other_mask_shows_the_convention():
    write_oriented_pair("a", 3, "unrotated")
    with pytest.raises(InputError, match=r"a\.png is ambiguous: .*a\.jpg has EXIF orientation 3"):
        load_masks()


def test_empty_mask_fits_any_orientation():
    save_image("set/images/a.jpg", PHOTO, orientation=3)
    save_image("set/masks/a.png", np.zeros((8, 8), np.uint8))
    assert not load_masks()[0].any()


@pytest.mark.parametrize(("path", "message"), [("masks/0_mask.png", "both masks"), ("images/0.png", "or of")])
def test_ambiguous_pairing_is_rejected(path, message):
    write_dataset(BINARY)
    save_image(f"set/{path}", BINARY)
    with pytest.raises(InputError, match=message):
        load_masks()


@pytest.mark.parametrize("directory_names", [("DUTS-TR-Image", "DUTS-TR-Mask"), ("images", "ground_truth_mask")])
def test_published_dataset_layout_is_recognized(directory_names):
    assert len(open_dataset(write_labeled_dataset(Path("set"), 3, *directory_names)).samples) == 3


def test_reported_datasets_have_the_same_masks(shared_directory):
    roots = sorted((shared_directory / "data/reported-2").glob("masks-*"))
    masks = {root.name: [sample.load().mask for sample in open_dataset(root).samples] for root in roots}
    expected = [cv2.imread(str(path), 0) for path in sorted(roots[0].parent.glob("masks-name-suffix/masks/*"))]
    assert len(masks) == 6
    assert [name for name in masks if not np.array_equal(masks[name], expected)] == []
