"""What both engines promise: spaces, seeds, episodes, autoreset and errors."""

import copy

import gymnasium as gym
import numpy as np
import pytest
from replaying import assert_same_step
from stepping import check_steps
from vectors import SHORT, P, both_engines, run

import neurogym_fast as ngym
from neurogym_fast.utils.ngym_random import TruncExp
from neurogym_fast.utils.scheduler import SequentialSchedule
from neurogym_fast.vector import make_vec
from neurogym_fast.wrappers import Noise, PassAction, PassReward, ReactionTime, ScheduleEnvs

IS_OLD = not hasattr(gym.vector, "AutoresetMode")
FINAL_OBS = "final_observation" if IS_OLD else "final_obs"
WAIT = np.zeros(3, int)


def check_env_by_env(env, vector):
    ob, _ = vector.reset(seed=0)
    singles = copy.deepcopy(vector._players.envs)
    assert ob in vector.observation_space
    vector.action_space.seed(0)
    for _ in range(30):
        actions = vector.action_space.sample()
        result = vector.step(actions)
        assert result[0].dtype == env.observation_space.dtype
        assert_same_step(result, singles, actions)
        if (result[2] | result[3]).any():
            break


@pytest.mark.parametrize("task", ngym.all_envs(contrib=True, collections=True))
def test_each_task_steps_env_by_env_as_its_single_env(task):
    env = ngym.make(task, **{"frozen_seed": True} if task == "AnnubesEnv-v0" else {})
    check_env_by_env(env, make_vec(env, 2, engine="eager", autoreset_mode="next_step"))


@pytest.mark.parametrize("task", ["Bandit-v0", "DawTwoStep-v0", "Null-v0"])
def test_wrappers_work_on_tasks_with_their_own_step(task):
    env = Noise(PassAction(PassReward(ngym.make(task))))
    check_env_by_env(env, make_vec(env, 3, engine="eager"))
    assert check_steps(env).engine_reason is None


@both_engines
def test_it_is_a_gymnasium_vector_env(engine):
    vector = make_vec(P, 3, engine=engine, dim_ring=4)
    assert isinstance(vector, gym.vector.VectorEnv)
    assert (vector.engine, vector.single_action_space.n, vector.observation_space.shape) == (
        engine,
        5,
        (3, 5),
    )
    np.testing.assert_array_equal(vector.reset(seed=0)[0], [[1, 0, 0, 0, 0]] * 3)
    ob, reward, terminated, truncated, info = vector.step([0, 1, 0])
    assert reward.tolist() == [0, -0.1, 0]
    assert [a.dtype for a in (ob, reward, terminated, truncated)] == [np.float32, float, bool, bool]
    assert {key: (value.dtype, value.shape) for key, value in info.items()} == {
        **dict.fromkeys(["new_trial", "_new_trial", "_gt", "_performance"], (bool, (3,))),
        "gt": (np.int64, (3,)),
        "performance": (float, (3,)),
    }
    vector.close()


@both_engines
def test_a_seed_repeats_and_nothing_else_does(engine):
    env = ngym.make(P, **SHORT)
    env.seed(5)
    vector = make_vec(env, 3, engine=engine)
    runs = [run(vector, 8), run(vector, 8, seed=0), run(vector, 8), run(vector, 8, seed=1)]
    np.testing.assert_array_equal(run(vector, 8, seed=0), runs[1])
    np.testing.assert_array_equal(run(vector, 8), runs[2])
    runs.append(run(make_vec(env, 3, engine=engine), 8))
    stimuli = np.array(runs)[:, [1, 2, 5, 6], :, 1:]
    assert len(np.unique(stimuli)) == stimuli.size
    assert env.num_tr == 0


@both_engines
def test_results_are_not_overwritten_by_later_steps(engine):
    vector = make_vec(P, 3, engine=engine, **SHORT)
    vector.reset(seed=0)
    arrays = [a for _ in range(5) for *rest, info in [vector.step(WAIT)] for a in (*rest, *info.values())]
    assert not any(np.shares_memory(a, b) for i, a in enumerate(arrays) for b in arrays[:i])


@both_engines
def test_same_step_mode_shows_the_new_episode_and_keeps_the_last_observation(engine):
    env = PassReward(ngym.make(P, **SHORT))
    vector = make_vec(env, 3, engine=engine, max_episode_steps=2, autoreset_mode="same_step")
    vector.reset(seed=0)
    for _ in range(3):
        *_, truncated, info = vector.step(WAIT)
        assert not truncated.any() and FINAL_OBS not in info
        ob, _, terminated, truncated, info = vector.step(WAIT)
        assert truncated.all() and not terminated.any() and info[f"_{FINAL_OBS}"].all()
        np.testing.assert_array_equal(ob, [[1, 0, 0, 0]] * 3)
        assert all(last[0] == 0 and last[1] != 0 for last in info[FINAL_OBS])
        assert (info["final_info"][2]["gt"] if IS_OLD else info["final_info"]["gt"][2]) == 0


@both_engines
def test_next_step_mode_ignores_the_action_after_an_episode(engine):
    env = PassAction(ReactionTime(ngym.make(P, timing={"stimulus": 500}), urgency=-0.5))
    vector = make_vec(env, 3, engine=engine, max_episode_trials=1, autoreset_mode="next_step")
    vector.reset(seed=0)
    vector.step(WAIT), vector.step(WAIT)
    ob, _, _, truncated, info = vector.step([0, 2, 0])
    assert truncated.tolist() == info["_performance"].tolist() == [False, True, False]
    assert (ob[1, -1], info["tr_dur"][1]) == (2, 2)
    ob, reward, _, truncated, info = vector.step([0, 1, 0])
    assert reward.tolist() == [-0.5, 0, -0.5] and not truncated.any()
    assert info["_gt"].tolist() == info["_new_trial"].tolist() == [True, False, True]
    assert ob[1].tolist() == [1, 0, 0, 0]
    assert vector.step([0, 1, 0])[1][1] == -0.6


@both_engines
@pytest.mark.parametrize(("mode", "ends"), [("same_step", [7, 15, 23]), ("next_step", [7, 16, 25])])
def test_episodes_last_the_given_number_of_trials(engine, mode, ends):
    vector = make_vec(P, 3, engine=engine, max_episode_trials=2, autoreset_mode=mode, **SHORT)
    vector.reset(seed=0)
    assert [step for step in range(26) if vector.step(WAIT)[3].all()] == ends


@both_engines
def test_a_schedule_carries_on_from_episode_to_episode(engine):
    env = ScheduleEnvs([ngym.make(P, **SHORT) for _ in range(2)], SequentialSchedule(2), env_input=True)
    vector = make_vec(env, 3, engine=engine, max_episode_trials=1, autoreset_mode="same_step")
    tasks = run(vector, 16, seed=0)[::4, 0, -1]
    assert np.abs(np.diff(tasks)).tolist() == [1] * 4


def test_a_task_that_ends_its_own_episodes_is_reset():
    env = ngym.make(P, **SHORT)
    env.num_tr_exp = 2
    vector = make_vec(env, 3, autoreset_mode="same_step")
    vector.reset(seed=0)
    assert [step for step in range(17) if vector.step(WAIT)[3].all()] == [7, 15]


@both_engines
def test_gymnasiums_episode_statistics_work_in_the_default_mode(engine):
    wrappers = gym.wrappers if IS_OLD else gym.wrappers.vector
    vector = wrappers.RecordEpisodeStatistics(make_vec(P, 3, engine=engine, max_episode_steps=5, **SHORT))
    vector.reset(seed=0)
    infos = [vector.step(WAIT)[4] for _ in range(11)]
    assert [info["episode"]["l"].tolist() for info in infos if "episode" in info] == [[5] * 3] * 2


def test_attributes_reach_each_single_env():
    vector = make_vec(lambda: Noise(ngym.make(P)), 2, engine="eager")
    vector.set_attr("cohs", [[1], [2]])
    vector.reset()
    assert [trial["coh"] for trial in vector.get_attr("trial")] == [1, 2]
    assert vector.call("in_period", "fixation") == (True, True)


@both_engines
def test_settings_apply_from_the_next_trial_on(engine):
    tasks = ScheduleEnvs([ngym.make(P, **SHORT) for _ in range(2)], SequentialSchedule(2))
    vector = make_vec(Noise(tasks, 5), 3, engine=engine)
    vector.reset(seed=0)
    vector.set_attr("timing", {"fixation": 100, "stimulus": 100, "delay": 0, "decision": 100})
    for name, value in [("std_noise", 0), ("sigma", 2.0), ("sigma", 0.0), ("cohs", [[100]] * 3)]:
        vector.set_attr(name, value)
    steps = [vector.step(WAIT) for _ in range(10)]
    assert [i for i, step in enumerate(steps) if step[4]["new_trial"].all()] == [3, 6, 9]
    np.testing.assert_allclose(np.sort([steps[4][0], steps[7][0]]), [[[0, 0, 1]] * 3] * 2, atol=1e-6)
    assert (vector.engine, vector.get_attr("sigma")) == (engine, (0, 0, 0))
    assert run(vector, 3, seed=1)[3, :, 0].tolist() == [1] * 3
    with pytest.raises(AttributeError, match="Did you mean 'sigma'"):
        vector.set_attr("sigam", 1)


@both_engines
def test_a_distribution_in_a_setting_draws_from_each_envs_own_generator(engine):
    vector = make_vec(P, 3, engine=engine, **SHORT)
    timing = {"fixation": 100, "stimulus": TruncExp(500, 100, 2000), "delay": 0, "decision": 100}
    vector.reset(seed=0)
    vector.set_attr("timing", timing)
    fixations = np.array([vector.step(WAIT)[0][:, 0] for _ in range(60)])
    assert len({tuple(column) for column in fixations.T}) == 3


@both_engines
def test_a_generator_that_seed_does_not_know_differs_between_envs(engine):
    class Private(type(ngym.make(P))):
        def _new_trial(self):
            return super()._new_trial(coh=100 * self.own.random(), ground_truth=0)

    env = Private(sigma=0)
    env.own = np.random.default_rng(0)
    vector = make_vec(env, 3, engine=engine)
    stimuli = run(vector, 1, seed=0)[1, :, 1]
    assert len(set(stimuli)) == 3
    np.testing.assert_array_equal(run(vector, 1, seed=0)[1, :, 1], stimuli)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"num_envs": 0}, "num_envs"),
        ({"max_episode_steps": 1.5}, "max_episode_steps"),
        ({"max_episode_trials": "2"}, "max_episode_trials"),
        ({"autoreset_mode": "never"}, "autoreset_mode"),
        ({"engine": "fast"}, "engine"),
        ({"env": 3}, "env must be"),
        ({"env": dict}, "must return an env"),
        ({"env": ngym.make(P), "dt": 20}, "already built"),
        ({"env": lambda one=ngym.make("Null-v0"): one, "num_envs": 2}, "same task twice"),  # noqa: B008
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises((TypeError, ValueError), match=message):
        make_vec(**{"env": P} | arguments)


@both_engines
@pytest.mark.parametrize("actions", [0, [0, 0], [0, np.nan, 0], None, ["a", "b", "c"], np.eye(3, dtype=int)])
def test_bad_actions_are_refused_before_any_env_moves(engine, actions):
    vector = make_vec(P, 3, engine=engine, **SHORT)
    with pytest.raises(gym.error.ResetNeeded):
        vector.step(WAIT)
    expected = run(vector, 1, seed=0)[1]
    vector.reset(seed=0)
    with pytest.raises((TypeError, ValueError), match=r"shape \(3,\)"):
        vector.step(actions)
    np.testing.assert_array_equal(vector.step(WAIT)[0], expected)
