"""The renderer keeps the layout of strokes between trials, and has several ways to paint. All must agree."""

import numpy as np
import pytest
from batches import assert_same, dataset
from hypothesis import given, settings
from hypothesis import strategies as st
from planning import assert_planned, task_from

import neurogym_fast as ngym

LONG = "self.timing = {'cue': 2000, 'go': 2000}"
EDGES = (
    "for _ in range({}):\n    self.ob[rng.randint(20) : rng.randint(20, 40), rng.randint(8)] += rng.rand()"
)
TRIALS = {
    "more layouts than are kept": EDGES.format(2),
    "more edges than a key holds": EDGES.format(6),
    "more strokes than go in bands": EDGES.format(40),
    "a constant before and after noise": """
self.add_ob(0.1, 'cue', 'pair')
self.add_randn(0.3, rng.rand(), 'cue', [1, 2, 3])
self.add_ob(0.7, None, rng.randint(8))""",
    "noise that overwrites nothing": "self.add_randn(0, 1, 'cue', 0)\nself.set_ob(rng.rand(), 'cue', 'rest')",
    "uniform draws from any word of a group": """
for count in (7, 8, 9, 33, 40):
    rng.randint(2, size=count % 4)
    self.ob[:count, count % 8] = rng.rand(count)""",
    "more uniform draws than one pass gives": "rng.randint(2)\nself.ob[:] = rng.rand(40, 8)",
    "values joined in place": """
x = rng.rand()
self.show(np.array([x + 1, x + 1, x, x * 2]), np.cumsum(rng.rand(4)))""",
}


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("name", TRIALS)
def test_every_way_of_painting_equals_the_loop(name, dtype, kernels):
    assert_planned(lambda: task_from(TRIALS[name], LONG, dtype=dtype), batches=2, batch_size=16, seq_len=1010)


def test_datasets_that_take_turns_on_a_thread_do_not_share_layouts():
    variants = [{"timing": {"stimulus": 300}}, {"timing": {"stimulus": 700}}, {"dim_ring": 5}]
    alone = [[data(), data()] for data in (dataset(env_kwargs=own) for own in variants)]
    together = [dataset(env_kwargs=own) for own in variants]
    for number in range(2):
        for data, expected in zip(together, alone, strict=True):
            assert_same(data(), expected[number])


def test_a_batch_too_wide_for_the_cache_has_the_columns_of_a_narrow_one(kernels):
    wide, narrow = (dataset("yang19.dm1-v0", batch_size=size, restart="never")() for size in (300, 8))
    assert_same([array[:, :8] for array in wide], narrow)


class Strokes(ngym.TrialEnv):
    """Makes a list of writes in each trial, over periods of drawn length."""

    def __init__(self, writes, width, labels, label_dtype):
        super().__init__(dt=10)
        self.writes, self.labels = writes, labels
        self.timing = {"a": ("uniform", (10, 200)), "b": 110, "c": [0, 10, 330]}
        self.observation_space = ngym.spaces.Box(-np.inf, np.inf, shape=(width,), dtype=np.float32)
        self.action_space = ngym.spaces.Box(-9, 9, shape=(len(labels),), dtype=label_dtype)

    def _new_trial(self, **kwargs):
        self.add_period(["a", "b", "c"])
        self.add_ob(0, "b", 0)
        for kind, period, where in self.writes:
            period = "b" if "rows" in kind else period
            part = self.view_ob(period)[:, where]
            value = self.rng.rand(*part.shape) if "rows" in kind else self.rng.rand(part.shape[1]) - 0.5
            if kind == "noise":
                self.add_randn(0.25, 2, period, where)
            elif "scale" in kind:
                self.view_ob(period)[:, where] *= value
            else:
                (self.set_ob if "set" in kind else self.add_ob)(value, period, where)
        self.set_groundtruth(np.array(self.labels) * self.rng.randint(3), "a")
        self.set_groundtruth(np.array(self.labels) * self.rng.randint(3, size=(11, 1)), "b")
        return {}


@st.composite
def stroke_tasks(draw):
    width = draw(st.integers(1, 9))
    channel = st.integers(0, width - 1)
    runs = st.tuples(channel, channel).map(lambda ends: slice(min(ends), max(ends) + 1))
    kinds = st.sampled_from(["add", "set", "scale", "noise", "noise", "add rows", "set rows", "scale rows"])
    where = runs | st.lists(channel, min_size=1, unique=True)
    writes = draw(st.lists(st.tuples(kinds, st.sampled_from(["a", "b", "c", None]), where), max_size=6))
    dtype = draw(st.sampled_from([np.int64, np.int64, np.int32, np.float32, np.float64]))
    extremes = [2**30, -(2**30), 2**40] * (dtype is not np.int32)
    return (
        writes,
        width,
        draw(st.lists(st.sampled_from([1, -1, 4, *extremes]), min_size=1, max_size=3)),
        dtype,
    )


@pytest.mark.parametrize("threads", [1, 2])
def test_any_writes_to_any_shape_of_batch_equal_the_loop(threads, kernels):
    @settings(max_examples=60)
    @given(stroke_tasks(), st.sampled_from([8, 9, 16, 23, 25, 131]), st.integers(1, 70), st.booleans())
    def check(task, columns, steps, restarts):
        restart = "batch" if restarts else "never"
        assert_planned(
            lambda: Strokes(*task), batch_size=columns, seq_len=steps, restart=restart, threads=threads
        )

    check()


CONTINUED = """
self.count += 1
self.ob[:, 1] = np.sin(np.arange(40) * rng.rand() + self.count) * self.gain * kwargs.get('more', 1)
self.gt[rng.randint(40)] = self.count % 9
self.total = self.total + np.cumsum(rng.rand(40))[-1]
self.ob[-1, 2] = self.total"""


@given(st.lists(st.sampled_from(["seed 0", "seed 1", "edit", "keyword", "", "", ""]), min_size=8, max_size=8))
@settings(max_examples=30)
def test_a_trial_that_continues_into_later_batches_equals_the_loop_whatever_comes_between(events):
    def between(data, number):
        if events[number].startswith("seed"):
            data.seed(int(events[number][-1]))
        elif events[number] == "edit":
            data.update(gain=number + 2.0)

    assert_planned(
        lambda: task_from(CONTINUED, LONG + "; self.count, self.gain, self.total = 0, 1.0, 0.0"),
        batches=8,
        seq_len=17,
        between=between,
        keywords=lambda number: {"more": number} if events[number] == "keyword" else {},
    )


def assert_same_bits(body, prepare="pass", **settings):
    planned, looped = (
        dataset(task_from(body, prepare, **settings), engine=engine, batch_size=16)
        for engine in ("auto", "eager")
    )
    assert [array.tobytes() for array in planned()] == [array.tobytes() for array in looped()]
    assert planned.engine == "planned", planned.engine_reason


def test_remainders_and_running_sums_have_numpys_bits():
    body = """
turn = [2 * np.pi, 3.0, -3.0][rng.randint(3)]
near = np.array([-2, -1, -0.0, 0, 1, 2, -1e-20, 1 - 1e-16]) * (turn + 0 * rng.rand())
self.ob[0], self.ob[1] = near % turn, np.mod(rng.uniform(-20, 20, 8), turn)
self.ob[2] = np.cumsum(-0.0 * rng.rand(8))"""
    assert_same_bits(body)


@pytest.mark.parametrize("scale", ["1", "2.0**30", "2.0**46"])
def test_chains_of_operations_have_pythons_bits(scale):
    body = f"""
x, whole = rng.uniform(-3, 3) * {scale}, int(rng.rand() * 9 + 1) * {scale}
below = np.nextafter(whole * 7, 0)
product = x * 3
self.show(int(x / 7), x // 7 * 7, below // 7 * 7, whole * 7 // 7, product + 1, 1 + x * 5, product + product)
self.ob[1, 0] = product if x < 0.5 else x / 7
self.ob[2:][int(rng.rand() * 4) + -2, 1] = 5"""
    assert_same_bits(body)


@pytest.mark.parametrize("count", [1, 8, 32, 33])
def test_arithmetic_on_short_and_long_arrays_has_numpys_bits(count):
    body = f"""
x, y, zero = rng.randn({count}), rng.rand({count}), 0.0 * rng.randn({count})
for channel, value in enumerate([x + y, 0.1 - x, x * 3, -zero, abs(zero), zero - zero, y - np.float32(0.1)]):
    self.ob[:{count}, channel] = value"""
    assert_same_bits(body, LONG)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_set_ob_replaces_just_its_own_cells(dtype):
    body = """
self.add_ob(rng.rand(8))
self.set_ob(-0.0, "cue", 0)
self.set_ob(np.array([0.1, -0.0]), "go", "pair")
self.set_ob(0.3, "cue", 3 + rng.randint(2))
self.ob[:2, 5], self.ob[:1, 6], self.ob[:, 7] = 0, 0, 0
self.ob[:3, 5] += 0.7
self.ob[:1, 7] = 2
self.ob[:1, 7] += 0.1
self.ob[2:, 6] = 0
self.ob[2:, 5] += 1"""
    assert_same_bits(body, dtype=dtype)
