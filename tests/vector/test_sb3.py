"""Stable-Baselines3, with the real library."""

import numpy as np
import pytest

import neurogym_fast as ngym
from neurogym_fast.vector import make_vec
from neurogym_fast.wrappers import Noise, PassAction, PassReward, ReactionTime

pytest.importorskip("stable_baselines3")

from stable_baselines3.common.env_checker import check_env  # noqa: E402
from stable_baselines3.common.vec_env import VecMonitor  # noqa: E402

from neurogym_fast.vector.sb3 import make_vec_env  # noqa: E402

P = "PerceptualDecisionMaking-v0"
both_engines = pytest.mark.parametrize("engine", ["compiled", "eager"])


@pytest.mark.parametrize("task", ngym.all_envs(contrib=True, collections=True))
def test_each_task_passes_check_env(task):
    env = ngym.make(task)
    env.action_space.seed(0)
    check_env(env, warn=False)


@pytest.mark.parametrize("wrapper", [Noise, PassAction, PassReward, ReactionTime])
def test_each_step_wrapper_passes_check_env(wrapper):
    check_env(wrapper(ngym.make(P)), warn=False)


@both_engines
def test_the_adapter_gives_the_steps_of_the_vector_env(engine):
    arguments = {"engine": engine, "max_episode_steps": 6, "timing": {"stimulus": 200}}
    envs, vector = (
        make_vec_env(P, 3, seed=4, **arguments),
        make_vec(P, 3, autoreset_mode="same_step", **arguments),
    )
    np.testing.assert_array_equal(envs.reset(), vector.reset(seed=4)[0])
    for step, actions in enumerate(np.random.default_rng(0).integers(3, size=(18, 3))):
        ob, reward, done, infos = envs.step(actions)
        expected_ob, expected_reward, *_, info = vector.step(actions)
        np.testing.assert_array_equal(ob, expected_ob)
        np.testing.assert_array_equal(reward, expected_reward.astype(np.float32), strict=True)
        assert done.tolist() == [each["TimeLimit.truncated"] for each in infos] == [step % 6 == 5] * 3
        for i, each in enumerate(infos):
            assert (each["gt"], each["new_trial"]) == (info["gt"][i], info["new_trial"][i])
            assert each.get("performance") == (info["performance"][i] if each["new_trial"] else None)
            assert ("terminal_observation" in each) == done[i]
            if done[i]:
                last = info["final_obs" if "final_obs" in info else "final_observation"][i]
                np.testing.assert_array_equal(each["terminal_observation"], last)


@both_engines
def test_the_adapter_answers_questions_about_its_envs(engine):
    envs = VecMonitor(make_vec_env(PassReward(ngym.make(P, dt=50)), 3, engine=engine))
    assert envs.get_attr("dt", [0, 2]) == [50, 50]
    assert envs.env_is_wrapped(PassReward) == [True] * 3
    assert envs.env_is_wrapped(Noise, 1) == [False]
    assert not envs.has_attr("action_masks")


def test_the_adapter_reaches_chosen_single_envs():
    envs = make_vec_env(P, 3, engine="eager")
    envs.set_attr("cohs", [99], indices=1)
    assert [trial["coh"] == 99 for trial in envs.env_method("new_trial")] == [False, True, False]
