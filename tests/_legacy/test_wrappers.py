"""Wrappers and tasks that were written for the old Gym's `step` and `reset`."""

import copy
import inspect
import pickle
import subprocess
import sys
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest

import neurogym_fast as ngym
from neurogym_fast.envs.native.perceptualdecisionmaking import PerceptualDecisionMaking
from neurogym_fast.utils.scheduler import RandomBlockSchedule
from neurogym_fast.wrappers import Noise, PassAction, PassReward, RandomGroundTruth, ScheduleAttr

TASK = "PerceptualDecisionMaking-v0"


def task(**kwargs):
    return ngym.make(TASK, timing={"stimulus": 300}, **kwargs)


class ShowReward(gym.Wrapper):
    """Takes part in reset's step."""

    def __init__(self, env):
        super().__init__(env)
        self.observation_space = gym.spaces.Box(-np.inf, np.inf, (env.observation_space.shape[0] + 1,))

    def reset(self, step_fn=None):
        return self.env.reset(step_fn=step_fn or self.step)

    def step(self, action):
        ob, reward, done, info = self.env.step(action)
        return np.append(ob, np.float32(reward)), reward, done, info


class Bonus(ngym.TrialWrapper):
    """Changes reset's observation itself, which it takes to come alone."""

    def new_trial(self, **kwargs):
        return self.env.new_trial(**kwargs)

    def reset(self):
        return self.env.reset() * 1

    def step(self, action):
        ob, reward, done, info = super().step(action)
        return ob, reward + 5, done, info


class Strong(gym.Wrapper):
    """Hands down its own way to start a trial."""

    def new_trial(self, **kwargs):
        return self.unwrapped.new_trial(**{"coh": 99, **kwargs})

    def step(self, action, new_tr_fn=None):
        ob, reward, done, info = self.env.step(action, new_tr_fn=new_tr_fn or self.new_trial)
        return ob, reward, done, info


class StrongTrials(ngym.TrialWrapper):
    def new_trial(self, **kwargs):
        return self.env.new_trial(**{"coh": 99, **kwargs})

    def step(self, action, new_tr_fn=None):
        return self.env.step(action, new_tr_fn=new_tr_fn or self.new_trial)


def play(env, steps=30):
    results = [env.step(action) for action in np.random.RandomState(0).choice(3, steps)]
    assert {len(result) for result in results} == {5}
    return [(result[0].tolist(), *result[1:4], result[4].get("trial")) for result in results]


def episode(env, seed=0):
    env.unwrapped.seed(seed)
    return env.reset()[0].tolist(), play(env)


def trials(env):
    return [step[-1] for step in episode(env)[1] if step[-1]]


INSIDE = {
    "task": lambda env: env,
    "ours": Noise,
    "Gymnasium's": lambda env: gym.wrappers.TimeLimit(env, 1000),
}


@pytest.mark.parametrize("inside", INSIDE.values(), ids=INSIDE)
def test_four_value_wrapper_does_what_its_five_value_twin_does(inside):
    older, current = PassAction(ShowReward(inside(task()))), PassAction(PassReward(inside(task())))
    assert episode(older) == episode(current)


@pytest.mark.parametrize("limit", [{}, {"max_episode_steps": 9}])
def test_first_reset_of_a_plain_four_value_wrapper_is_whole(limit):
    assert episode(ShowReward(task(**limit))) == episode(PassReward(task(**limit)))


def test_four_value_wrapper_unpacks_either_way_and_keeps_truncation():
    env = Bonus(Bonus(task(max_episode_steps=2)))
    ob, info = env.reset(seed=0)
    assert (ob.shape, info) == ((3,), {})
    ob, reward, done, info = env.step(0)
    assert (reward, done, info["gt"]) == (10, False, 0)
    ob, reward, terminated, truncated, info = env.step(0)
    assert (terminated, truncated) == (False, True)
    ob, reward, done, info = env.step(0)
    assert done is True


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
def test_copy_of_an_older_wrapper_steps_its_own_task(duplicate):
    env = Bonus(ShowReward(task()))
    env.reset(seed=0)
    assert play(duplicate(env)) == play(env)


@pytest.mark.parametrize("inside", INSIDE.values(), ids=INSIDE)
@pytest.mark.parametrize("wrapper", [Strong, StrongTrials])
def test_new_tr_fn_starts_the_trials(wrapper, inside):
    env = wrapper(inside(task()))
    assert {trial["coh"] for trial in trials(env)} == {99}
    assert env.unwrapped._top is (env if wrapper is StrongTrials else env.unwrapped)


@pytest.mark.parametrize("inside", INSIDE.values(), ids=INSIDE)
def test_new_tr_fn_of_an_inner_wrapper_does_not_skip_an_outer_one(inside):
    env = RandomGroundTruth(StrongTrials(inside(task())), p=[0, 1])
    assert {(trial["coh"], trial["ground_truth"]) for trial in trials(env)} == {(99, 1)}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("id_", [*ngym.all_envs(), "yang19.dm1-v0"])
def test_step_with_new_tr_fn_is_the_usual_step(id_):
    envs = [ngym.make(id_) for _ in range(2)]
    for env in envs:
        env.reset(seed=0)
    for _ in range(80):
        action = envs[0].action_space.sample()
        expected = envs[0].step(action)
        np.testing.assert_equal(envs[1].unwrapped.step(action, new_tr_fn=envs[1].new_trial), expected)


def test_reset_without_a_seed_argument_takes_one():
    def build():
        return ScheduleAttr(task(), RandomBlockSchedule(2, [2, 3]), [{"coh": 1}, {"coh": 2}])

    class Counted(ngym.TrialWrapper):
        resets = 0

        def new_trial(self, **kwargs):
            return self.env.new_trial(**kwargs)

        def reset(self):
            self.resets += 1
            return self.env.reset()

    env, plain = Counted(build()), build()
    for _ in range(2):
        assert (env.reset(seed=3)[0].tolist(), play(env)) == (plain.reset(seed=3)[0].tolist(), play(plain))
    assert env.reset(seed=3, options={"no_step": True})[0].tolist() == [1, 0, 0]
    assert env.resets == 3


class Fresh(PerceptualDecisionMaking):
    def reset(self):
        self.was_reset = True
        return super().reset()[0]


def test_task_with_an_older_reset_serves_old_and_new_callers():
    assert Fresh().reset().shape == (3,)
    for wrap in (lambda env: env, PassReward, lambda env: gym.wrappers.TimeLimit(env, 9)):
        env = wrap(Fresh())
        np.testing.assert_equal(env.reset(seed=1), wrap(PerceptualDecisionMaking()).reset(seed=1))
        assert env.unwrapped.was_reset


@pytest.mark.parametrize("build", [Fresh, lambda: Bonus(task()), lambda: StrongTrials(task())])
def test_older_code_fills_datasets_and_vector_envs(build):
    assert ngym.Dataset(build(), batch_size=2, seq_len=30)()[0].shape == (30, 2, 3)
    for envs in (ngym.make_vec(build(), 2), gym.vector.SyncVectorEnv([build] * 2)):
        first = envs.reset(seed=0)[0].tolist(), envs.step(np.zeros(2, int))[0].tolist()
        assert (envs.reset(seed=0)[0].tolist(), envs.step(np.zeros(2, int))[0].tolist()) == first


def test_task_may_unpack_four_values_from_its_parent():
    class Generous(PerceptualDecisionMaking):
        def _step(self, action):
            ob, reward, done, info = super()._step(action)
            return ob, reward + 1, done, info

        def step(self, action):
            ob, reward, done, info = super().step(action)
            return ob, reward + 2, done, info

    expected = episode(PerceptualDecisionMaking())[1]
    assert episode(Generous())[1] == [(ob, reward + 1 + 2, *rest) for ob, reward, *rest in expected]


@pytest.mark.filterwarnings("ignore")
def test_reward_range_is_unbounded():
    assert task().reward_range == PassReward(task(max_episode_steps=3)).reward_range == (-np.inf, np.inf)


@pytest.mark.parametrize("name", ["step", "reset", "new_trial", "add_period", "set_groundtruth"])
def test_source_of_a_method_can_be_read(name):
    for owner in (ngym.TrialEnv, task()):
        assert f"def {name}(" in inspect.getsource(getattr(owner, name))
    assert "terminated" in inspect.getsource(ngym.TrialEnv.step)
    assert next(iter(inspect.signature(getattr(ngym.TrialEnv, name)).parameters)) == "self"


LIBRARY = """
import neurogym_fast
neurogym_fast.install_as_neurogym()
import gym, neurogym as ngym

class Clocked(gym.Wrapper):
    def __init__(self, env):
        super().__init__(env)
        self.bounds = self.env.reward_range
    def reset(self):
        return self.env.reset() + 0
    def step(self, action):
        ob, reward, done, info = self.env.step(action)
        return ob, self.env.t_ind, done, info

env = Clocked(Clocked(ngym.make("PerceptualDecisionMaking-v0")))
assert env.reset(seed=0)[0].tolist() == ngym.make("PerceptualDecisionMaking-v0").reset(seed=0)[0].tolist()
ob, reward, done, info = env.step(0)
assert (reward, env.dt) == (2, 100)
assert ngym.Dataset(env, batch_size=2, seq_len=5)()[0].shape == (5, 2, 3)
if not gym.__version__.startswith("0."):
    env.set_wrapper_attr("cohs", [99])
    assert env.unwrapped.cohs == [99]
    assert not hasattr(gym.make("CartPole-v1"), "gravity")
"""


def test_library_of_plain_wrappers_runs_under_the_old_names():
    root = Path(ngym.__file__).parents[1]
    result = subprocess.run([sys.executable, "-c", LIBRARY], cwd=root, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
