"""Stable-Baselines3, with the real library."""

import gymnasium as gym
import numpy as np
import pytest
from vectors import SHORT, P, both_engines

import neurogym_fast as ngym
from neurogym_fast.envs.native.perceptualdecisionmaking import PerceptualDecisionMaking
from neurogym_fast.vector import make_vec
from neurogym_fast.wrappers import Noise, PassAction, PassReward, ReactionTime

pytest.importorskip("stable_baselines3")

from stable_baselines3 import PPO  # noqa: E402
from stable_baselines3.common.env_checker import check_env  # noqa: E402
from stable_baselines3.common.evaluation import evaluate_policy  # noqa: E402
from stable_baselines3.common.monitor import Monitor, load_results  # noqa: E402
from stable_baselines3.common.vec_env import VecMonitor  # noqa: E402

from neurogym_fast.vector.sb3 import make_vec_env  # noqa: E402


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


def test_an_array_is_split_and_a_list_is_not():
    envs = make_vec_env(P, 3)
    envs.set_attr("sigma", np.array([1, 2, 3]))
    envs.set_attr("sigma", 9, indices=[-1])
    envs.set_attr("cohs", [1, 2, 3])
    assert (envs.get_attr("sigma"), envs.get_attr("cohs", 0)) == ([1, 2, 9], [[1, 2, 3]])
    assert envs.vector_env.engine == "compiled"


class Hasty:
    """A policy that always answers. It fails the test if evaluation goes on for too long."""

    def __init__(self):
        self.steps = iter(range(100))

    def predict(self, ob, **kwargs):
        next(self.steps)
        return np.ones(len(ob), int), None


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("wrap", [lambda env: env, Monitor, lambda env: PassReward(Monitor(env))])
@pytest.mark.parametrize(("limit", "length"), [({"max_episode_trials": 1}, 4), ({"max_episode_steps": 3}, 3)])
def test_evaluate_policy_counts_the_episodes_of_a_limit(wrap, limit, length):
    rewards = {"abort": -1, "correct": 0, "fail": 0}
    envs = make_vec_env(lambda: wrap(ngym.make(P, rewards=rewards, **SHORT)), 2, **limit)
    assert evaluate_policy(Hasty(), envs, 6, return_episode_rewards=True) == ([-1] * 6, [length] * 6)


def test_a_monitor_inside_writes_its_file(tmp_path):
    envs = make_vec_env(lambda: Monitor(ngym.make(P, **SHORT), str(tmp_path)), max_episode_trials=2)
    evaluate_policy(Hasty(), envs, 3)
    envs.close()
    assert load_results(str(tmp_path))["l"].tolist() == [8] * 3


def test_ppo_logs_episode_rewards():
    envs = make_vec_env(P, 2, seed=0, max_episode_trials=1, **SHORT)
    model = PPO("MlpPolicy", envs, n_steps=8, batch_size=16, n_epochs=1).learn(16)
    assert [episode["l"] for episode in model.ep_info_buffer] == [4] * 4


def test_options_are_for_one_reset():
    class Levelled(gym.Wrapper):
        def reset(self, *, seed=None, options=None):
            return self.env.reset(seed=seed, options={"no_step": True})[0], {"level": options.get("level")}

    envs, levels = make_vec_env(Levelled(ngym.make(P)), 2), []
    envs.set_options([{"level": 1}, {"level": 2}])
    for _ in range(2):
        envs.reset()
        levels.append([info["level"] for info in envs.reset_infos])
    assert levels == [[1, 2], [None, None]]


class Masked(PerceptualDecisionMaking):
    def action_masks(self):
        """Allow only the label."""
        return np.arange(3) == self.gt_now


@both_engines
def test_action_masks_follow_each_envs_trial_and_change_no_draw(engine):
    arguments = {"engine": engine, "seed": 0, "max_episode_steps": 9, "timing": {"stimulus": [100, 300]}}
    envs, unasked = (make_vec_env(Masked, 3, **arguments) for _ in range(2))
    assert [envs.has_attr(name) for name in ("action_masks", "trial", "nothing")] == [True, True, False]
    envs.reset(), unasked.reset()
    for step in range(40):
        if step == 13:
            envs.set_attr("dt", 50), unasked.set_attr("dt", 50)
        actions = np.argmax(envs.env_method("action_masks"), axis=1)
        ob, _, _, infos = envs.step(actions)
        assert [info["gt"] for info in infos] == actions.tolist()
        np.testing.assert_array_equal(ob, unasked.step(actions)[0])
    assert envs.vector_env.engine == engine


def test_maskable_ppo_learns_on_the_compiled_engine():
    contrib = pytest.importorskip("sb3_contrib")
    masker = pytest.importorskip("sb3_contrib.common.wrappers").ActionMasker
    for env in (Masked(**SHORT), masker(ngym.make(P, **SHORT), lambda env: Masked.action_masks(env))):
        envs = make_vec_env(env, 2, engine="compiled", max_episode_trials=1)
        model = contrib.MaskablePPO("MlpPolicy", envs, n_steps=16, batch_size=32, n_epochs=1).learn(32)
        assert [episode["r"] for episode in model.ep_info_buffer] == [1] * 8
