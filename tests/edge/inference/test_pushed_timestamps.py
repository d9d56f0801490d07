"""The clock of pushed frames."""

import itertools

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.images import make_square_frame


def test_velocity_is_right_after_the_timestamp_steps_back(brightness_model):
    camera = brightness_model.pushed_source()
    results = [camera.push(make_square_frame(10 + 2 * index), 100 + index % 25 / 30) for index in range(50)]
    assert [result.timestamp for result in results] == pytest.approx([index / 30 for index in range(50)])
    assert [result.target.velocity[0] for result in results[20:]] == pytest.approx([60] * 30, abs=10)


def test_looped_recording_has_the_velocity_of_its_first_pass(brightness_model):
    camera = brightness_model.pushed_source()
    results = [camera.push(make_square_frame(10 + 2 * index), index / 30) for index in [*range(15)] * 3]
    speeds = [abs(region.velocity[0]) for result in results for region in result.regions]
    assert max(speeds) < 75
    assert results[-1].target.velocity[0] == pytest.approx(60, abs=10)


@given(st.lists(st.floats(0, 2e9), min_size=2, max_size=6))
def test_result_timestamps_start_at_zero_and_never_decrease(brightness_model, timestamps):
    camera = brightness_model.pushed_source()
    actual = [camera.push(make_square_frame(), timestamp).timestamp for timestamp in timestamps]
    assert actual[0] == 0
    assert all(earlier <= later for earlier, later in itertools.pairwise(actual))
