"""Arbitrary shapes, dtypes, strides, indices and durations end in NumPy's result or in an exception.

`.ci/sanitize` runs this with bounds checks and AddressSanitizer. NGYM_EXAMPLES sets how long it searches.
"""

import os
import warnings

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

import neurogym_fast as ngym
from neurogym_fast.step_rules import FixateThenChoose

EXAMPLES = int(os.environ.get("NGYM_EXAMPLES", 400))
PERIODS = ["first", "second", "third"]
DTYPES = ["f4"] * 6 + ["f8", "f8", "i8", "i8", "i4", "f2", "u1", "?", ">f4", ">i8", "c8", "g"]
LAYOUTS = ["plain"] * 3 + ["fortran", "reversed", "strided", "unaligned", "broadcast", "locked"]
WILD = [-1, -7, 600, 2**31, 2**32 + 1, 2**53, 2**63 - 1, -(2**63), 2**70, 1e300, 0.5, np.nan, np.inf]


def laid_out(array, layout):
    """Return an array of this shape and dtype with another layout in memory."""
    if layout == "broadcast" and array.size and array.ndim:
        return np.broadcast_to(array[:1], array.shape)
    if layout == "unaligned":
        other = np.zeros(array.nbytes + 1, np.uint8)[1:].view(array.dtype).reshape(array.shape)
    elif layout == "strided":
        other = np.zeros((*array.shape, 3), array.dtype)[..., 1]
    else:
        other = np.zeros(array.shape, array.dtype, order="F" if layout == "fortran" else "C")
        other = np.flip(other) if layout == "reversed" and other.ndim else other
    other[...] = array
    other.flags.writeable = layout != "locked"
    return other


class Case:
    """The arguments of one task's trial. Most are sound, so that calls get past the first checks."""

    def __init__(self, random):
        self.random = random
        pick = random.choice
        self.shape = self.rarely((pick([1, 2, 3, 4, 5, 16, 17, 33]),), (), (0,), (513,), (2, 3), (3, 1, 2))
        self.dtype = self.rarely("f4", "f8", "f8", "i8", "i4", "f2", "u1")
        self.target_shape = self.rarely(None, (1,), (2,), (), (2, 2))
        self.dt = self.rarely(pick([100, 50]), 100.0, 1000 / 60, np.int64(100))
        self.durations = [self.duration() for _ in PERIODS]
        self.start = self.rarely(None, None, 100, 50.5, -100, -1e300, np.nan, 2**70)
        self.calls = [self.call() for _ in range(random.randint(1, 4))]

    def rarely(self, usual, *others):
        return self.random.choice(others) if self.random.random() < 0.15 else usual

    def duration(self):
        if self.random.random() < 0.03:
            return self.random.choice([-100, np.nan, np.inf, 1e300, 2**70, 2**62, 1e18])
        return self.rarely(self.random.choice([100, 200, 300]), 0, 250.5, 1, np.float32(300), 20_000)

    def array(self, shape):
        values = np.random.default_rng(self.random.getrandbits(32)).uniform(0, 5, shape)
        return laid_out(values.astype(self.random.choice(DTYPES)), self.random.choice(LAYOUTS))

    def index(self, size):
        return self.rarely(self.random.randrange(max(size, 1)), size, -size, -size - 1, True, *WILD)

    def call(self):
        pick, size = self.random.choice, (self.shape or (1,))[-1]
        indices = [self.index(size) for _ in range(self.random.randint(0, 3))]
        are_small = all(type(i) is int and abs(i) < 100 for i in indices)
        low, high = sorted(self.random.randint(-1, size + 1) for _ in range(2))
        where, width = pick(
            [
                (None, size),
                (self.index(size), 1),
                (indices, len(indices)),
                (laid_out(np.array(indices if are_small else [0], int), pick(LAYOUTS)), len(indices)),
                (range(low, high), high - low),
                (slice(low, high, pick([1, 2, -1])), high - low),
            ]
        )
        shape = self.rarely((width,), (), (0,), (1,), (width + 1,), (2, width), (3, 1), (1, 1, width), (600,))
        value = pick([self.array(shape), self.array(shape).tolist(), self.rarely(pick([1, 0.1]), *WILD)])
        period = self.rarely(pick([None, *PERIODS]), PERIODS[::2], [], "unknown")
        kind = pick(["add_ob", "add_ob", "set_ob", "add_randn", "set_groundtruth"])
        if kind == "set_groundtruth":
            return kind, self.rarely(self.index(3), value), period, None
        return kind, value, period, where

    def __repr__(self):
        return repr({name: value for name, value in vars(self).items() if name != "random"})


class Scripted(ngym.TrialEnv):
    step_rule = FixateThenChoose(hold="first", respond="third")

    def __init__(self, case, drawn=False):
        super().__init__(dt=case.dt)
        self.durations, self.start, self.calls, self.drawn = case.durations, case.start, case.calls, drawn
        self.rewards = {"abort": -0.1, "correct": 1.0, "fail": 0.0}
        self.observation_space = ngym.spaces.Box(0, 9, shape=case.shape, dtype=np.dtype(case.dtype))
        self.action_space = ngym.spaces.Discrete(3)
        if case.target_shape is not None:
            self.action_space = ngym.spaces.Box(0, 9, shape=case.target_shape)

    def _new_trial(self):
        self.add_period(PERIODS, [self.vary(duration) for duration in self.durations], after=self.start)
        self.view_ob()
        self.set_groundtruth(0)
        self.write()
        return {}

    def vary(self, number):
        """With `drawn`, a number is at times replaced, so that it reaches the machine after the tracer."""
        if self.drawn and type(number) in (int, float):
            return [type(number)(abs(number) > 50) * 100, number][int(self.rng.rand() < 0.1)]
        return number

    def write(self):
        for kind, value, period, where in self.calls:
            if kind == "add_randn":
                self.add_randn(value, 0.5, period, self.vary(where))
            else:
                getattr(self, kind)(self.vary(value), period, self.vary(where))


def write_with_numpy(env, ob, gt):
    rng = np.random.RandomState(0)
    for kind, value, period, where in env.calls:
        index = ... if where is None else (..., where)
        for name in period if isinstance(period, list) else [period]:
            rows = slice(None) if name is None else slice(env.start_ind[name], env.end_ind[name])
            if kind == "set_groundtruth":
                gt[rows] = value
            elif kind == "add_randn":
                ob[rows][index] += value + rng.standard_normal(ob[rows][index].shape) * 0.5
            else:
                if kind == "set_ob":
                    ob[rows][index] = 0
                ob[rows][index] += value


def attempt(function, *args):
    """Return the result, or the exception. One that hints at a fault in compiled code fails the test."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return function(*args)
    except (ValueError, TypeError, LookupError, ArithmeticError, MemoryError) as error:
        assert "Out of bounds on buffer access" not in str(error)
        return error


def share_of_results(check, examples):
    """Run `check` on random cases, and return how often it says that no exception came."""
    results = []

    @settings(max_examples=examples)
    @given(st.randoms(use_true_random=True).map(Case))
    def run(case):
        results.append(check(case))

    run()
    return np.mean(results)


def test_helpers_give_numpys_result_or_raise():
    def check(case):
        env = Scripted(case)
        env.seed(0)
        env.calls = []
        if isinstance(attempt(env.new_trial), Exception):
            return False
        for name in ("ob", "gt"):  # tasks may put any array in their place, and move the periods
            if case.random.random() < 0.25:
                shape = getattr(env, name).shape
                setattr(env, name, case.array(case.rarely(shape, (1,), (1, 1), (0, *shape[1:]), (*shape, 2))))
        if case.random.random() < 0.1:
            case.random.choice([env.start_ind, env.end_ind])["second"] = case.index(len(env.ob))
        env.calls, ob, gt = case.calls, env.ob.copy(), env.gt.copy()
        if failed := attempt(env.write):
            is_refused = "before the trial" in str(failed) or "read-only" in str(failed)
            assert is_refused or attempt(write_with_numpy, env, ob, gt), failed
        else:
            assert attempt(write_with_numpy, env, ob, gt) is None
            np.testing.assert_array_equal(env.ob, ob)
            np.testing.assert_array_equal(env.gt, gt)

        env.t_ind = case.index(len(env.ob))
        for _ in range(3):
            index = env.t_ind
            step = attempt(env.step, case.rarely(0, case.array((1,)), case.array((2, 2)), *WILD))
            if isinstance(step, tuple) and not step[4]["new_trial"]:
                np.testing.assert_array_equal(step[0], env.ob[index + 1])
        return not failed

    assert 0.25 < share_of_results(check, EXAMPLES) < 0.9


def test_batches_equal_those_of_the_loop_or_both_raise():
    def check(case):
        pick = case.random.choice
        drawn, whole = pick([False, True]), pick([False, False, True])
        columns, steps = (
            case.rarely(pick([1, 3, 8, 17]), 70, 0, -1, 2**62),
            case.rarely(pick([1, 7, 40]), 0, 2**62),
        )
        more = {"seed": 0, "threads": pick([1, 3]), "batch_first": pick([False, True])}
        restart = pick(["auto", "batch", "never"])

        def batches(engine):
            env = Scripted(case, drawn)
            if whole:
                trials = ngym.TrialDataset(env, None, columns, engine=engine, **more)
                return [array for batch in (trials(), trials()) for array in (batch.ob, batch.gt)]
            data = ngym.Dataset(env, None, columns, steps, engine=engine, restart=restart, **more)
            return [*data(), *data()]

        planned, looped = attempt(batches, "auto"), attempt(batches, "eager")
        assert isinstance(planned, Exception) == isinstance(looped, Exception), (planned, looped)
        for ours, reference in zip(*(planned, looped) * isinstance(looped, list), strict=True):
            np.testing.assert_array_equal(ours, reference, strict=True)
        return isinstance(looped, list)

    assert 0.15 < share_of_results(check, EXAMPLES // 2) < 0.9
