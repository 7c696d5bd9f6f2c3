"""Monitor around a vector env."""

import numpy as np
import pytest
from stepping import assert_same, random_actions
from user_steps import Discounted, Reach
from vectors import IS_OLD, P, both_engines

import neurogym_fast as ngym
from neurogym_fast.utils._monitor_files import data_files, join_columns, load_columns
from neurogym_fast.wrappers import Monitor


def saved(folder):
    return join_columns([load_columns(path) for path in data_files(folder)])


@both_engines
@pytest.mark.parametrize("task", [P, Discounted, Reach])
@pytest.mark.parametrize("mode", ["next_step", "same_step"])
def test_each_finished_trial_is_one_row(tmp_path, task, mode, engine):
    plain, inner = (
        ngym.make_vec(task, 5, max_episode_steps=30, autoreset_mode=mode, engine=engine) for _ in "ab"
    )
    envs, rng = Monitor(inner, interval=2, save_dir=tmp_path, verbose=False), np.random.default_rng(0)
    assert_same(envs.reset(seed=0), plain.reset(seed=0))
    totals, rows = np.zeros(5), []
    for _ in range(150):
        actions = random_actions(plain, rng, 0.1)
        _, reward, terminated, truncated, info = result = envs.step(actions)
        assert_same(result, plain.step(actions))
        totals += reward
        for i in np.flatnonzero(info["new_trial"]):
            rows.append((i, actions[i].copy(), reward[i], totals[i], info["performance"][i]))
        totals[info["new_trial"] | terminated | truncated] = 0
        reward[:], actions[:] = 99, 0
    envs.close()
    columns = saved(tmp_path)
    assert (envs.num_tr, envs.engine, len(data_files(tmp_path)) > 1) == (len(rows), engine, True)
    for name, values in zip(
        ["env", "action", "reward", "cum_reward", "performance"], zip(*rows, strict=True), strict=True
    ):
        np.testing.assert_array_equal(columns[name], values)


def test_keys_that_only_some_trials_have_are_filled_in(tmp_path):
    envs = Monitor(ngym.make_vec(Discounted, 2, details=True), save_dir=tmp_path, verbose=False)
    envs.reset(seed=0)
    for _ in range(40):
        envs.step(np.array([0, 1]))
    envs.close()
    columns = saved(tmp_path)
    waits = columns["env"] == 0
    np.testing.assert_array_equal(columns["reaction_time"], np.where(waits, np.nan, 0))
    assert [outcome is None for outcome in columns["outcome"]] == waits.tolist()
    cohs = [each["coh"] for each in columns["conditions"]] if IS_OLD else columns["conditions.coh"]
    np.testing.assert_array_equal(cohs, columns["coh"])
    assert envs.plot_training_history(save_fig=False) is not None


def test_a_reset_drops_the_rewards_of_its_envs_trials(tmp_path):
    envs = Monitor(
        ngym.make_vec(P, 2, timing={"stimulus": 200}), trigger="step", interval=9, save_dir=tmp_path
    )
    envs.reset(seed=0)
    envs.step(np.ones(2, int))
    envs.reset(options={"reset_mask": np.array([True, False])})
    for _ in range(4):
        envs.step(np.zeros(2, int))
    assert dict(zip(envs.data["env"], envs.data["cum_reward"], strict=True)) == {0: 0, 1: -0.1}
    for _ in range(4):
        envs.step(np.zeros(2, int))
    assert [path.name for path in data_files(tmp_path)] == ["trial_4.npz"]


def test_what_needs_a_single_env_is_refused(tmp_path):
    with pytest.raises(TypeError, match="draws no figures"):
        Monitor(ngym.make_vec(P, 2), plot_create=True, save_dir=tmp_path)
    assert "around the vector env" in ngym.make_vec(Monitor(ngym.make(P), save_dir=tmp_path)).engine_reason
