"""Which files of a directory tree are inputs."""

import os
from pathlib import Path

import cv2
import pytest

from edge.media.directories import list_input_files, list_input_images
from tests.support.images import load_photo, write_labeled_dataset
from tests.support.pages import write_pages


def write_photos(*paths):
    for path in map(Path, paths):
        path.parent.mkdir(parents=True, exist_ok=True)
        cv2.imwrite(str(path), load_photo())


def list_names(root, output=None):
    return [str(file.subdirectory / file.path.name) for file in list_input_files(Path(root), output)]


@pytest.mark.parametrize("directory_names", [("images", "masks"), ("DUTS-TR-Image", "DUTS-TR-Mask")])
def test_dataset_is_listed_as_its_image_directory(caplog, directory_names):
    write_labeled_dataset(Path("set"), 2, *directory_names)
    assert list_names("set") == ["0.jpg", "1.jpg"]
    assert "set is a dataset" in caplog.text


def test_masks_may_have_a_name_suffix():
    write_labeled_dataset(Path("set"), 1)
    Path("set/masks/0.png").rename("set/masks/0_mask.png")
    assert list_names("set") == ["0.jpg"]


@pytest.mark.parametrize("extra_path", ["shoes/a.jpg", "cover.jpg", "masks/unpaired.png"])
def test_directory_with_other_media_is_not_a_dataset(extra_path):
    write_labeled_dataset(Path("set"), 1)
    write_photos(f"set/{extra_path}")
    assert set(list_names("set")) == {"images/0.jpg", "masks/0.png", extra_path}


def test_photographs_with_paired_names_are_not_masks():
    write_photos("shop/product-images/1.jpg", "shop/face-masks/1.jpg")
    assert list_names("shop") == ["face-masks/1.jpg", "product-images/1.jpg"]


def test_listing_does_not_change_when_the_job_creates_a_mask_directory():
    write_photos("set/images/a.jpg")
    first_names = list_names("set", Path("set/masks"))
    write_photos("set/masks/a.png")
    assert list_names("set", Path("set/masks")) == first_names == ["a.jpg"]


@pytest.mark.parametrize("name", ["a.h264", "a.264", "a.H265", "a.hevc", "a.mjpeg"])
def test_raw_stream_is_a_video(name):
    Path(name).touch()
    assert [file.is_video for file in list_input_files(Path())] == [True]


def test_unsupported_files_are_named(caplog):
    write_photos("in/a.jpg")
    for name in ["notes.txt", *(f"{index}.cr2" for index in range(5))]:
        Path("in", name).touch()
    assert list_names("in") == ["a.jpg"]
    assert "in/0.cr2, in/1.cr2, in/2.cr2 and 2 more *.cr2; in/notes.txt" in caplog.text


def test_fifo_is_not_opened():
    write_photos("in/a.jpg")
    os.mkfifo("in/b.png")
    assert list_names("in") == ["a.jpg"]


def test_each_page_is_an_input_with_its_own_name():
    write_pages("scan.tif", 3)
    assert [file.page_path.name for file in list_input_files(Path())] == [
        "scan.tif",
        "scan-page2.tif",
        "scan-page3.tif",
    ]


def test_image_paths_list_a_multi_page_file_once():
    write_pages("scan.tif", 3)
    assert list_input_images(Path()) == [Path("scan.tif")]
