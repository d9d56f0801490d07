import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge.postprocess.regions import find_regions
from edge.postprocess.tracker import Tracker
from tests.support.scenes import add_noise, make_cup_frames

BOX = (10, 50, 40, 40)


def track_boxes(boxes_by_frame):
    """Return the tracker's result for each frame, at 30 frames per second."""
    tracker = Tracker()
    results = []
    for index, boxes in enumerate(boxes_by_frame):
        mask = np.zeros((200, 400), np.uint8)
        for x, y, width, height in boxes:
            mask[y : y + height, x : x + width] = 255
        results.append(tracker.update(find_regions(mask), index / 30))
    return results


def list_ids_left_to_right(result):
    return [region.id for region in sorted(result.regions, key=lambda region: region.box)]


@pytest.fixture(scope="module")
def moving_box_results():
    """A box moves for one second. A second, transient box is in frames 5 and 6."""
    return track_boxes([[(10 + 2 * step, 50, 40, 40), *[(300, 150, 9, 9)] * (step in (5, 6))] for step in range(31)])


def test_transient_region_has_no_id(moving_box_results):
    assert list_ids_left_to_right(moving_box_results[6]) == [1, None]


def test_target_reports_track_state(moving_box_results):
    target = moving_box_results[-1].target
    assert (target.id, target.velocity, target.age, target.score) == (1, (60, 0), 1, 1)


def test_id_persists_across_short_gap():
    assert track_boxes([[BOX]] * 5 + [[]] * 10 + [[BOX]] * 5)[-1].target.id == 1


def test_id_is_not_reused_after_timeout():
    assert track_boxes([[BOX]] * 5 + [[]] * 60 + [[BOX]] * 5)[-1].target.id == 2


def test_crossing_tracks_keep_their_ids():
    results = track_boxes([[(20 + 4 * step, 50, 44, 44), (300 - 4 * step, 60, 40, 40)] for step in range(70)])
    assert len(results[35].regions) == 1
    assert (list_ids_left_to_right(results[5]), list_ids_left_to_right(results[-1])) == ([1, 2], [2, 1])


def test_stationary_track_keeps_id_after_occlusion():
    box = (200, 100, 30, 60)
    occluded = [[box, (205, 0, 50, height)] for height in (*range(10, 170, 10), *range(170, 0, -10))]
    assert list_ids_left_to_right(track_boxes([[box]] * 30 + occluded + [[box]] * 3)[-1]) == [1]


def test_transient_fragment_has_no_id():
    results = track_boxes([[(100, 20, 80, 120)]] * 5 + [[(100, 20, 80, 90), (100, 115, 20, 20)]] * 5)
    assert [region.id for region in results[-1].regions] == [1, None]


def test_target_switches_only_after_switch_ratio_is_sustained():
    results = track_boxes([[BOX]] * 5 + [[BOX, (200, 50, 48, 48)]] * 30 + [[BOX, (200, 50, 60, 60)]] * 30)
    assert [results[index].target.id for index in (34, 40, 64)] == [1, 1, 2]


@given(st.lists(st.lists(st.tuples(*[st.integers(0, 150)] * 2, *[st.integers(8, 90)] * 2), max_size=4), max_size=12))
def test_target_has_one_of_the_frames_unique_ids(scenes):
    for result in track_boxes([boxes for boxes in scenes for _ in range(4)]):
        ids = [region.id for region in result.regions if region.id]
        assert len(ids) == len(set(ids))
        assert result.target is None or (result.target in result.regions and result.target.id)


def test_default_model_keeps_id_of_stationary_subject(default_model):
    frames, _ = make_cup_frames([40] * 6)
    results = list(default_model.stream(list(add_noise(frames, 6))))
    assert [list_ids_left_to_right(result) for result in results[2:]] == [[1]] * 4


@pytest.mark.slow
def test_stationary_bottle_keeps_id_for_900_frames(default_model, shared_directory):
    results = default_model.stream(shared_directory / "data/clips/bottle-detection.mp4", frames=900)
    ids = [[region.id for region in result.regions if 0 < 535 - region.box[0] < region.box[2]] for result in results]
    assert ids[2:] == [ids[2]] * 898
    assert len(ids[2]) == 1
    assert ids[2][0]
