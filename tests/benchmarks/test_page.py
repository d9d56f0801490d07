from hypothesis import given
from hypothesis import strategies as st

from benchmarks.page import MIN_SCORE_SPAN, widen_score_axis


@given(st.lists(st.floats(0, 1), min_size=2, max_size=2).map(sorted), st.sampled_from([1, 1e-4]))
def test_score_axis_has_the_minimum_span_and_contains_the_scores(scores, scale):
    min_score = scores[0]
    max_score = min_score + scale * (scores[1] - min_score)
    low, high = widen_score_axis((min_score, max_score))
    assert high - low >= MIN_SCORE_SPAN - 1e-9
    assert -0.01 < low <= min_score + 1e-9
    assert max_score - 1e-9 <= high < 1.01
