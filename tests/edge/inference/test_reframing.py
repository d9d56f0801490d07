"""The reframing options in calls, streams and pushed frames."""

import numpy as np
import pytest

from edge import InputError, Saliency, read_picture, write_picture
from tests.support.images import make_moving_square_frames, make_square_frame
from tests.support.media import write_video


@pytest.fixture(scope="module")
def cropping_model(tiny_model_path):
    with Saliency(tiny_model_path, "onnxruntime", threads=1, crop="1:2") as saliency:
        yield saliency


def contains_target(result):
    x, _, width, _ = result.target.box
    return result.crop.x <= x and x + width <= result.crop.x + result.crop.width


def test_result_has_no_crop_by_default(brightness_model):
    result = brightness_model.predict(make_square_frame())
    assert (result.crop, result.output_size) == (None, (160, 120))


def test_default_view_of_a_crop_is_the_unchanged_frame(brightness_model):
    frame = make_square_frame(110)
    result = brightness_model.predict(frame, crop="1:2")
    result.save("crop.png")
    assert contains_target(result)
    assert np.array_equal(result.render(), result.crop.crop(frame))
    assert np.array_equal(read_picture("crop.png"), result.crop.crop(frame))


def test_masks_and_regions_are_not_cropped(brightness_model, cropping_model):
    frame = make_square_frame(110)
    result = cropping_model.predict(frame)
    assert result.regions == brightness_model.predict(frame).regions
    for mask in (result.mask, cropping_model(frame), *cropping_model.batch([frame])):
        assert np.array_equal(mask, brightness_model(frame))


def test_render_applies_the_constructors_crop(cropping_model):
    assert cropping_model.render(make_square_frame(), "mask").shape == (120, 60)


def test_call_overrides_the_constructors_options(cropping_model):
    result = cropping_model.predict(make_square_frame(), crop="subject", margin=0, output_size=(30, 30))
    assert result.crop == result.target.box
    assert result.render().shape == (30, 30, 3)


def test_stream_yields_every_result_in_order_before_its_notice(cropping_model):
    events = []
    for result in cropping_model.stream(make_moving_square_frames(12), on_notice=lambda notice: events.append("ended")):
        assert result.crop.size == (60, 120)
        events.append(result.index)
    assert events == [*range(12), "ended"]


def test_frame_limit_loses_no_delayed_result_when_another_source_fails(cropping_model):
    indices = []
    with pytest.raises(InputError, match="float64"):
        for result in cropping_model.stream(make_moving_square_frames(12), [np.zeros((8, 8))], frames=5):
            indices.append(result.index)
    assert indices == list(range(5))


def test_each_file_of_a_directory_is_reframed_alone(cropping_model):
    write_picture("in/c.png", make_square_frame(60))
    write_video("in/a.mp4", [make_square_frame(5)] * 4)
    write_video("in/b.mp4", [make_square_frame(115)] * 4)
    results = list(cropping_model.stream("in"))
    assert [result.path.stem for result in results] == list("aaaabbbbc")
    assert all(contains_target(result) for result in results if result.target)
    assert len({result.crop for result in results}) == 3


def test_pushed_frame_gets_its_crop_at_once(brightness_model):
    camera = brightness_model.pushed_source(crop=(1, 2))
    results = [camera.push(make_square_frame(110), index / 10) for index in range(30)]
    assert {result.output_size for result in results} == {(60, 120)}
    assert contains_target(results[-1])


def test_video_rejects_a_crop_to_the_subject(brightness_model):
    with pytest.raises(InputError, match="still images"):
        next(brightness_model.stream("demo", crop="subject"))
    with pytest.raises(InputError, match="still images"):
        brightness_model.pushed_source(crop="subject")
