"""Paths through synthetic 854x480 videos at 30 frames per second, in which a 9:16 window is 270 pixels wide."""

import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edge import InputError
from edge.core.types import Size
from edge.postprocess.reframing import live_controller
from edge.postprocess.reframing.geometry import Window
from edge.postprocess.reframing.live_controller import LiveWindowController
from edge.postprocess.reframing.options import ReframingOptions
from edge.postprocess.reframing.reframer import Reframer
from edge.postprocess.reframing.shot_planner import ShotPlanner, compute_lookahead
from edge.postprocess.reframing.subject import SubjectFit, list_positions
from tests.support.reframing import FRAME_SIZE, generate_video_results, plan_crops

WINDOW = Window(FRAME_SIZE, Size(270, 480))
SUBJECT_WIDTH = 120
UHD_SIZE = Size(3840, 2160)
WALK_START_INDEX = 60
WALK_CENTERS = np.interp(np.arange(200), [WALK_START_INDEX, 140], [160, 680])


def make_boxes(centers, scale=1):
    """A center of None is a frame with no subject."""
    return [[] if x is None else [scale * np.array([x - SUBJECT_WIDTH / 2, 100, SUBJECT_WIDTH, 300])] for x in centers]


def plan_centers(subject_centers, size=FRAME_SIZE, **video_options):
    """Both the subject's and the window's centers are in the pixels of `FRAME_SIZE`."""
    scale = size.width / FRAME_SIZE.width
    crops = plan_crops(make_boxes(subject_centers, scale), size=size, **video_options) / scale
    return crops[:, 0] + crops[:, 2] / 2


def is_subject_kept(window_centers, subject_centers):
    return np.abs(window_centers - subject_centers).max() <= (WINDOW.length - SUBJECT_WIDTH) / 2


@pytest.fixture(scope="module")
def walk_path():
    return plan_centers(WALK_CENTERS)


def test_window_keeps_walking_subject(walk_path):
    assert is_subject_kept(walk_path, WALK_CENTERS)


def test_window_starts_before_subject(walk_path):
    assert walk_path[0] == walk_path[30] < walk_path[WALK_START_INDEX - 5]


def test_window_stops_centered_on_subject(walk_path):
    assert np.ptp(walk_path[170:]) == 0
    assert walk_path[-1] == pytest.approx(WALK_CENTERS[-1], abs=6)


def test_path_is_smooth(walk_path):
    assert np.abs(np.diff(walk_path, 2)).max() <= 2  # rounding to whole pixels alone can give 2
    assert np.diff(walk_path).min() >= 0


def test_short_lookahead_keeps_subject_without_stopping():
    path = plan_centers(WALK_CENTERS, UHD_SIZE)
    assert is_subject_kept(path, WALK_CENTERS)
    assert np.diff(path)[80:130].min() > 3


def test_window_is_stationary_while_it_keeps_oscillating_subject():
    centers = 250 + 60 * np.sin(np.arange(240) / 15)
    path = plan_centers(centers)
    assert np.ptp(path) == 0
    assert is_subject_kept(path, centers)


@pytest.mark.parametrize("interruption", [[None] * 40, [700] * 20])
def test_brief_dropout_or_false_target_does_not_move_window(interruption):
    assert np.ptp(plan_centers([200] * 40 + interruption + [200] * 60)) == 0


def test_window_jumps_at_cut():
    path = plan_centers([200] * 20 + [650] * 20, cut_indices=[20])
    assert path == pytest.approx([200] * 20 + [650] * 20, abs=4)


def test_window_pans_to_new_target_within_shot():
    path = plan_centers([200] * 60 + [650] * 90)
    assert path[-1] == pytest.approx(650, abs=4)
    assert np.abs(np.diff(path)).max() < 20


def test_distant_second_subject_does_not_attract_window():
    crops = plan_crops([[(60, 100, 110, 300), (640, 100, 120, 300)]] * 20)
    assert crops[:, 0] + 135 == pytest.approx(700, abs=4)


def test_vertical_window_keeps_top_of_tall_subject():
    tops = np.interp(np.arange(120), [30, 90], [300, 100])
    crops = plan_crops([[(140, top, 200, 500)] for top in tops], "16:9", size=Size(480, 854))
    assert ((crops[:, 1] <= tops + 3) & (crops[:, 1] > tops - 60)).all()


@pytest.mark.parametrize("is_live", [False, True])
def test_video_with_no_subject_gives_center(is_live):
    assert (plan_centers([None] * 10, is_live=is_live) == 427).all()


@pytest.mark.parametrize("frame_count", [1, 2, 3])
def test_very_short_video_is_framed_on_subject(frame_count):
    assert plan_centers([200] * frame_count) == pytest.approx([200] * frame_count, abs=4)


def test_crop_of_odd_sized_video_has_even_sides():
    assert plan_crops([[]], size=Size(1281, 721))[0, 2:].tolist() == [404, 720]


def test_results_are_returned_in_order_after_constant_delay():
    reframer = Reframer(ReframingOptions("9:16"))
    results = list(generate_video_results([[]] * 40, frame_rate=4, cut_indices=[25, 26]))
    results[-1].origin.is_last = True
    batches = [[result for result, _ in reframer.push(result)] for result in results]
    assert list(map(len, batches)) == [0] * 20 + [1] * 19 + [21]
    assert [id(result) for batch in batches for result in batch] == list(map(id, results))


def test_change_of_frame_size_starts_new_window():
    reframer = Reframer(ReframingOptions("1:1"))
    results = [*generate_video_results([[]] * 2), *generate_video_results([[]] * 2, Size(200, 400))]
    framed = [pair for result in results for pair in reframer.push(result)] + reframer.flush()
    assert [framing.box for _, framing in framed] == [(187, 0, 480, 480)] * 2 + [(0, 100, 200, 200)] * 2


@pytest.mark.parametrize(
    ("size", "frame_rate", "expected_count"),
    [(FRAME_SIZE, 30, 150), (FRAME_SIZE, 240, 300), (Size(1920, 1080), 30, 86), (UHD_SIZE, 30, 30), (UHD_SIZE, 60, 43)],
)
def test_lookahead_is_bounded_by_memory(size, frame_rate, expected_count):
    assert compute_lookahead(size, frame_rate) == expected_count


def make_fit(position):
    return SubjectFit(position, np.clip(np.abs(list_positions(WINDOW) - position) / 100 - 0.5, 0, 1))


def test_planner_memory_does_not_grow_with_shot_length():
    planner = ShotPlanner(WINDOW, frame_rate=2)
    fit = make_fit(100)
    byte_counts = []
    tracemalloc.start()
    for _ in range(2):
        for _ in range(150):
            planner.add_frame(fit)
        byte_counts.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert byte_counts[1] - byte_counts[0] < 2400  # one position for each frame would be 4,800


@settings(max_examples=25)
@given(
    positions=st.lists(st.none() | st.floats(0, WINDOW.max_position), max_size=60),
    frame_rate=st.sampled_from([0.01, 1, 5, 30, 90000]),
    frame_size=st.sampled_from([FRAME_SIZE, UHD_SIZE, Size(15360, 8640), Size(40000, 20000)]),
)
def test_planner_returns_one_position_for_each_frame(positions, frame_rate, frame_size):
    planner = ShotPlanner(replace(WINDOW, frame_size=frame_size), frame_rate)
    fits = [None if position is None else make_fit(position) for position in positions]
    path = [position for fit in fits for position in planner.add_frame(fit)]
    assert len(path + planner.finish()) == len(positions)


def test_subject_crop_is_refused_for_video():
    with pytest.raises(InputError, match="is for still images"):
        Reframer(ReframingOptions("subject"))


@pytest.mark.parametrize(("is_live", "is_paced"), [(True, False), (False, True)])
def test_realtime_result_is_not_delayed(is_live, is_paced):
    reframer = Reframer(ReframingOptions("9:16"), is_paced)
    for result in generate_video_results(make_boxes([200] * 3), is_live=is_live):
        ((returned, _),) = reframer.push(result)
        assert returned is result


def test_live_window_keeps_walking_subject():
    path = plan_centers(WALK_CENTERS, is_live=True)
    assert is_subject_kept(path, WALK_CENTERS)
    assert path[-1] == pytest.approx(WALK_CENTERS[-1], abs=10)


def test_live_window_ignores_motion_within_dead_zone():
    assert np.ptp(plan_centers(250 + 25 * np.sin(np.arange(100) / 8), is_live=True)) == 0


def test_live_window_waits_and_then_returns_to_center():
    path = plan_centers([200] * 10 + [None] * 170, is_live=True)
    assert (path[50], path[-1]) == (path[0], 427)


@given(
    setpoints=st.lists(st.none() | st.floats(0, WINDOW.max_position), min_size=2, max_size=8),
    hold_count=st.integers(1, 60),
    frame_rate=st.sampled_from([5, 30, 60]),
)
def test_live_speed_and_acceleration_are_bounded(setpoints, hold_count, frame_rate):
    controller = LiveWindowController(WINDOW)
    path = np.array(
        [controller.update_position(setpoint, 0, 1 / frame_rate) for setpoint in setpoints for _ in range(hold_count)]
    )
    velocities = np.diff(path, prepend=path[0]) * frame_rate / FRAME_SIZE.width
    assert np.abs(velocities).max() <= live_controller.MAX_SPEED + 1e-6
    assert np.abs(np.diff(velocities)).max() * frame_rate <= live_controller.MAX_ACCELERATION + 1e-6


def test_live_window_does_not_jump_after_gap_between_frames():
    controller = LiveWindowController(WINDOW)
    controller.update_position(0, 0, 0.03)
    assert controller.update_position(500, 0, elapsed_seconds=60) < 25
