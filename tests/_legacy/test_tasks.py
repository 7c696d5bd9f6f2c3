"""Tasks written in the styles of NeuroGym's tutorials, old and new."""

import copy

import gymnasium as gym
import numpy as np
import pytest

import neurogym_fast as ngym
from neurogym_fast._task.helpers import five_values
from neurogym_fast.wrappers import PassReward, RandomGroundTruth


class Parity(ngym.TrialEnv):
    """One step a trial, with no timing, no keywords and no `ob`."""

    def __init__(self):
        super().__init__()
        self.observation_space = gym.spaces.Box(0, 99, shape=(1,))
        self.action_space = gym.spaces.Discrete(2)
        self.upcoming = np.zeros(1)

    def _new_trial(self):
        odd = self.upcoming % 2
        self.upcoming = self.upcoming + 1
        return {"odd": odd}

    def _step(self, action):
        return self.upcoming, 1.0 * (self.trial["odd"] == action), False, False, {"new_trial": True}


class Flash(ngym.TrialEnv):
    """It has periods, but makes each observation in `_step`."""

    def __init__(self, dt=100):
        super().__init__(dt=dt)
        self.timing = {"flash": 200, "report": 200}
        self.observation_space = gym.spaces.Box(0, 1, shape=(1,))
        self.action_space = gym.spaces.Discrete(2)

    def _new_trial(self):
        self.add_period(["flash", "report"])
        return {"level": np.ones(1)}

    def _step(self, action):
        lit = self.in_period("flash")
        return self.trial["level"] * lit, float(action == 1 and not lit), False, False, {"new_trial": False}


class Planned(Flash):
    """It describes the whole trial in advance, by name."""

    def __init__(self):
        super().__init__()
        self.observation_space = ngym.spaces.Box(low=0, high=1, shape=(2,), name={"hold": 0, "light": 1})
        self.action_space = ngym.spaces.Discrete(3, name={"hold": 0, "side": range(1, 3)})

    def _new_trial(self):
        self.add_period(["flash", "report"])
        self.add_ob(1, period="flash", where="hold")
        self.add_ob(np.array([0.5]), period="flash", where="light")
        self.set_groundtruth(1, period="report", where="side")
        return {}

    def _step(self, action):
        return self.ob_now, 1.0 * (self.gt_now == action), False, False, {}


def with_four_values(task):
    class Early(task):
        def _step(self, action):
            ob, reward, done, _, info = super()._step(action)
            return ob, reward, done, info

    return Early


class Tone(ngym.PeriodEnv):
    metadata = {"timing": {"tone": 200, "answer": 100}}
    choices = (1, 2)

    def __init__(self, dt=100, timing=None):
        super().__init__(dt=dt, timing=timing)
        self.observation_space = gym.spaces.Box(0, 9, shape=(1,))
        self.action_space = gym.spaces.Discrete(3)

    def new_trial(self, **kwargs):
        self.trial = {"ground_truth": self.rng.choice(self.choices), **kwargs}
        self.add_period(["tone", "answer"])
        self.add_ob(self.trial["ground_truth"], "tone")
        self.set_groundtruth(self.trial["ground_truth"], "answer")

    def _step(self, action):
        return self.ob_now, float(0 < action == self.gt_now), False, {"new_trial": False, "gt": self.gt_now}


def steps(env, actions):
    env.reset(seed=0)
    results = [env.step(action) for action in actions]
    assert all(result[2:4] == (False, False) for result in results)
    return [(ob.tolist(), np.ravel(reward)[0], info["new_trial"]) for ob, reward, _, _, info in results]


either_step = pytest.mark.parametrize("style", [lambda task: task, with_four_values], ids=["five", "four"])


@either_step
def test_task_without_timing_runs(style):
    assert steps(style(Parity)(), [1, 1]) == [([2], 1, True), ([3], 0, True)]


@either_step
def test_task_with_periods_and_no_ob_runs(style):
    expected = [([1], 0, False), ([0], 1, False), ([0], 1, True), ([1], 0, False)]
    assert steps(style(Flash)(), [1] * 4) == expected


@either_step
def test_task_with_a_planned_trial_runs(style):
    env = style(Planned)()
    assert steps(env, [2] * 3) == [([0, 0], 0, False), ([0, 0], 1, False), ([1, 0.5], 1, True)]
    assert env.gt.tolist() == [0, 0, 2, 2]


@pytest.mark.filterwarnings("ignore")
def test_plain_gymnasium_task_with_a_bare_reset_can_be_wrapped():
    class Still(gym.Env):
        observation_space, action_space = gym.spaces.Box(0, 1, shape=(1,)), gym.spaces.Discrete(2)

        def reset(self):
            return np.ones(1), {}

        def step(self, action):
            return np.zeros(1), 2.0, False, False, {}

    env = PassReward(Still())
    assert (env.reset()[0].tolist(), env.step(0)[0].tolist()) == ([1, 0], [0, 2])


def test_period_env_gets_a_new_ob_and_keeps_its_trial():
    env = Tone(timing={"tone": 300})
    for truth in (1, 2):
        assert env.new_trial(ground_truth=truth) == env.trial == {"ground_truth": truth}
        assert (env.ob.ravel().tolist(), env.gt.tolist()) == ([truth] * 3 + [0], [0, 0, 0, truth])
    assert env.num_tr == 2


def test_period_env_steps_inside_a_wrapper_and_as_a_copy():
    env = copy.deepcopy(RandomGroundTruth(Tone(), p=[0, 1]))
    assert steps(env, [2] * 3) == [([0], 0, False), ([2], 1, True), ([2], 0, False)]


def test_period_env_may_extend_its_parents_new_trial():
    class Louder(Tone):
        def new_trial(self, **kwargs):
            super().new_trial(**kwargs)
            self.add_ob(5, "tone")

    env = Louder()
    assert env.new_trial(ground_truth=1) == {"ground_truth": 1}
    assert (env.ob.ravel().tolist(), env.num_tr) == ([6, 6, 0], 1)


def test_period_env_needs_no_periods():
    class Bare(ngym.PeriodEnv):
        metadata = {}
        observation_space, action_space = gym.spaces.Box(0, 1, shape=(1,)), gym.spaces.Discrete(2)

        def new_trial(self, **kwargs):
            pass

        def _step(self, action):
            return np.zeros(1), action, False, {"new_trial": True, "gt": 1}

    assert steps(Bare(), [0, 1]) == [([0], 0, True), ([0], 1, True)]


def test_done_of_four_values_becomes_terminated():
    assert five_values(("ob", 1.0, True, {})) == ("ob", 1.0, True, False, {})
    with pytest.raises(ValueError, match="not 3 values"):
        five_values(("ob", 1.0, {}))
