from pathlib import Path

import pytest

from edge.media.mask_pairing import match_masks


def match_names(image_names, mask_names):
    matches = match_masks(map(Path, image_names.split()), map(Path, mask_names.split()))
    return {image.name: [mask.name for mask in masks] for image, masks in matches.items()}


@pytest.mark.parametrize("name", ["a.png", "a.jpg.png", "a_mask.png", "a-GT.png", "a_segmentation.png", "mask_a.png"])
def test_mask_name_matches_its_image(name):
    assert match_names("a.jpg b.jpg", name) == {"a.jpg": [name]}


@pytest.mark.parametrize("name", ["a1.png", "a_1.png", "amask.png", "a_mask_2.png"])
def test_other_name_does_not_match(name):
    assert match_names("a.jpg", name) == {}


def test_exact_stem_takes_precedence_over_an_affix():
    assert match_names("face.jpg face_mask.jpg", "face_mask.png") == {"face_mask.jpg": ["face_mask.png"]}


@pytest.mark.parametrize("mask_names", ["a.jpg a.png", "a.png a.jpg"])
def test_png_takes_precedence_over_jpeg(mask_names):
    assert match_names("a.jpg", mask_names) == {"a.jpg": ["a.png"]}


def test_every_matching_name_is_returned():
    assert match_names("a.jpg", "a_gt.png a_mask.png") == {"a.jpg": ["a_gt.png", "a_mask.png"]}
