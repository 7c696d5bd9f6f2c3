from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from neurogym_fast.utils import tasktools


def test_to_map_numbers_names_given_either_way():
    assert list(tasktools.to_map("a", "b").items()) == [("a", 0), ("b", 1)]
    assert tasktools.to_map(["a", "b"]) == {"a": 0, "b": 1}


def test_periods_include_their_start_and_not_their_end():
    times, found = tasktools.get_periods_idx(100, {"tmax": 400, "cue": (100, 300)})
    assert (times.tolist(), found) == ([0, 100, 200, 300, 400], {"cue": [1, 2]})


def test_fractional_dt_loses_no_step():
    assert len(tasktools.get_periods_idx(0.1, {"tmax": 0.3})[0]) == 4


def test_periods_need_a_tmax():
    with pytest.raises(KeyError, match="tmax"):
        tasktools.get_periods_idx(100, {"cue": (0, 100)})


@pytest.mark.parametrize(
    ("dist", "args", "bounds"),
    [
        ("uniform", (2, 5), (2, 5)),
        ("choice", [4, 1, 9], (1, 9)),
        ("constant", 3, (3, 3)),
        ("truncated_exponential", (600, 300, 3000), (300, 3000)),
        ("truncated_exponential", (600, 300), (300, np.inf)),
        ("truncated_exponential", (600,), (0, np.inf)),
    ],
)
def test_minmax_number_gives_the_bounds(dist, args, bounds):
    assert tasktools.minmax_number(dist, args) == bounds


def test_unknown_distribution_gets_the_nearest_name():
    with pytest.raises(ValueError, match="Did you mean 'uniform'"):
        tasktools.minmax_number("unifrom", (0, 1))


@pytest.mark.parametrize(
    ("x", "y", "ratio"), [(1, 4, 0.25), (1, 0, 0), (np.float64(1), 0, 0), (np.nan, 2, 0)]
)
def test_divide_gives_zero_where_there_is_no_ratio(x, y, ratio):
    assert tasktools.divide(x, y) == ratio


def test_correct_2afc_counts_correct_among_decisions():
    assert tasktools.correct_2AFC(SimpleNamespace(n_trials=10, n_decision=4, n_correct=3)) == (0.4, 0.75)


@settings(derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.floats(-1, 1), st.booleans())))
def test_compute_perf_is_the_mean_of_the_counted_rewards(trials):
    mean, count = 0.0, 0
    for reward, counts in trials:
        mean, count = tasktools.compute_perf(mean, reward, count, counts)
    counted = [reward for reward, counts in trials if counts]
    assert (mean * count, count) == pytest.approx((sum(counted), len(counted)), abs=1e-9)


def test_circular_dist_takes_the_shorter_way():
    assert tasktools.circular_dist(np.array([-1.5, 0.5, 2]) * np.pi) == pytest.approx(
        [np.pi / 2, np.pi / 2, 0]
    )


def test_unknown_key_is_kept_with_one_warning_that_has_the_nearest_name():
    with pytest.warns(UserWarning, match="Did you mean 'delay'") as caught:
        assert tasktools.with_defaults("timing", {"dely": 5}, delay=0) == {"delay": 0, "dely": 5}
    assert len(caught) == 1
