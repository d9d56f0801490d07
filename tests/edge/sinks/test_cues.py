import math

from hypothesis import given
from hypothesis import strategies as st

from edge.sinks.cues import Cue, CueMerger


@given(st.lists(st.tuples(st.integers(0, 20), st.integers(0, 10)), max_size=6))
def test_one_merged_cue_at_a_time_shows_every_visible_text(intervals):
    cues = [
        Cue(start_ms, start_ms + duration_ms, b"0,0,Default,,0,0,0,,<%d>" % index)
        for index, (start_ms, duration_ms) in enumerate(sorted(intervals))
    ]
    merger = CueMerger()
    merged_cues = [merged_cue for cue in cues for merged_cue in merger.add(cue)] + merger.pop_finished(math.inf)
    assert all(cue.start_ms < cue.end_ms for cue in merged_cues)
    for time_ms in range(31):
        expected_indices = [index for index, cue in enumerate(cues) if cue.start_ms <= time_ms < cue.end_ms]
        events = [cue.event for cue in merged_cues if cue.start_ms <= time_ms < cue.end_ms]
        assert len(events) == min(len(expected_indices), 1)
        assert [index for index in range(len(cues)) if b"<%d>" % index in b"".join(events)] == expected_indices
