"""`Saliency.stream` on a directory."""

from pathlib import Path

import pytest

from edge import InputError, open_sink, write_picture
from tests.support.images import make_moving_square_frames, make_square_frame
from tests.support.media import read_all_frames, write_video


@pytest.fixture(autouse=True)
def input_directory():
    for name in ("a.png", "d.png"):
        write_picture(f"in/{name}", make_square_frame())
    for name in ("b.mp4", "c.mp4"):
        write_video(f"in/{name}", make_moving_square_frames(4))


EXPECTED_NAMES = ["a.png", *["b.mp4"] * 4, *["c.mp4"] * 4, "d.png"]


def write_stream(saliency, target):
    names = []
    with open_sink(target) as sink:
        for result in saliency.stream("in"):
            sink.write(result)
            names.append(result.path.name)
    return names


def read_names_until_error(results, message_pattern):
    names = []
    with pytest.raises(InputError, match=message_pattern):
        for result in results:
            names.append(result.path.name)
    return names


def test_each_file_gives_the_results_that_it_gives_alone(brightness_model):
    expected = [result for path in sorted(Path("in").iterdir()) for result in brightness_model.stream(path)]
    results = list(brightness_model.stream("in"))
    assert [result.path.name for result in results] == EXPECTED_NAMES
    assert [(result.regions, result.target) for result in results] == [
        (alone.regions, alone.target) for alone in expected
    ]


@pytest.mark.parametrize("target", ["in/out/", "in/all.mp4"])
def test_outputs_inside_the_directory_are_not_read(brightness_model, target):
    assert write_stream(brightness_model, target) == EXPECTED_NAMES
    assert write_stream(brightness_model, target) == EXPECTED_NAMES


def test_directory_of_only_outputs_is_read(brightness_model):
    brightness_model.predict("in/a.png").save("cutouts/a.png", "cutout")
    assert [result.path.name for result in brightness_model.stream("cutouts")] == ["a.png"]


def test_directory_sink_writes_the_commands_files(brightness_model):
    write_stream(brightness_model, "out/")
    assert {path.name for path in Path("out").iterdir()} == set(EXPECTED_NAMES)
    assert len(read_all_frames("out/c.mp4")) == 4


def test_unreadable_video_fails_after_the_other_files(brightness_model, caplog):
    Path("in/b2.mp4").write_text("not a video")
    assert read_names_until_error(brightness_model.stream("in"), "1 of the 5 files") == EXPECTED_NAMES
    assert "b2.mp4" in caplog.text


def test_files_that_do_not_fit_the_roi_fail_after_the_other_files(brightness_model, caplog):
    small_frame = make_square_frame(size=(80, 120))
    write_picture("in/a2.png", small_frame)
    write_video("in/b2.mp4", [small_frame] * 3)
    assert read_names_until_error(brightness_model.stream("in", roi=(100, 0, 50, 50)), "2 files") == EXPECTED_NAMES
    assert caplog.text.count("in/a2.png") == caplog.text.count("in/b2.mp4") == 1
