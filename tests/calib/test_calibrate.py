import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest

from calib.calibrate import calibrate
from edge import InputError
from tests.support.images import load_photo


def test_dataset_root_is_calibrated_as_its_image_directory(tiny_model_path, image_directory):
    shutil.copytree(image_directory, "set/images")
    Path("set/masks").mkdir()
    assert calibrate("set", tiny_model_path).image_count == calibrate(image_directory, tiny_model_path).image_count


@pytest.mark.parametrize(
    ("make_image", "expected_reason"),
    [
        (lambda index: np.full((60, 80, 3), index * 5, np.uint8), "40 blank"),
        (lambda index: cv2.add(load_photo(), (index % 3,) * 4), "39 near-duplicate"),
    ],
)
def test_too_few_usable_images_raise_an_error_with_the_reason(tiny_model_path, make_image, expected_reason):
    Path("in").mkdir()
    for index in range(40):
        cv2.imwrite(f"in/{index}.png", make_image(index))
    with pytest.raises(InputError, match=f"too few.*{expected_reason}"):
        calibrate("in", tiny_model_path)
