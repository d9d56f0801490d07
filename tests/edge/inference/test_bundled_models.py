import json
import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest

from edge import InputError, Saliency
from edge.model.lookup import find_model
from edge.model.registry import BUNDLED_MODELS
from edge.model.samples import load_sample_images
from tests.support.images import compute_mean_abs_error, read_mask
from tests.support.media import read_all_frames


@pytest.fixture(scope="module", params=BUNDLED_MODELS)
def bundled_model(request):
    with Saliency(request.param, "cpu", "fp32") as saliency:
        yield saliency


@pytest.mark.slow
def test_mask_matches_the_golden_mask(bundled_model):
    mask = cv2.resize(bundled_model(load_sample_images()["astronaut"]), (64, 64), interpolation=cv2.INTER_AREA)
    expected = read_mask(Path(__file__).with_name(f"golden-{bundled_model.spec.name}.png"))
    assert compute_mean_abs_error(mask, expected) < 0.5


@pytest.mark.slow
def test_featureless_frames_have_no_subject(bundled_model):
    random = np.random.default_rng(0)
    gradient = np.tile(np.linspace(0, 255, 320).astype(np.uint8), (240, 1))
    frames = [
        *(np.full((240, 320, 3), color, np.uint8) for color in (0, 128, 255, (0, 0, 200))),
        random.integers(0, 256, (240, 320, 3), np.uint8),
        random.normal(20, 5, (720, 1280, 3)).clip(0).astype(np.uint8),
        gradient,
        gradient.T,
    ]
    assert max(mask.max() for mask in bundled_model.batch(frames)) < 32


@pytest.mark.parametrize("model_name", BUNDLED_MODELS)
def test_ranges_select_their_bundled_model(model_name):
    shutil.copy(find_model(model_name).ranges, "ranges.json")
    assert find_model(None, "ranges.json").name == model_name


def test_default_model_is_ras_fast():
    assert find_model(None).name == "ras-fast"


def make_empty_road_frame():
    """Noisy asphalt between two curbs, seen from above."""
    random = np.random.default_rng(0)
    shading = cv2.resize(random.normal(125, 8, (9, 16)), (768, 432), interpolation=cv2.INTER_CUBIC)
    gray = (shading + random.normal(0, 4, shading.shape)).astype(np.uint8)
    for x in (60, 700):
        cv2.line(gray, (x, 0), (x + 20, 432), 190, 14)
    return cv2.cvtColor(gray, cv2.COLOR_GRAY2BGR)


@pytest.mark.slow
def test_default_model_detects_a_subject_only_once_it_is_on_a_generated_road():
    empty_frame = make_empty_road_frame()
    occupied_frame = cv2.rectangle(empty_frame.copy(), (300, 100), (440, 340), (30, 30, 180), cv2.FILLED)
    with Saliency(backend="cpu") as saliency:
        results = saliency.stream([empty_frame, occupied_frame], smooth=False)
        assert [len(result.regions) for result in results] == [0, 1]


@pytest.mark.slow
def test_default_model_detects_a_car_only_once_it_enters_the_clip(shared_directory):
    with Saliency(backend="cpu") as saliency:
        results = saliency.stream(shared_directory / "data/clips/car-detection.mp4", frames=90)
        has_regions = [bool(result.regions) for result in results]
    assert not any(has_regions[:51])
    assert any(has_regions[51:])


@pytest.mark.slow
def test_unusual_files_give_their_expected_masks(shared_directory, ras_model):
    directory = shared_directory / "data/awkward"

    def compute_masks(file_name):
        return [ras_model(frame.image) for frame in read_all_frames(directory / file_name)[::16]]

    for case in json.loads((directory / "expected.json").read_text()):
        if case["expect"] == "refused":
            with pytest.raises(InputError, match=case["file"]):
                compute_masks(case["file"])
            continue
        masks = compute_masks(case["file"])
        assert masks[0].shape == (case["height"], case["width"]), case
        if case["expect"] == "empty":
            assert masks[0].max() < 32, case
        if case["expect"] == "same":
            assert max(map(compute_mean_abs_error, masks, compute_masks(case["reference"]))) < 8, case
