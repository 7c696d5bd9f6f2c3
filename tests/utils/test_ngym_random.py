import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from neurogym_fast.utils.ngym_random import TruncExp, random_number_fn, random_number_name


def draws(distribution, count, seed=0):
    distribution.seed(seed)
    return [distribution() for _ in range(count)]


@settings(derandomize=True, deadline=None, max_examples=20)
@given(st.integers(0, 2**32 - 1))
def test_trunc_exp_keeps_numpys_exponentials_that_are_in_range(seed):
    stream = np.random.RandomState(seed).exponential(600, 200)
    assert (
        draws(TruncExp(600, 300, 3000), 20, seed) == stream[(stream >= 300) & (stream < 3000)][:20].tolist()
    )


def test_range_far_in_the_tail_is_drawn_correctly():
    values = draws(TruncExp(100, 5000, 6000), 400)
    assert 5000 <= min(values) <= max(values) < 6000
    assert np.mean(values) == pytest.approx(5100, abs=20)


def test_empty_range_gives_its_upper_bound():
    assert TruncExp(100, 500, 300)() == 300


def test_trunc_exp_draws_from_a_given_generator():
    assert TruncExp(100, rng=np.random.RandomState(3))() == np.random.RandomState(3).exponential(100)


@pytest.mark.parametrize("mean", [0, -1, np.nan])
def test_impossible_mean_is_refused(mean):
    with pytest.raises(ValueError, match="vmean"):
        TruncExp(mean)


@pytest.mark.parametrize(
    ("dist", "args", "draw", "words"),
    [
        ("uniform", (1, 2), lambda rng: rng.uniform(1, 2), "uniform between 1 and 2"),
        ("choice", [4, 5], lambda rng: rng.choice([4, 5]), "choice within [4, 5]"),
        ("constant", 5, lambda rng: 5, "constant 5"),
        ("truncated_exponential", (9, 0), lambda rng: rng.exponential(9), "with mean 9, min 0"),
    ],
)
def test_named_distribution_is_drawn_and_described(dist, args, draw, words):
    assert random_number_fn(dist, args, np.random.RandomState(0))() == draw(np.random.RandomState(0))
    assert random_number_name(dist, args).endswith(words)


def test_unknown_distribution_gets_the_nearest_name():
    with pytest.raises(ValueError, match="Did you mean 'choice'"):
        random_number_fn("choise", [1], None)
