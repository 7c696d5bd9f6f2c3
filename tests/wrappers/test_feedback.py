"""PassAction and PassReward."""

import gymnasium as gym
import numpy as np
import pytest
from wrapper_cases import TASK

import neurogym_fast as ngym
from neurogym_fast.wrappers import PassAction, PassReward


class Echo(ngym.TrialEnv):
    def __init__(self, observation_space, action_space):
        super().__init__()
        self.observation_space, self.action_space = observation_space, action_space

    def _new_trial(self):
        return {}

    def _step(self, action):
        return 1, 0.5, False, False, {}


def test_action_and_reward_follow_the_tasks_inputs():
    env = PassReward(PassAction(ngym.make(TASK)))
    assert env.reset(seed=0, no_step=True)[0].tolist() == [1, 0, 0, 0, 0]
    ob = env.step(2)[0]
    assert ob.dtype == env.observation_space.dtype == np.float32
    assert ob.tolist() == np.float32([*env.ob[1], 2, -0.1]).tolist()
    assert (env.observation_space.name["action"], env.observation_space.name["reward"]) == (3, 4)


@pytest.mark.parametrize(("wrapper", "shown"), [(PassAction, 2), (PassReward, 0.5)])
def test_discrete_observation_becomes_a_pair_inside_the_space(wrapper, shown):
    env = wrapper(Echo(ngym.spaces.Discrete(4), ngym.spaces.Discrete(3)))
    env.reset()
    ob = env.step(2)[0]
    assert ob.tolist() == [1, shown]
    assert ob in env.observation_space


def test_each_component_of_a_vector_action_is_shown():
    env = PassAction(Echo(ngym.spaces.Discrete(4), ngym.spaces.Box(-1, 1, shape=(2,))))
    assert env.reset()[0] in env.observation_space
    assert env.step(np.array([0.25, -1]))[0].tolist() == [1, 0.25, -1]


@pytest.mark.parametrize("wrapper", [PassAction, PassReward])
def test_first_observation_of_any_gymnasium_env_is_widened(wrapper):
    env = wrapper(gym.make("CartPole-v1"))
    assert env.reset(seed=0)[0].shape == env.step(1)[0].shape == (5,)


@pytest.mark.parametrize("action", [None, "left", np.nan, [0, 1, 0]])
def test_unreadable_action_takes_no_step(action):
    env = PassAction(Echo(ngym.spaces.Discrete(4), ngym.spaces.Discrete(3)))
    env.reset()
    with pytest.raises((TypeError, ValueError), match="The action must be"):
        env.step(action)
    assert env.t_ind == 1


@pytest.mark.parametrize("wrapper", [PassAction, PassReward])
def test_images_are_refused(wrapper):
    with pytest.raises(ValueError, match="Flatten"):
        wrapper(Echo(ngym.spaces.Box(0, 1, shape=(2, 2)), ngym.spaces.Discrete(3)))
