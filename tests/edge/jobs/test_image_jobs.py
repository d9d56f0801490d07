"""The run command on images and directories of images."""

import json
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image

from edge import open_sink, read_picture, write_picture
from tests.support.images import load_photo, make_square_frame


@pytest.fixture(autouse=True)
def input_directory(tmp_path):
    directory = tmp_path / "in"
    directory.mkdir()
    for index, name in enumerate(["a.jpg", "a.png", "Straße 写真.JPG", "b.webp"]):
        (directory / name).write_bytes(cv2.imencode(Path(name).suffix, make_square_frame(10 + 20 * index))[1])


def get_output_inodes():
    return {path.name: path.stat().st_ino for path in Path("out").iterdir()}


def test_corrupt_file_fails_job_after_other_files_are_processed(invoke_run):
    Path("in/truncated.jpg").write_bytes(cv2.imencode(".jpg", load_photo())[1][:2000])
    Path("in/._a.jpg").write_bytes(b"resource fork")
    status, output = invoke_run("in", "-o", "out", "--view", "mask", "--json", "regions.jsonl")
    assert status == 1
    assert "truncated.jpg" in output
    assert "._a" not in output
    assert {path.name for path in Path("out").iterdir()} == {"a.jpg.png", "a.png.png", "Straße 写真.png", "b.png"}
    records = map(json.loads, Path("regions.jsonl").read_text().splitlines())
    regions_by_name = {Path(record["file"]).name: record["regions"] for record in records}
    assert regions_by_name["a.png"][0]["centroid"] == pytest.approx([49.5, 49.5], abs=1)


def test_resumed_job_rewrites_only_changed_inputs(invoke_run):
    invoke_run("in", "-o", "out")
    previous_inodes = get_output_inodes()
    cv2.imwrite("in/b.webp", load_photo())
    assert "3 already done" in invoke_run("in", "-o", "out")[1]
    assert [name for name, inode in get_output_inodes().items() if inode != previous_inodes[name]] == ["b.png"]


def test_changed_view_rewrites_all_outputs(invoke_run):
    invoke_run("in", "-o", "out")
    assert "already done" not in invoke_run("in", "-o", "out", "--view", "cutout")[1]
    assert Image.open("out/b.png").mode == "RGBA"


def test_api_output_matches_command_output(invoke_run, brightness_model):
    invoke_run("in", "-o", "command")
    with open_sink("api/") as sink:
        for result in brightness_model.stream(Path("in")):
            sink.write(result)
    for path in Path("command").iterdir():
        assert np.array_equal(read_picture(path), read_picture(Path("api", path.name)))


@pytest.mark.parametrize(
    "argv",
    [("in", "-o", "in"), ("in/a.png", "-o", "link.png"), ("in/a.png", "--json", "in/a.png"), ("in/a.jpg", "-o", "in/")],
)
def test_input_is_never_overwritten(invoke_run, argv):
    Path("link.png").symlink_to("in/a.png")
    expected = Path("in/a.png").read_bytes()
    status, output = invoke_run(*argv)
    assert status == 1
    assert "overwritten" in output
    assert Path("in/a.png").read_bytes() == expected


def test_single_image_has_default_output_name(invoke_run):
    assert invoke_run("in/a.png")[0] == 0
    assert read_picture("a-overlay.png").shape == (120, 160, 3)


def test_cropped_image_has_default_output_name(invoke_run):
    assert invoke_run("in/a.png", "--crop", "1:1")[0] == 0
    assert read_picture("a-crop.png").shape == (120, 120, 3)


def test_jpeg_cutout_has_black_background(invoke_run):
    assert invoke_run("in/a.png", "-o", "cutout.jpg", "--view", "cutout")[0] == 0
    assert read_picture("cutout.jpg")[100, 140].max() < 5


image_formats = pytest.mark.parametrize(("image_format", "suffix"), [("jpeg", ".jpg"), ("webp", ".webp")])


@image_formats
def test_format_selects_the_encoding(invoke_run, image_format, suffix):
    assert invoke_run("in", "-o", "out", "--format", image_format)[0] == 0
    assert set(get_output_inodes()) == {f"{stem}{suffix}" for stem in ("a.jpg", "a.png", "Straße 写真", "b")}
    with Image.open(f"out/b{suffix}") as image:
        assert image.format == image_format.upper()


@image_formats
def test_job_in_another_format_resumes(invoke_run, image_format, suffix):
    invoke_run("in", "-o", "out", "--format", image_format)
    inodes = get_output_inodes()
    assert "4 already done" in invoke_run("in", "-o", "out", "--format", image_format)[1]
    assert get_output_inodes() == inodes


@image_formats
def test_job_in_another_format_keeps_a_users_file(invoke_run, image_format, suffix):
    users_file = Path("out", f"b{suffix}")
    write_picture(users_file, load_photo())
    content = users_file.read_bytes()
    assert invoke_run("in", "-o", "out", "--format", image_format)[0] == 1
    assert users_file.read_bytes() == content


def test_format_names_the_default_output(invoke_run):
    invoke_run("in/b.webp", "--view", "cutout", "--format", "webp")
    with Image.open("b-cutout.webp") as image:
        assert image.mode == "RGBA"


@pytest.mark.parametrize("argv", [["in/b.webp", "-o", "out.png"], ["demo", "-o", "frames/"]])
def test_format_is_rejected_where_it_has_no_effect(invoke_run, argv):
    status, output = invoke_run(*argv, "--format", "webp")
    assert status == 1
    assert "--format webp" in output


@pytest.mark.parametrize("target", ["out", "out.mp4"])
def test_image_without_a_subject_is_named_in_a_warning(invoke_run, target):
    write_picture("in/blank.png", np.zeros((120, 160, 3), np.uint8))
    status, output = invoke_run("in", "-o", target, "--view", "cutout")
    assert status == 0
    assert output.count("No subject was found") == output.count("No subject was found in in/blank.png") == 1


def test_other_edges_option_rewrites_the_outputs(invoke_run):
    invoke_run("in", "-o", "out", "--view", "cutout", "--edges", "bilinear")
    assert "already done" not in invoke_run("in", "-o", "out", "--view", "cutout")[1]


def test_cropped_job_resumes_only_with_the_same_options(invoke_run):
    invoke_run("in", "-o", "out", "--view", "mask")
    for crop_options, size in [
        (["--crop", "1:1"], (120, 120)),
        (["--crop", "1:1", "--output-size", "30x30"], (30, 30)),
    ]:
        assert "already done" not in invoke_run("in", "-o", "out", "--view", "mask", *crop_options)[1]
        assert "4 already done" in invoke_run("in", "-o", "out", "--view", "mask", *crop_options)[1]
        assert read_picture("out/b.png").shape[:2] == size
