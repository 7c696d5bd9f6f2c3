"""What holds for every contributed task."""

import copy
import pickle

import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import neurogym_fast as ngym

IDS = [id_ for id_ in ngym.all_envs(contrib=True) if id_.startswith("contrib.")]
pytestmark = pytest.mark.parametrize("id_", IDS)


def play(env, steps=150):
    actions = copy.deepcopy(env.action_space)
    actions.seed(1)
    return [env.step(actions.sample()) for _ in range(steps)]


@pytest.mark.parametrize("dt", [100, 50, 20, 1000 / 60])
def test_observations_lie_in_the_space(id_, dt):
    env = ngym.make(id_, dt=dt)
    for ob in [env.reset(seed=0)[0], *(step[0] for step in play(env))]:
        assert ob.dtype == env.observation_space.dtype
        assert env.observation_space.contains(ob)


def test_a_seed_gives_the_same_run_whatever_came_before(id_):
    used, fresh = ngym.make(id_), ngym.make(id_)
    used.reset(seed=9)
    play(used)
    np.testing.assert_equal((used.reset(seed=4), play(used)), (fresh.reset(seed=4), play(fresh)))


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
def test_a_copy_goes_on_as_the_original_does(id_, duplicate):
    env = ngym.make(id_)
    env.reset(seed=2)
    play(env, 7)
    np.testing.assert_equal(play(duplicate(env)), play(env))


@pytest.mark.filterwarnings("ignore:.*(infinity|symmetric)")
def test_gymnasium_accepts_it(id_):
    check_env(ngym.make(id_))


@pytest.mark.parametrize("action", [None, "left", np.nan, [0, 1]])
def test_a_malformed_action_is_refused(id_, action):
    env = ngym.make(id_)
    env.reset(seed=0)
    with pytest.raises((TypeError, ValueError), match="The action must be"):
        env.step(action)
