"""Array building, linear algebra and other libraries' functions on draws leave a task planned."""

import signal

import numpy as np
import pytest
from planning import assert_looped, assert_planned, task_from

import neurogym_fast as ngym
from neurogym_fast._random.random_state import ROUNDS_AS_NUMPY

DRAWS = "i, u, v, m = rng.randint(1, 4), rng.rand(), rng.randn(5), rng.rand(2, 2)\n"
MODULE = """
import scipy.interpolate, scipy.ndimage, scipy.signal, scipy.special, scipy.stats
from scipy.stats import norm
SHARED = scipy.stats.expon(2)
"""
PREPARE = """
self.delay, self.curve = scipy.stats.gamma(2), scipy.interpolate.CubicSpline([0, 0.5, 1], [0, 1, 0])
self.modern = np.random.default_rng()
"""
COMPILED = """
m @ v[:2]; np.dot(v, v); np.outer(v[:2], v[3:]); np.add.outer(v[:2], m[0]); np.linalg.norm(v)
np.pad(v, (1, 2))
np.pad(v, 1, constant_values=u); np.pad(v, (i, 0), 'edge'); np.pad(m, ((0, 1), (0, 0)))
np.r_[0, u, v[:i], 1:3]
np.c_[v[:2], m]; np.roll(v, i); np.repeat(v[:2], i); np.insert(v, 2, u); np.sort(v); np.argsort(v); np.diff(v)
np.linspace(u, 2, 2 + i); np.nonzero(v > 0)[0]; np.flatnonzero(v > 3); np.nonzero(m > 0.5)[1]
np.where(v > u)[0]
v[v > 0]; m[m[:, 0] > 0.5]; v[v > 0].sum(); np.interp(v, [-1, 0, 1], [u, 2, 0]); np.interp(u, np.sort(v), v)
np.convolve(v, [0.2, 0.5, 0.3]); np.convolve(v, m.ravel(), 'same'); np.convolve(m[0], v, 'valid')
norm.pdf(v, u, 0.3); scipy.stats.norm.pdf(u); np.cumsum(v > 0); np.array([u, 1])[(m > 0.5).astype(int)]
"""
BY_PYTHON = """
np.median(v); np.percentile(v, [10, 90]); np.unique(np.round(v)); np.histogram(v, 3, (-1, 1))[0]
np.sort(m, 0)
np.linalg.inv(m); np.linalg.eigh(m + m.T)[0]; np.linalg.svd(m).S; np.kron(m[0], v[:3]); np.diff(v, 2)
np.cross(v[:3], v[2:])
np.convolve(rng.rand(30), np.ones(20), 'valid')[:5]; np.sort(rng.rand(90))[:3]; np.maximum.accumulate(v)
math.gamma(u + 1)
np.arange(u, 3); np.einsum('ij,j', m, v[:2]); np.bincount(rng.randint(4, size=20), minlength=4)
np.polyval(v, u)
scipy.special.expit(v); scipy.special.softmax(v); norm.cdf(u); scipy.stats.vonmises.pdf(v, 2, loc=u)
self.curve(u)
scipy.ndimage.gaussian_filter1d(v, 1); scipy.signal.lfilter([1], [1, -0.5], v); self.delay.pdf(u)
norm(u, 2).cdf(v)
self.delay.rvs(random_state=rng); self.delay.rvs(2, rng); self.delay.rvs(); SHARED.rvs(size=i)
norm.rvs(u, size=2)
scipy.stats.truncnorm.rvs(-1, u, random_state=self.modern); scipy.stats.lognorm(u + 0.1).rvs(random_state=rng)
"""


def expressions(text):
    return [each.strip() for line in text.strip().splitlines() for each in line.split(";")]


def build(body, module=""):
    return lambda: task_from(DRAWS + body, PREPARE, MODULE + module)


@pytest.mark.parametrize("expression", expressions(COMPILED) + expressions(BY_PYTHON))
def test_expression_is_planned(expression):
    body = f"self.show({expression}); self.ob[1, :3] = rng.gamma(2), np.random.randn(), rng.randn()"
    (plan,) = assert_planned(build(body), batches=2, batch_size=3, threads=2)._plans()
    assert plan.code.calls_python == (expression in expressions(BY_PYTHON)) or not ROUNDS_AS_NUMPY


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("self.show(len(f'{u:.9f}'))", "format makes a str of a draw with too many values"),
        ("self.show(scipy.ndimage.gaussian_filter1d(v * 1, 1, output=v))", "changes its argument"),
        ("self.show(norm.rvs(random_state=3))", "a seed or a generator of its own"),
        (
            "self.show(scipy.stats.monte_carlo_test(v, np.random.normal, np.mean, n_resamples=3).pvalue)",
            "cannot follow",
        ),
    ],
)
def test_what_is_not_safe_falls_back_with_the_users_words(body, reason):
    assert_looped(build(body), reason, batches=1, batch_size=2)


def test_a_rare_error_of_the_function_reaches_the_user():
    with pytest.raises(np.linalg.LinAlgError):
        ngym.Dataset(
            build("np.linalg.cholesky(np.eye(2) * (u - 0.002))")(), batch_size=4, seq_len=8000, seed=0
        )()


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs POSIX timers")
def test_ctrl_c_during_a_call_is_raised_and_loses_no_trial():
    data, twin = (
        ngym.Dataset(build("self.show(norm.cdf(u))")(), batch_size=8, seq_len=1000, seed=0) for _ in "ab"
    )
    data(), twin()
    before = signal.signal(signal.SIGVTALRM, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            signal.setitimer(signal.ITIMER_VIRTUAL, 0.02)
            data()
    finally:
        signal.signal(signal.SIGVTALRM, before)
    np.testing.assert_array_equal(data()[0], twin()[0])
    assert data.engine == "planned"


NUMBA = """
import numba

@numba.njit
def leaky(values, rate):
    out = values.copy()
    for i in range(1, len(out)):
        out[i] += rate * out[i - 1]
    return out

@numba.njit
def clear(values):
    values[0] = 0
    return 1.0

@numba.njit
def noisy():
    return np.random.rand() * 0

@numba.njit
def indirectly():
    return noisy()
"""


def test_a_numba_function_is_planned_unless_it_draws_or_changes_its_argument():
    pytest.importorskip("numba")
    assert_planned(build("self.show(leaky(v, u))", NUMBA), batches=1)
    assert_looped(build("self.show(clear(v), v)", NUMBA), "clear changes its argument", batches=1)
    assert_looped(build("self.show(indirectly())", NUMBA), "indirectly", batches=1)
