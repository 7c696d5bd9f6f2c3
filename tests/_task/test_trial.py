import contextlib
import warnings

import numpy as np
import pytest
from blank_task import Blank
from hypothesis import given, settings
from hypothesis import strategies as st

from neurogym_fast._task import helpers
from neurogym_fast._task.trial import TrialBase

HELPERS = [name for name, item in vars(TrialBase).items() if callable(item) and not name.startswith("__")]
General = type("General", (Blank,), {name: getattr(helpers, name, None) for name in HELPERS})
RECORDS = ["start_t", "end_t", "start_ind", "end_ind", "_duration", "_tmax", "tmax", "_ob_built", "_gt_built"]

wholes = st.integers(-6, 6)
reals = st.floats(-9, 9)
numbers = st.one_of(wholes, reals, wholes.map(np.int64), reals.map(np.float64), reals.map(np.float32))
vectors = st.lists(reals, min_size=1, max_size=4)
values = st.one_of(
    numbers,
    vectors,
    vectors.map(np.array),
    vectors.map(np.float32),
    vectors.map(lambda items: np.array(items)[::-1]),
    vectors.map(lambda items: np.array(items, ">f8")),
    vectors.map(lambda items: np.array(items)[:, None]),
    st.lists(wholes, min_size=2, max_size=4),
    st.sampled_from([True, np.nan, 2**53 + 1, np.negative]),
)
channel_lists = st.lists(st.integers(-1, 4), max_size=4)
places = st.one_of(
    st.sampled_from([None, "fixation", "stimulus", "pair", "back", "nowhere", slice(1, 3), 2**70]),
    wholes,
    wholes.map(np.int64),
    channel_lists,
    channel_lists.map(sorted),
    channel_lists.map(lambda items: np.array(sorted(items), int)),
    st.builds(range, st.integers(-1, 3), st.integers(0, 5), st.sampled_from([1, 1, 2, -1])),
)
names = st.sampled_from(["fixation", "decision"])
periods = st.one_of(st.none(), names, st.lists(names, max_size=3), st.just("never"))
times = st.one_of(st.integers(0, 700), st.floats(0, 700), st.integers(0, 700).map(np.int64))
timings = st.one_of(
    times,
    st.lists(times, min_size=1, max_size=3),
    st.sampled_from([("uniform", (0, 600)), ("choice", [90, 400]), ("until", 900), ("constant", 250)]),
    st.sampled_from([("truncated_exponential", (300, 100, 600)), np.array(300), lambda: 333.3, lambda: -1]),
)


def outcome(env, calls):
    """Return all that the calls leave behind, with types, and the errors that they raise."""
    env.seed(0)
    log = []
    for name, *args in calls:
        try:
            with warnings.catch_warnings(action="ignore"):
                result = getattr(env, name)(*args)
            log.append(repr(bool(result) if name == "in_period" else result))
        except Exception as error:
            log.append(f"{type(error).__name__}: {error}")
    arrays = [(a.dtype, a.shape, a.tobytes()) for a in map(vars(env).get, ("ob", "gt")) if a is not None]
    return log, [repr(getattr(env, name)) for name in RECORDS], arrays, env.rng.rand()


def test_every_compiled_helper_has_a_plain_twin():
    assert len(HELPERS) > 10
    assert [name for name in HELPERS if not hasattr(helpers, name)] == []


@settings(max_examples=500)
@given(
    st.sampled_from([100, 20, 100.0, np.int64(50), 7, 1000 / 60]),
    st.dictionaries(names, timings | st.sampled_from([0, 100, 700])),
    st.lists(
        st.tuples(
            st.just("add_period"),
            st.one_of(names, st.just(["fixation", "decision"])),
            st.one_of(st.none(), st.none(), times, st.lists(st.none() | times, min_size=2, max_size=2)),
            st.one_of(st.none(), st.none(), names),
            st.one_of(st.none(), names, times, st.just(-100)),
        ),
        min_size=1,
        max_size=4,
    ),
    times,
)
def test_typed_periods_equal_the_general_ones(dt, timing, calls, t):
    calls += [("in_period", "decision", t), ("view_ob", "fixation"), ("view_groundtruth", "decision")]
    assert outcome(Blank(timing=timing, dt=dt), calls) == outcome(General(timing=timing, dt=dt), calls)


@settings(max_examples=400)
@given(
    st.sampled_from([np.float32, np.float32, np.float32, np.float64, np.int32]),
    st.lists(
        st.one_of(
            st.tuples(st.sampled_from(["add_ob", "set_ob"]), values, periods, places),
            st.tuples(st.just("add_randn"), numbers, numbers, periods, places),
            st.tuples(st.just("set_groundtruth"), numbers, periods, st.sampled_from([None, "choice", "no"])),
        ),
        max_size=6,
    ),
)
def test_typed_writes_equal_the_general_ones(dtype, calls):
    calls = [("add_period", ["fixation", "decision"]), *calls]
    assert outcome(Blank(dtype=dtype), calls) == outcome(General(dtype=dtype), calls)


@settings(max_examples=400)
@given(
    st.sampled_from([np.float32, np.float64, ">f8", np.int64]),
    st.sampled_from([(), (1,), (2,), (3,), (2, 2), (0,)]),
    st.sampled_from([(2, 5), (2, 5), (0, 0), (-1, 3), (4, 7), (4, 2)]),
    st.lists(st.tuples(st.just("set_groundtruth"), values | st.just(1e300), periods), min_size=1, max_size=4),
)
def test_typed_targets_equal_the_general_ones_and_stay_in_the_array(dtype, shape, rows, calls):
    def run(env):
        memory = np.zeros((15, *shape), dtype)
        env.add_period(["fixation", "decision"])
        env.gt, env._gt_built = memory[5:10], True
        env.start_ind["decision"], env.end_ind["decision"] = rows
        return outcome(env, calls), memory.tobytes()

    assert run(Blank()) == run(General())


@given(st.lists(reals, min_size=3, max_size=3).map(np.array), numbers, reals, reals)
def test_writes_equal_plain_numpy(vector, number, mu, sigma):
    env, expected = Blank(), np.zeros((5, 4), np.float32)
    env.seed(3)
    env.add_period(["fixation", "decision"])
    env.add_ob(vector, None, "stimulus")
    env.add_ob(number, "decision", "pair")
    env.add_randn(mu, sigma, "fixation", "stimulus")
    expected[:, 1:] += vector
    expected[2:, [1, 3]] += number
    expected[:2, 1:] += mu + np.random.RandomState(3).randn(2, 3) * sigma
    np.testing.assert_array_equal(env.ob, expected)


@settings(max_examples=300)
@given(
    wholes, st.integers(-6, 12), places, values, st.sampled_from(["plain", "strided", "fortran", "locked"])
)
def test_no_write_leaves_the_array_whatever_the_indices(start, end, where, value, layout):
    def run(env):
        memory, labels = np.zeros(100, np.float32), np.zeros(25, np.int64)
        env.add_period(["fixation", "decision"])
        env.ob = memory[40:60].reshape(5, 4, order="F" if layout == "fortran" else "C")
        env.gt = labels[10:15]
        if layout == "strided":
            env.ob, env.gt = env.ob[::2], env.gt[::2]
        env.ob.flags.writeable = env.gt.flags.writeable = layout != "locked"
        env._ob_built = env._gt_built = True
        env.start_ind["decision"], env.end_ind["decision"] = start, end
        calls = [("add_ob", value, "decision", where), ("add_randn", 0, 1, "decision", where)]
        result = outcome(env, [*calls, ("set_groundtruth", 1, "decision")])
        assert not any(part.any() for part in (memory[:40], memory[60:], labels[:10], labels[15:]))
        return result

    assert run(Blank()) == run(General())


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (("add_ob", 1, "decisio"), KeyError, "Did you mean 'decision'"),
        (("add_ob", 1, None, "stimulis"), KeyError, "Did you mean 'stimulus'"),
        (("add_ob", 1, None, 4), IndexError, "4 channels"),
        (("set_ob", 1, None, range(2, 6)), IndexError, "4 channels"),
        (("add_randn", 0, 1, None, [0, 9]), IndexError, "4 channels"),
        (
            ("add_ob", np.ones(2), "decision", "stimulus"),
            ValueError,
            r"'decision'.*'stimulus'.*\(2,\).*\(3, 3\)",
        ),
        (("set_groundtruth", 2, "decision", "choice"), IndexError, "2 actions"),
        (("set_groundtruth", 1, "never"), KeyError, "never"),
        (("in_period", "never"), KeyError, "never"),
        (("add_period", "fixation", -1), ValueError, "-1"),
        (("add_period", "fixation", np.nan), ValueError, "nan"),
    ],
)
def test_what_is_out_of_range_raises_and_writes_nothing(call, error, words):
    env = Blank()
    env.add_period(["fixation", "decision"])
    with pytest.raises(error, match=words):
        getattr(env, call[0])(*call[1:])
    assert not env.view_ob().any()


def test_more_channels_than_the_typed_path_holds_are_written():
    env = Blank()
    env.observation_space = type(env.observation_space)(0, 1, shape=(2000,))
    env.add_period("fixation")
    env.add_ob(np.arange(2000.0))
    env.add_ob(1, where=list(range(2000)))
    np.testing.assert_array_equal(env.ob, [np.arange(1, 2001)] * 2)


@pytest.mark.parametrize("level", ["class", "instance"])
@pytest.mark.parametrize("name", [name for name in HELPERS if name != "view_groundtruth"])
def test_an_override_is_called_as_often_as_on_the_general_path(name, level):
    def count(base):
        calls, cls = [], type("Task", (base,), {})
        env = cls()
        env.reset(seed=0)  # the override comes after the engine has seen the class

        def spy(self, *args, **kwargs):
            calls.append(name)
            return getattr(base, name)(self, *args, **kwargs)

        setattr(*((cls, name, spy) if level == "class" else (env, name, spy.__get__(env))))
        env.new_trial()
        env.step(1)
        return len(calls)

    assert count(Blank) == count(General) > 0


@pytest.mark.parametrize("name", ["ob", "gt", "dt", "t", "tmax", "_tmax", "timing", "performance", "rng"])
def test_a_property_may_stand_in_for_an_attribute(name):
    cls, expected = type("Task", (Blank,), {}), Blank()
    env = cls()
    env.reset(seed=1)
    expected.reset(seed=1)
    env.kept, vars(env)[name] = getattr(env, name), "stale"
    setattr(cls, name, property(lambda self: self.kept, lambda self, value: setattr(self, "kept", value)))
    for action in [0, 0, 2, 0, 0, 0, 0, 0, 1]:
        np.testing.assert_equal(env.step(action), expected.step(action))
    assert vars(env)[name] == "stale"


def test_a_task_with_setattr_sees_the_engines_writes():
    seen = set()

    class Task(Blank):
        def __setattr__(self, name, value):
            seen.add(name)
            super().__setattr__(name, value)

    env = Task()
    seen.clear()
    env.new_trial()
    assert {"ob", "gt", "tmax", "trial"} <= seen


@pytest.mark.filterwarnings("ignore")
def test_wreckage_in_the_attributes_raises_or_works_but_never_crashes():
    for name in ["ob", "gt", "dt", "start_ind", "end_t", "timing", "rng", "t_ind", "observation_space"]:
        for value in [None, "x", -1, 10**30, np.zeros(0), {}]:
            env = Blank()
            env.reset(seed=0)
            good = getattr(env, name)
            setattr(env, name, value)
            calls = [("step", 1), ("add_ob", 1, "decision"), ("set_groundtruth", 1), ("new_trial",)]
            for method, *args in calls:
                with contextlib.suppress(Exception):
                    getattr(env, method)(*args)
            setattr(env, name, good)
            assert env.reset(seed=0)[0].shape == (4,)
