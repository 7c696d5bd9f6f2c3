"""Batches show the `ob` and `gt` that a wrapper assigns to itself, as NeuroGym's do."""

import gymnasium as gym
import numpy as np
import pytest
from batches import P, assert_same, dataset
from planning import assert_planned

import neurogym_fast as ngym


class Shifted(ngym.TrialWrapper):
    def new_trial(self, **kwargs):
        trial = self.env.new_trial(**kwargs)
        self.ob = self.env.ob + 100
        return trial


class OneHot(ngym.TrialWrapper):
    def __init__(self, env):
        super().__init__(env)
        self.action_space = gym.spaces.Box(0, 1, (3,))

    def new_trial(self, **kwargs):
        trial = self.env.new_trial(**kwargs)
        self.gt = np.eye(3, dtype=np.float32)[self.unwrapped.gt]
        return trial


class Computed(ngym.TrialWrapper):
    def new_trial(self, **kwargs):
        return self.env.new_trial(**kwargs)

    @property
    def ob(self):
        return self.env.ob + 100


class Sometimes(Shifted):
    def new_trial(self, **kwargs):
        return (super() if self.unwrapped.rng.rand() < 0.5 else self.env).new_trial(**kwargs)


def played(env):
    env.reset()
    return env


SHIFTS = {
    "alone": (Shifted, 1),
    "twice": (lambda env: Shifted(Shifted(env)), 2),
    "property": (Computed, 1),
    "played before": (lambda env: played(Shifted(env)), 1),
    "inside another": (lambda env: gym.wrappers.TimeLimit(Shifted(env), 5), 1),
    "in a schedule": (
        lambda env: ngym.wrappers.ScheduleEnvs([Shifted(env)], ngym.utils.RandomSchedule(1)),
        1,
    ),
}


@pytest.mark.parametrize(("wrap", "times"), SHIFTS.values(), ids=SHIFTS)
@pytest.mark.parametrize("engine", ["auto", "eager"])
def test_a_wrappers_ob_is_the_input(wrap, times, engine):
    inputs, target = dataset()()
    whole = ngym.sample_trials(P, 5, seed=0).ob
    for _ in range(times):
        inputs, whole = inputs + 100, whole + 100
    data = dataset(wrap(ngym.make(P)), engine=engine)
    assert_same(data(), (inputs, target))
    assert data.engine == {"auto": "planned", "eager": "eager"}[engine], data.engine_reason
    np.testing.assert_array_equal(ngym.sample_trials(wrap(ngym.make(P)), 5, seed=0).ob, whole)


@pytest.mark.parametrize("engine", ["auto", "eager"])
def test_a_wrappers_gt_is_the_target(engine):
    inputs, target = dataset()()
    expected = inputs + 100, np.eye(3, dtype=np.float32)[target]
    assert_same(dataset(OneHot(Shifted(ngym.make(P))), engine=engine)(), expected)
    assert_same(dataset(Shifted(OneHot(ngym.make(P))), engine=engine, details=True)()[:2], expected)


@pytest.mark.parametrize("env_input", [False, True])
def test_a_schedule_shows_each_tasks_own_wrapper(env_input):
    def build():
        envs = [Shifted(ngym.make(P)), ngym.make(P)]
        return ngym.wrappers.ScheduleEnvs(envs, ngym.utils.RandomSchedule(2), env_input)

    assert_planned(build)
    batch = ngym.sample_trials(build(), 10)
    np.testing.assert_array_equal(batch.ob.mean((0, 2)) > 50, batch.info["task_index"] == 0)


def test_an_array_that_a_wrapper_leaves_from_an_earlier_trial_gets_a_warning():
    with pytest.warns(UserWarning, match="Sometimes.ob still holds an earlier trial"):
        dataset(Sometimes(ngym.make(P)))()


def test_steps_show_the_tasks_own_ob_in_a_vector_env_too():
    envs = ngym.make_vec(Shifted(ngym.make(P)), 4)
    assert envs.reset(seed=0)[0].max() < 50
