import pytest

from benchmarks.speed.timing import Estimate, Timings


@pytest.mark.parametrize(("call_count", "expected"), [(99, []), (100, [95]), (499, [95]), (500, [95, 99])])
def test_percentile_requires_five_slower_calls(call_count, expected):
    timings = Timings([list(range(call_count))])
    assert [percent for percent in (95, 99) if timings.compute_percentile(percent)] == expected


def test_slow_round_changes_only_the_range_of_the_median():
    assert Timings([[1, 1], [1, 1], [5, 5]]).median == Estimate(1, 1, 5)


def test_slow_round_changes_only_the_range_of_the_speedup():
    baseline = Timings([[3, 3], [3, 3], [10, 10]])
    assert Timings([[1, 1], [1, 1], [5, 5]]).compute_speedup(baseline) == Estimate(3, 2, 3)
