"""A task's generators mean in a batch what they mean in Python."""

import copy
import json
import pickle

import cloudpickle
import numpy as np
import pytest
from batches import assert_same, dataset, run
from planning import assert_looped, assert_planned, compare, task_from

import neurogym_fast as ngym

MAKERS = ["np.random.RandomState", "np.random.default_rng"]


def shown(env, **settings):
    """Return what 60 trials in each of 8 columns have shown, a row for each."""
    return dataset(env, seq_len=240, restart="never", **settings)()[0][::4].reshape(-1, 8)


@pytest.mark.parametrize("frozen", ["self.pattern", "np.random"])
def test_seeding_one_generator_freezes_only_that_one(frozen):
    body = f"{frozen}.seed(3); self.show({frozen}.randn(3), {frozen}.lognormal(), rng.rand(), rng.randn())"
    rows, real = shown(task_from(body, "self.pattern = np.random.RandomState()")), np.random.RandomState(3)
    assert (rows[:, :4] == [*real.randn(3), real.lognormal()]).all()
    assert len(set(rows[:, 4])) == len(set(rows[:, 5])) == len(rows)


def test_a_seed_lasts_beyond_its_trial_and_none_ends_it():
    body = """
    if self.num_tr % 4 == 3: self.pattern.seed(5)
    if self.num_tr % 4 == 2: self.pattern.seed(None)
    self.show(self.num_tr % 4, self.pattern.rand())
    """

    def build():
        return task_from(body, "self.pattern = np.random.RandomState()")

    rows, expected = shown(build()), np.random.RandomState(5).rand(3)
    for phase, value in zip((3, 0), expected, strict=False):
        assert set(rows[8:][rows[8:, 0] == phase, 1]) == {value}
    assert len(set(fresh := rows[rows[:, 0] == 2, 1])) == len(fresh)
    assert_looped(build, "seed")


@pytest.mark.parametrize(
    "prepare",
    [
        *(f"self.a, self.b = {make}(0), {make}(0)" for make in MAKERS),
        "self.a = self.rng; self.b = copy.deepcopy(self.rng)",
    ],
)
def test_generators_that_start_alike_agree_even_out_of_step(prepare):
    body = "self.show(self.a.normal(), self.b.normal() if self.started else 0); self.started = True"

    def build():
        return task_from(body, f"{prepare}; self.started = False")

    trials = dataset(build(), seq_len=240, restart="never")()[0][::4]
    np.testing.assert_array_equal(trials[1:, :, 1], trials[:-1, :, 0])
    assert len(np.unique(trials[..., 0])) == trials[..., 0].size
    assert not np.array_equal(shown(build()), shown(build(), seed=1))
    compare(build)


def test_generators_that_a_seed_makes_alike_stay_apart_and_planned():
    def build():
        env = task_from("self.show(rng.rand(), self.sample_time('wait'))")
        env.timing["wait"] = ngym.utils.TruncExp(500)
        env.seed(0)
        return env

    assert_planned(build)
    assert abs(np.corrcoef(shown(build())[:, :2].T)[0, 1]) < 0.2


@pytest.mark.parametrize(
    ("save", "again"),
    [
        ("twin = copy.deepcopy(rng)", "twin.normal()"),
        ("twin = copy.copy(rng)", "twin.normal()"),
        ("twin = __import__('pickle'); twin = twin.loads(twin.dumps(rng))", "twin.normal()"),
        ("state = rng.get_state()", "rng.set_state(state) or rng.normal()"),
        ("state = rng.get_state(legacy=False)", "rng.set_state(state) or rng.normal()"),
        ("(twin := np.random.RandomState()).set_state(rng.get_state())", "twin.normal()"),
        ("rng = np.random; state = rng.get_state()", "rng.set_state(state) or rng.normal()"),
        ("rng = self.modern; twin = copy.deepcopy(rng)", "twin.normal()"),
        (
            "rng = self.modern; (bits := np.random.PCG64()).state = rng.bit_generator.state",
            "np.random.Generator(bits).normal()",
        ),
    ],
)
def test_a_copy_or_a_saved_state_repeats_its_source(save, again):
    def build():
        body = f"{save}\nself.show(rng.normal(), self.other.rand(), {again}, self.other.rand())"
        return task_from(body, "self.modern, self.other = np.random.default_rng(), np.random.RandomState()")

    rows = shown(build())
    np.testing.assert_array_equal(rows[:, 0], rows[:, 2])
    assert len(np.unique(rows[:, [0, 1, 3]])) == 3 * len(rows)
    compare(build)


def test_a_generator_set_to_a_state_from_init_gives_that_states_draws():
    prepare = "self.g = np.random.default_rng(4); self.state = self.g.bit_generator.state"
    body = "g = self.g; g.bit_generator.state = self.state; self.show(g.normal(), g.integers(9), g.choice(7))"
    real = np.random.default_rng(4)
    assert (shown(task_from(body, prepare))[:, :3] == [real.normal(), real.integers(9), real.choice(7)]).all()


@pytest.mark.parametrize("make", MAKERS)
def test_a_generator_inside_an_object_with_slots_follows_the_seed(make):
    module = "@dataclasses.dataclass(slots=True)\nclass Source:\n    rng: object"
    rows = shown(task_from("self.show(self.source.rng.normal())", f"self.source = Source({make}(0))", module))
    assert len(set(rows[:, 0])) == len(rows)


def test_no_distribution_carries_a_spare_normal_into_the_next_trial():
    calls = {"dirichlet": "[3, 4]", "multinomial": "3, [0.5, 0.5]", "multivariate_normal": "[0], [[1]]"}
    names = [name for name in vars(np.random.RandomState) if name in np.random.__all__]
    tried = 0
    for name in set(names) - {"seed", "get_state", "set_state", "bytes", "shuffle", "random_integers"}:
        for arguments in [calls.get(name, ""), "3", "3, 0.5", "3, 4", "3, 4, 5", "0.5"]:
            try:
                eval(f"np.random.RandomState().{name}({arguments})")
            except (TypeError, ValueError):
                continue
            env = task_from(f"self.show(np.sum(rng.{name}({arguments})))")
            few, many = (dataset(env, seq_len=n, batch_size=2, engine="eager")()[0] for n in (4, 8))
            np.testing.assert_array_equal(few, many[:4], name)
            tried += 1
            break
    assert tried > 35


def test_wide_integers_are_drawn_in_64_bits():
    assert (
        shown(task_from("self.show(self.g.integers(2**40))", "self.g = np.random.default_rng()")).max()
        > 2**39
    )


@pytest.mark.parametrize(
    "body",
    ["self.num_tr % 7 or self.a.seed(self.num_tr)", "if self.num_tr == 1: self.a = np.random.RandomState(1)"],
)
@pytest.mark.parametrize("way", ["state", "pickle", "deepcopy"])
def test_a_generator_with_a_state_of_its_own_resumes(body, way):
    env = task_from(f"{body}\nself.show(self.a.randn(), rng.rand())", "self.a = np.random.RandomState()")
    data, resumed = (dataset(env, seq_len=44, restart="never") for _ in range(2))
    data()
    if way == "state":
        resumed.load_state_dict(data.state_dict())
    else:
        resumed = copy.deepcopy(data) if way == "deepcopy" else pickle.loads(cloudpickle.dumps(data))
    assert_same(run(resumed), run(data))


def test_a_looped_tasks_state_stays_json_while_its_generators_read_the_stream():
    assert json.dumps(dataset(engine="eager").state_dict())


def resetting(body, module="", shows="self.level"):
    env = task_from(
        f"self.show({shows})", "self.level = None; self.timing['wait'] = ('uniform', (0, 1e9))", module
    )
    lines = "\n".join(f"    {line}" for line in body.splitlines())
    exec(f"def reset(self, seed=None, options=None):\n{lines}\nTask.reset = reset", env.names())
    return env


BASE = "Slate.reset(self, seed, options)"


@pytest.mark.parametrize(
    ("body", "module"),
    [
        ("self.level = helper(self)", "def helper(env): return env.rng.rand()"),
        ("self.level = self.sample_time('wait')", ""),
        ("self.level = uniform()", "from numpy.random import uniform"),
        ("self.level = self.np_random.random()", ""),
        ("self.level = self.level or getattr(self, 'r' + 'ng').randn()", ""),
        ("self.g = np.random.default_rng(seed); self.level = self.g.random()", ""),
    ],
)
def test_what_reset_draws_differs_between_columns_and_seeds_and_repeats(body, module):
    levels = [shown(resetting(f"{body}\nreturn {BASE}", module), seed=seed)[:8, 0] for seed in (0, 1, 0)]
    assert len(np.unique(levels[:2])) == 16
    np.testing.assert_array_equal(levels[0], levels[2])


@pytest.mark.parametrize(
    ("draw", "module"),
    [
        ("choice([0, 1])", "from random import choice"),
        ("coin.integers(2)", "coin = np.random.default_rng(0)"),
    ],
)
@pytest.mark.filterwarnings("ignore:The task draws from")
def test_a_coin_that_reset_tosses_elsewhere_is_tossed_for_each_column(draw, module):
    data = dataset(resetting(f"self.level = {draw}\nreturn {BASE}", module), batch_size=100)
    assert 0.25 < data()[0][0, :, 0].mean() < 0.75


def test_what_reset_keeps_of_the_first_trial_differs_between_columns():
    env = resetting(
        f"self.level = 0\n{BASE}\nself.level = float(self.ob[0, 1])", shows="self.level, rng.rand()"
    )
    assert len(set(shown(env)[:8, 0])) == 8


@pytest.mark.parametrize(
    "body",
    [f"self.level = 1\nif seed is not None: self.rng = np.random.RandomState(seed)\nreturn {BASE}",
     f"self.level = 1\nreturn {BASE}"],
)  # fmt: skip
def test_a_reset_that_draws_nothing_keeps_the_plan(body):
    assert_planned(lambda: resetting(body, shows="self.level, rng.rand()"))


def test_the_draws_of_a_schedule_are_not_those_of_a_users_reset():
    def build():
        envs = [resetting(f"self.level = {i}\nreturn {BASE}") for i in range(3)]
        return ngym.wrappers.ScheduleEnvs(envs, ngym.utils.RandomSchedule(3))

    assert_planned(build)
