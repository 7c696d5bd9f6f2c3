import copy
import pickle
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from neurogym_fast._random.random_state import FastRandomState, truncated_exponential

wholes = st.integers(-3, 12) | st.sampled_from([2**31, 2**32 - 2, 2**32, 2**32 + 1, -(2**32) + 2, 2**62])
wholes |= wholes.map(np.int64)
reals = st.floats(-1e3, 1e3) | wholes | st.sampled_from([np.inf, np.nan, np.float32(0.1), np.float64(2.5)])
lists = st.one_of(
    st.lists(st.integers(-9, 9), max_size=5),
    st.lists(st.integers(-9, 9) | st.floats(-9, 9), max_size=5),
    st.lists(st.sampled_from(["", "a", "bc", "d\0", "é"]), max_size=3),
    st.lists(st.sampled_from(["a", "bc", True, None, 2**40]), max_size=3),
)
populations = st.one_of(
    st.integers(-1, 300),
    lists,
    lists.map(tuple),
    lists.map(np.array),
    st.sampled_from([range(4), [[1], [2]]]),
)
sizes = st.sampled_from([None, None, None, 0, 1, 2, 7, -1, (2, 2)])


@st.composite
def weighted(draw):
    weights = np.array(draw(st.lists(st.integers(0, 5), min_size=1, max_size=5)))
    p = weights / max(weights.sum(), 1) * draw(st.sampled_from([1, 1, 1 + 1e-8, 1.1, -1]))
    form = draw(st.sampled_from([np.ndarray.tolist, np.array, np.float32]))
    return "choice", draw(st.sampled_from([len(p), list(weights), 3])), draw(sizes), True, form(p)


calls = st.one_of(
    st.tuples(st.just("choice"), populations, sizes, st.booleans()),
    weighted(),
    st.tuples(st.just("randint"), wholes, st.none() | wholes, sizes),
    st.tuples(st.just("uniform"), reals, reals, sizes),
    st.sampled_from([("rand",), ("rand", 2, 1), ("uniform",), ("randn",), ("randint", 0, 9, None, np.int8)]),
)


def result(rng, name, *args):
    try:
        value = getattr(rng, name)(*args)
    except Exception as error:
        return type(error)
    return type(value), getattr(value, "dtype", None), repr(np.asarray(value).tolist())


@settings(max_examples=400)
@given(st.integers(0, 2**32 - 1), st.lists(calls, max_size=8))
def test_draws_and_their_types_equal_those_of_randomstate(seed, calls):
    fast, plain = FastRandomState(seed), np.random.RandomState(seed)
    for call in [*calls, ("rand",)]:
        assert result(fast, *call) == result(plain, *call)


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy, lambda rng: pickle.loads(pickle.dumps(rng))])
def test_a_copy_continues_the_stream_with_its_cached_normal(duplicate):
    rng = FastRandomState(1)
    rng.randn()
    twin = duplicate(rng)
    assert type(twin) is FastRandomState
    assert (twin.randn(), twin.choice(1000)) == (rng.randn(), rng.choice(1000))


def test_quick_draws_follow_seed_and_set_state():
    rng, plain = FastRandomState(1), np.random.RandomState(5)
    rng.seed(5)
    assert rng.rand() == plain.rand()
    plain.rand(3)
    rng.set_state(plain.get_state())
    assert rng.rand() == plain.rand()


@given(st.floats(50, 500), st.sampled_from([(0, np.inf), (100, 300), (50_000, 60_000)]))
def test_truncated_exponential_is_inside_its_bounds_and_the_same_on_both_generators(mean, bounds):
    value = truncated_exponential(FastRandomState(2), mean, *bounds)
    assert bounds[0] <= value < bounds[1]
    assert value == truncated_exponential(np.random.RandomState(2), mean, *bounds)


FUSED_NUMPY = """
from fractions import Fraction
import gymnasium, numpy as np

class Fusing(np.random.RandomState):
    def uniform(self, low=0.0, high=1.0, size=None):
        span = np.subtract(high, low, dtype=float)
        fused = np.vectorize(lambda a, b, u: float(Fraction(a) + Fraction(b) * Fraction(u)))
        drawn = fused(np.asarray(low, float), span, self.random_sample(size or span.shape))
        return drawn if drawn.ndim else float(drawn)

plain, np.random.RandomState = np.random.RandomState, Fusing
import neurogym_fast as ngym
from neurogym_fast._random.random_state import FastRandomState
np.random.RandomState = plain

class ForBatches(FastRandomState):
    pass

def draws(rng):
    return [rng.uniform(200, 500) for _ in range(100)] + rng.uniform([200, 7], 500, (50, 2)).ravel().tolist()

low = np.array([200] * 100 + [200, 7] * 50)
unfused = (low + (500 - low) * plain(0).random_sample(200)).tolist()
assert draws(FastRandomState(0)) == draws(Fusing(0)) != unfused
assert repr(draws(ForBatches(0))) == repr(unfused)
"""


def test_uniform_follows_a_numpy_that_fuses_multiply_and_add_except_in_batches():
    subprocess.run([sys.executable, "-c", FUSED_NUMPY], check=True)
