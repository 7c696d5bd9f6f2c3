"""Planned draws from each distribution are NumPy's own, bit for bit."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from planning import assert_planned, task_from

import neurogym_fast as ngym
from neurogym_fast._random.random_state import ROUNDS_AS_NUMPY

# Each has parameters on both sides of where NumPy changes its algorithm. `x` is drawn, between 0 and 1.
COMPILED = """
beta(0.5, x); beta(2, 5 * x); beta(1e-3, 1e-3); chisquare(5 * x + 0.1); f(3 * x + 0.5, 7); gamma(3 * x, 2)
gamma(1)
geometric(x * 0.98 + 0.01); gumbel(x, 2); laplace(scale=x); logistic(x); lognormal(x, 0.3); lognormal()
negative_binomial(3, x * 0.9 + 0.05); noncentral_chisquare(2 * x + 0.1, 3); noncentral_chisquare(x + 0.1, 0)
noncentral_f(2 * x + 0.1, 4, 30); pareto(1 + x); poisson(20 * x); poisson(1e7 * x); poisson(0); power(x + 0.1)
rayleigh(x); standard_cauchy(); standard_exponential(); standard_gamma(2 * x); standard_t(5 * x + 0.2)
triangular(0, x, 1); triangular(-1, -1, x); vonmises(10 * x - 5, 4); vonmises(1, 2e-5 * x); vonmises(x, 0)
wald(x + 0.1, 2); weibull(2 * x); weibull(0); binomial(20, x); binomial(1000, x / 50)
binomial(int(5 * x), 0.5)
multinomial(7, [x / 2, 0.5, (1 - x) / 2]); multinomial(1, [1]); dirichlet([1 + x, 0.5, 3])
choice(4, p=[x / 2, 0, 0.5, (1 - x) / 2])
"""
# For these, the machine may call NumPy.
BY_PYTHON = """
multinomial(1, [0, 1, 0]); multinomial(3, [0.5, 0.5 * (x < 0.5), 0.5 * (x >= 0.5)])
binomial(200, x); hypergeometric(5, 4 + int(3 * x), 3); multinomial(500, [x, 1 - x])
dirichlet([0.01 + x / 50, 0.02])
multivariate_normal([0, 0], [[1, x / 2], [x / 2, 1]]); zipf(2 + x); logseries(0.9 * x + 0.01)
choice(2, p=np.float32([0.25, 0.75])); multivariate_normal([x, 0], [[1, 0.3], [0.3, 2]])
"""
SOURCES = ["rng", "np.random", "self.modern"]


def calls(text):
    return [call.strip() for line in text.strip().splitlines() for call in line.split(";")]


def planned(body, **more):
    prepare = "self.modern = np.random.default_rng()"
    return assert_planned(lambda: task_from(f"x = rng.rand()\n{body}", prepare), batches=1, **more)


@pytest.mark.parametrize("source", SOURCES)
@pytest.mark.parametrize("call", calls(COMPILED) + calls(BY_PYTHON))
def test_distribution_is_planned_and_leaves_the_stream_where_numpy_does(call, source):
    sized = f"{call[:-1]}{', ' * (call[-2] != '(')}size=(3, 2))"
    body = (
        f"self.show({source}.{call}, {source}.{sized}.sum(), {source}.lognormal(), rng.rand(), rng.randn())"
    )
    (plan,) = planned(body, seq_len=300)._plans()
    assert not plan.code.calls_python or call in calls(BY_PYTHON) or not ROUNDS_AS_NUMPY


@pytest.mark.parametrize("source", SOURCES)
@pytest.mark.parametrize(
    "call",
    [
        "gamma([1, 2, 3 * x], [[1], [x]]).ravel()",
        "poisson(np.array([1, 15]) * x, (3, 2)).ravel()",
        "binomial([3, 9], [x, 0.5])",
        "vonmises(rng.rand(3), np.float32(2))",
        "triangular([0, 1], 1 + x, 2)",
        "beta(1, 2, size=rng.randint(5))",
        "dirichlet(np.ones(rng.randint(2, 6)))",
        "choice(6, 4, replace=False, p=np.array([9, 1, x, 0, 1, 1]) / (12 + x))",
        "choice(list('abc'), rng.randint(1, 4), False, [0.8, 0.1, 0.1]) == 'a'",
        "choice(5, replace=False, p=[0.2] * 5)",
        "permutation(rng.rand(rng.randint(1, 5)))",
    ],
)
def test_parameters_can_be_arrays_and_sizes_can_be_drawn(call, source):
    planned(f"self.show({source}.{call}, {source}.random())")


@pytest.mark.parametrize(
    "call",
    [
        "rng.randint([1, 5], [3, 9 + rng.randint(2)])",
        "rng.randint(2**40)",
        "rng.randint(9, size=3, dtype=np.uint8)",
        "self.modern.integers([1, 5], 9)",
        "self.modern.random(2, np.float32)",
        "self.modern.permuted(np.arange(6).reshape(2, 3) * x, axis=1).ravel()",
        "self.modern.choice(np.eye(3), axis=1)",
    ],
)
def test_rarer_spellings_are_planned(call):
    planned(f"self.show({call}, rng.gamma(2), np.random.randn())")


def test_the_spare_normal_passes_between_the_machine_and_python():
    body = """
for own in (rng, np.random):
    drawn = own.lognormal(), *own.dirichlet([0.01, 2]), own.standard_t(3), own.standard_cauchy()
    self.ob[1 + (own is rng), :5] = drawn
"""
    assert planned(body, seq_len=400)._plans()[0].code.calls_python


@settings(max_examples=25, deadline=None, derandomize=True)
@given(
    name=st.sampled_from(["beta", "gamma", "f", "wald", "vonmises", "noncentral_chisquare"]),
    a=st.floats(1e-3, 1e3),
    b=st.floats(1e-3, 1e3),
)
def test_any_parameters_give_numpys_draws(name, a, b):
    planned(f"self.show(rng.{name}({a}, {b}, 7), rng.poisson({a * b}))", seq_len=40)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(
    means=st.lists(st.sampled_from([0, 0.05, 1, 1, 2.5, 9.9, 12]), min_size=1, max_size=5),
    rows=st.integers(1, 90),
    words=st.integers(0, 3),
)
def test_many_poisson_counts_are_numpys_wherever_the_stream_stands(means, rows, words):
    counts = f"rng.randint(2, size={words}); counts = rng.poisson({means}, ({rows}, {len(means)}))"
    planned(f"{counts}\nself.show(np.arange({rows}) @ counts, rng.rand())", seq_len=40)


@pytest.mark.parametrize("source", SOURCES)
@pytest.mark.parametrize(
    "call",
    [
        "gamma(y)",
        "poisson(y)",
        "binomial(3, y)",
        "triangular(0, y, 2)",
        "multinomial(2, [y, 1 - y])",
        "geometric(y)",
    ],
)
def test_a_rare_bad_parameter_raises_as_in_numpy(call, source):
    task = task_from(f"y = rng.rand() - 0.002; {source}.{call}", "self.modern = np.random.default_rng()")
    with pytest.raises(ValueError):
        ngym.Dataset(task, batch_size=4, seq_len=8000, seed=0)()


def test_lognormal_draws_have_the_stated_moments():
    logs = np.log(planned("self.show(rng.lognormal(1, 0.5, 8))", seq_len=2000)()[0][::4])
    assert (logs.mean(), logs.std()) == pytest.approx((1, 0.5), abs=0.01)
