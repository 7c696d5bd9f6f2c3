"""Built-in and users' tasks and wrappers step on the machine as their own Python does."""

import gymnasium as gym
import numpy as np
import pytest
import user_steps
from stepping import assert_same, check_steps, play, random_actions
from user_steps import Arms, Choice, Staircase
from vectors import IS_OLD, P

import neurogym_fast as ngym
from neurogym_fast import wrappers
from neurogym_fast.utils.scheduler import RandomSchedule, SequentialBlockSchedule

pytestmark = pytest.mark.filterwarnings("error:A compiled")
USERS = user_steps.ENVS | user_steps.OLD_GYM


class Unruled(gym.Wrapper):
    """With this, a task that has a step rule is compiled from its code too."""

    def step(self, action):
        return self.env.step(action)


@pytest.mark.parametrize("task", ngym.all_envs(contrib=True, collections=True))
def test_each_registered_task(task):
    assert check_steps(Unruled(ngym.make(task)), 4, 60, max_episode_trials=3).engine_reason is None


@pytest.mark.parametrize("name", USERS)
@pytest.mark.parametrize("mode", ["next_step", "same_step"])
def test_each_users_task(name, mode):
    assert check_steps(USERS[name], steps=80, max_episode_steps=50, autoreset_mode=mode).engine_reason is None


def scaled(env):
    def half(ob):
        return ob / 2

    return gym.wrappers.TransformObservation(env, half, *[] if IS_OLD else [env.observation_space])


def combined():
    return wrappers.Combine(
        ngym.make(P),
        ngym.make("GoNogo-v0"),
        300,
        mix=(0.3, 0.3, 0.4),
        share_action_space=True,
        defaults=[0, 0],
        trial_cue=True,
    )


def schedule(*envs):
    return wrappers.ScheduleEnvs(envs, RandomSchedule(len(envs)))


STACKS = {
    "adaptive noise": lambda: wrappers.Noise(Choice(), 0.2, perf_th=0.6, w=4, step_noise=0.01),
    "combined": combined,
    "feedback": lambda: wrappers.PassAction(wrappers.PassReward(ngym.make("DawTwoStep-v0"))),
    "feedback inside noise": lambda: wrappers.Noise(wrappers.PassReward(user_steps.Sticky(Choice()))),
    "continuous feedback": lambda: wrappers.PassAction(user_steps.Reach()),
    "reaction time": lambda: user_steps.Centred(wrappers.ReactionTime(Choice(), -0.01)),
    "side bias": lambda: Unruled(wrappers.SideBias(ngym.make(P), [[0.9, 0.1], [0.1, 0.9]], 3)),
    "schedule": lambda: schedule(Staircase(), user_steps.Discounted(), ngym.make(P)),
    "wrappers in a schedule": lambda: schedule(user_steps.Sticky(Choice()), wrappers.Noise(Staircase())),
    "wrappers around a schedule": lambda: user_steps.LastOutcome(schedule(Staircase(), Choice())),
    "blocks": lambda: wrappers.ScheduleEnvs([Choice(), Staircase()], SequentialBlockSchedule(2, [2, 3])),
    "yang19": lambda: Unruled(ngym.make_multitask("yang19")),
    "time limit": lambda: gym.wrappers.TimeLimit(Staircase(), 17),
    "time limit inside": lambda: wrappers.PassReward(gym.wrappers.TimeLimit(ngym.make(P), 17)),
    "transformed observation": lambda: scaled(Choice()),
    "transformed reward": lambda: gym.wrappers.TransformReward(Choice(), lambda reward: 2 * reward - 1),
    "clipped action": lambda: gym.wrappers.ClipAction(user_steps.Reach()),
    "rescaled action": lambda: gym.wrappers.RescaleAction(user_steps.Reach(), *np.float32([-2, 2])),
    "flattened": lambda: gym.wrappers.FlattenObservation(Choice()),
    "made by Gymnasium": lambda: gym.make("Bandit-v0"),
    "old around new": lambda: user_steps.OldPenalty(wrappers.PassReward(Staircase())),
    "new around old": lambda: wrappers.PassAction(user_steps.OldBlocks()),
}


@pytest.mark.parametrize("name", STACKS)
@pytest.mark.parametrize("limit", [None, 4])
def test_each_stack_of_wrappers(name, limit):
    assert check_steps(STACKS[name], 4, 80, max_episode_trials=limit).engine_reason is None


def test_a_staircase_moves_as_it_was_written():
    vector = ngym.make_vec(Staircase, 2, engine="compiled")
    vector.reset(seed=0)
    ends = np.zeros(2, int)
    while ends.min() < 6:
        tasks = zip(vector.call("in_period", "decision"), vector.get_attr("trial"), ends, strict=True)
        actions = [1 + (trial["side"] ^ i) if due and n < 6 else 0 for i, (due, trial, n) in enumerate(tasks)]
        ends += vector.step(actions)[4]["new_trial"]
    assert vector.get_attr("coh") == (0.4 * 0.8 * 0.8, 0.5)


def test_draws_in_a_step_are_fresh_for_each_env_and_step():
    vector = ngym.make_vec(Arms, 2000, odds=(0.3, 0.5))
    vector.reset(seed=0)
    rewards = np.array([vector.step(np.zeros(2000, int))[1] for _ in range(50)])
    assert rewards.mean() == pytest.approx(0.3, abs=0.01)
    assert abs(np.corrcoef(rewards) - np.eye(50)).max() < 0.1
    assert len(np.unique(rewards, axis=1).T) == 2000


def test_trials_do_not_depend_on_the_steps_before_them():
    def conditions(rate):
        vector, rng, found = ngym.make_vec(user_steps.Lapses, details=True), np.random.default_rng(0), []
        vector.reset(seed=3)
        while len(found) < 20:
            info = vector.step(random_actions(vector, rng, rate))[4]
            if "conditions" in info:
                found.append(info["conditions"][0]["coh"] if IS_OLD else info["conditions"]["coh"][0])
        return found

    assert conditions(0) == conditions(0.9)


@pytest.mark.parametrize("name", ["Staircase", "MetaBandit", "Reach"])
def test_threads_and_the_number_of_envs_change_nothing(name):
    vectors = [ngym.make_vec(USERS[name], 64, threads=threads) for threads in (1, 3)]
    assert_same(*([vector.reset(seed=0), *play(vector, 120)] for vector in vectors))
    one = ngym.make_vec(USERS[name], 1)
    np.testing.assert_array_equal(one.reset(seed=0)[0], vectors[0].reset(seed=0)[0][:1])
