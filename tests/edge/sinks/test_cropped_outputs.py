import json
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest

from edge import open_sink, read_picture
from tests.support.gpu_fixtures import one_fake_gpu
from tests.support.images import make_square_frame
from tests.support.media import measure_audio_duration, read_all_frames, write_recording


def write_results(results, target, view=None):
    with open_sink(target, view) as sink:
        for result in results:
            sink.write(result)


@pytest.mark.parametrize(
    ("suffix", "view"), [("mp4", "overlay"), ("mkv", "mask"), ("webm", "cutout"), ("mov", "cutout")]
)
def test_video_has_the_output_size_and_the_audio(brightness_model, suffix, view):
    path = write_recording("in.mp4", audio_tracks=[("aac", "stereo", "eng")])
    write_results(brightness_model.stream(path, crop="9:16", output_size="54x96"), f"out.{suffix}", view)
    frames = read_all_frames(f"out.{suffix}")
    assert [frame.size for frame in frames] == [(54, 96)] * 10
    assert (frames[0].alpha is not None) == (view == "cutout")
    assert measure_audio_duration(f"out.{suffix}") == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize("output_size", [None, "80x80"])
def test_square_crop_of_anamorphic_video_is_displayed_square(brightness_model, output_size):
    path = write_recording("in.mp4", sample_aspect_ratio=Fraction(3, 2))
    results = list(brightness_model.stream(path, crop="1:1", output_size=output_size))
    write_results(results, "out.mp4")
    write_results(results, "out.png")
    frame = read_all_frames("out.mp4")[0]
    assert frame.size.width * (frame.stream_info.pixel_aspect or 1) == frame.size.height
    assert read_picture("out.png").shape[:2] == (frame.size.height, frame.size.height)


@pytest.mark.parametrize(("crop", "expected_size"), [("1:1", [120, 120]), (None, None)])
def test_json_has_the_crop_in_source_pixels(brightness_model, crop, expected_size):
    write_results(
        brightness_model.stream(write_recording("in.mp4"), crop=crop, output_size=crop and "60x60"), "a.jsonl"
    )
    record = json.loads(Path("a.jsonl").read_text().splitlines()[-1])
    assert (record["width"], record["height"]) == (160, 120)
    assert (record["crop"] and record["crop"][2:]) == expected_size


@pytest.mark.parametrize(("crop", "expected_view"), [("1:1", "original"), (None, "overlay")])
def test_default_view_does_not_tint_a_crop(brightness_model, crop, expected_view):
    result = brightness_model.predict(make_square_frame(), crop=crop)
    write_results([result], "out.png")
    assert np.array_equal(read_picture("out.png"), result.render(expected_view))


@one_fake_gpu
@pytest.mark.parametrize(("output_size", "expected_size"), [("54x96", (54, 96)), ("55x97", (56, 98))])
@pytest.mark.slow
def test_crop_on_the_gpu_is_encoded_at_an_even_size(gpu_model, output_size, expected_size):
    write_results(gpu_model.stream(write_recording("in.mp4"), crop="9:16", output_size=output_size), "out.mp4")
    assert [frame.size for frame in read_all_frames("out.mp4")] == [expected_size] * 10
