import copy
import pickle
import shutil
import tempfile
import zipfile
from pathlib import Path

import gymnasium as gym
import matplotlib.pyplot as plt
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import neurogym_fast as ngym
from neurogym_fast.config import Config
from neurogym_fast.utils import plotting
from neurogym_fast.wrappers import Monitor, _monitor_folder

DATA = Path(__file__).parent / "data"


@pytest.fixture(autouse=True)
def scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield
    plt.close("all")


def task():
    env = ngym.make("PerceptualDecisionMaking-v0")
    env.seed(0)
    return env


def monitor(**kwargs):
    return Monitor(task(), **{"save_dir": "out", "verbose": False} | kwargs)


def play(env, trials, action=1):
    while trials:
        trials -= env.step(action)[4]["new_trial"]
    return env


def names(folder="out"):
    return sorted(path.name for path in Path(folder).iterdir())


def load(path):
    with np.load(path, allow_pickle=True) as file:
        return dict(file)


@pytest.mark.parametrize("stored", ["monitor_neurogym", "monitor_version_1"])
def test_file_has_neurogyms_name_keys_and_values(stored):
    play(monitor(interval=3), 3)
    ours, theirs = load("out/trial_3.npz"), load(DATA / stored / "trial_3.npz")
    assert {key: ours[key].tolist() for key in ours} == {key: theirs[key].tolist() for key in theirs}
    shutil.copytree(DATA / stored, "stored")
    assert plotting.put_together_files("stored")["reward"].tolist() == ours["reward"].tolist()


def test_file_carries_its_version_and_a_newer_one_is_refused():
    play(monitor(interval=1), 1)
    with zipfile.ZipFile("out/trial_1.npz", "a") as archive:
        assert archive.comment == b"neurogym_fast monitor format 1"
        archive.comment = b"neurogym_fast monitor format 2"
    with pytest.raises(ValueError, match="trial_1.npz.*version 2"):
        plotting.put_together_files("out")


@settings(derandomize=True, deadline=None, max_examples=15, database=None)
@given(st.sampled_from(["trial", "step"]), st.integers(1, 50), st.integers(1, 12))
def test_files_hold_every_trial_once_after_close(trigger, interval, trials):
    bare = task()
    bare.reset()
    steps = [bare.step(1) for _ in range(22 * trials - 1)]
    with tempfile.TemporaryDirectory() as folder:
        env = play(monitor(save_dir=folder, trigger=trigger, interval=interval), trials)
        env.close()
        env.close()
        data = plotting.put_together_files(folder)
    assert data["reward"].tolist() == [step[1] for step in steps if step[4]["new_trial"]]
    assert data["cum_reward"].sum() == pytest.approx(sum(step[1] for step in steps))


def test_step_trigger_waits_for_the_end_of_a_trial():
    play(monitor(trigger="step", interval=30), 5)
    assert names() == ["trial_2.npz", "trial_4.npz"]


def test_second_run_never_overwrites_the_first():
    first, second = monitor(interval=2), monitor(interval=3)
    play(first, 2, action=1)
    with pytest.warns(UserWarning, match="run_2"):
        play(second, 2, action=2).close()
    assert load("out/trial_2.npz")["action"].tolist() == [1, 1]
    assert load(second.save_dir / "trial_2.npz")["action"].tolist() == [2, 2]


def test_copies_of_a_monitor_do_not_overwrite_each_other():
    env = play(monitor(interval=1), 1)
    copies = copy.deepcopy(env), pickle.loads(pickle.dumps(env))
    play(env, 1)
    for duplicate in copies:
        with pytest.warns(UserWarning, match="another run"):
            play(duplicate, 1, action=2)
    assert names() == ["run_2", "run_3", "trial_1.npz", "trial_2.npz"]
    assert load("out/trial_2.npz")["action"].tolist() == [1]


def test_monitors_that_share_a_config_get_their_own_folders():
    config = Config(env={"name": "../up"}, monitor={"plot": {"create": False}})
    folders = {Monitor(task(), config).save_dir for _ in range(3)}
    assert len(folders) == 3
    assert {folder.parent.parent for folder in folders} == {Path("runs").resolve()}
    assert config.monitor.save_dir is None


def test_failed_write_leaves_no_file_and_loses_no_trial(monkeypatch):
    def fill_the_disk(path, columns):
        path.write_bytes(b"half")
        raise OSError("disk full")

    env = monitor(interval=2)
    with monkeypatch.context() as patch, pytest.raises(OSError, match="disk full"):
        patch.setattr(_monitor_folder, "save_columns", fill_the_disk)
        play(env, 2)
    assert names() == []
    env.close()
    assert len(load("out/trial_2.npz")["reward"]) == 2


def test_rows_stay_aligned_when_info_keys_come_and_go():
    bare = task()

    def step(action):
        *rest, info = bare.step(action)
        return *rest, info | {"ragged": [0] * bare.num_tr} | ({"file": 7} if bare.num_tr == 3 else {})

    action = np.array(1)
    env = play(Monitor(bare, step_fn=step, save_dir="out", verbose=False), 3, action)
    action[...] = 2
    env.close()
    data = load("out/trial_3.npz")
    np.testing.assert_array_equal(data["file"], [np.nan, 7, np.nan])
    assert list(map(len, data["ragged"])) == [2, 3, 4]
    assert data["action"].tolist() == [1, 1, 1]


@pytest.mark.parametrize("interval", [1, 2, 3])
@pytest.mark.parametrize(
    "values",
    [
        [1, "left", 0.5],
        [True, "True", b"True"],
        [[1, "left"], [2, "right"], [3, "left"]],
        [np.int64(2**60 + 1), 0.5, 1],
        ["a\0", "a", ""],
    ],
)
def test_info_values_keep_their_types_in_files_and_evaluations(values, interval):
    bare = task()

    def step(action):
        *rest, info = bare.step(action)
        return *rest, info | {"mine": values[(bare.num_tr - 2) % 3]}

    env = play(Monitor(bare, step_fn=step, save_dir="out", interval=interval, verbose=False), 3)
    env.close()
    expected = [value.item() if isinstance(value, np.generic) else value for value in values]
    assert plotting.put_together_files("out")["mine"].tolist() == expected
    env.evaluate_policy(3)
    assert all(value in env.data_eval["mine"].tolist() for value in expected)


def test_columns_of_one_type_need_no_pickle():
    bare = task()

    def step(action):
        *rest, info = bare.step(action)
        return *rest, info | {"side": "ab"[: bare.num_tr % 2 + 1], "far": [np.inf, 1][bare.num_tr % 2]}

    play(Monitor(bare, step_fn=step, save_dir="out", verbose=False), 2).close()
    with np.load("out/trial_2.npz") as file:
        assert (file["side"].tolist(), file["far"].tolist()) == (["a", "ab"], [np.inf, 1])


def test_default_folder_has_a_name_that_windows_allows():
    assert Monitor(task(), Config(env={"name": "aux"})).save_dir.parent.name == "aux_"


def test_dict_file_and_older_keywords_give_the_same_settings():
    plot = {"create": True, "step": 9, "ext": "svg"}
    table = {"monitor": {"trigger": "step", "interval": 5, "save_dir": "out", "plot": plot}}
    Path("c.toml").write_text(
        "[monitor]\ntrigger='step'\ninterval=5\nsave_dir='out'\nplot={step=9, ext='svg'}"
    )
    older = Monitor(
        task(), folder="out", sv_per=5, sv_stp="timestep", sv_fig=True, num_stps_sv_fig=9, fig_type="svg"
    )
    for source in (table, "c.toml", Config(**table)):
        assert Monitor(task(), source).config.monitor == older.config.monitor
    with pytest.warns(UserWarning, match="ignores interval"):
        Monitor(task(), table, interval=7)


@pytest.mark.parametrize(
    ("kwargs", "error", "message"),
    [
        ({"interval": 0}, ValueError, "interval"),
        ({"trigger": "epoch"}, ValueError, "trigger"),
        ({"intervall": 3}, TypeError, "Did you mean 'interval'"),
        ({"folder": "other"}, TypeError, "only one"),
        ({"config": 3}, TypeError, "config"),
        ({"plot_create": True, "ext": "docx"}, ValueError, "ext"),
    ],
)
def test_bad_argument_is_named_before_anything_is_created(kwargs, error, message):
    with pytest.raises(error, match=message):
        monitor(**kwargs)
    assert names(".") == []


def test_verbose_monitor_reports_each_file(capsys):
    play(monitor(interval=2, verbose=True), 2)
    assert "trial_2.npz" in capsys.readouterr().err


def test_seed_options_and_settings_reach_the_task():
    env = monitor()
    np.testing.assert_array_equal(env.reset(seed=4)[0], task().reset(seed=4)[0])
    env.timing = {**env.timing, "stimulus": 300}
    env.reset(options={"no_step": True})
    assert (env.t_ind, len(env.ob)) == (0, 5)


def test_each_interval_gets_one_figure_even_if_it_is_shorter_than_the_figure():
    env = play(monitor(interval=1, plot_create=True, plot_steps=30, ext="svg"), 3)
    env.close()
    assert [name for name in names() if "task" in name] == ["task_000001.svg", "task_000003.svg"]
    assert not plt.get_fignums()


def test_later_figures_pair_each_action_with_the_observation_it_answered(monkeypatch):
    from neurogym_fast.utils._plots import runs

    drawn = []
    monkeypatch.setattr(runs, "draw", lambda timeline, *_, **__: drawn.append(timeline) or plt.figure())
    env = monitor(interval=2, plot_create=True, plot_steps=5, ext="svg")
    ob = env.initial_ob
    for _ in range(50):
        ob = env.step(int(ob.argmax()))[0]
    assert [timeline.periods[0] for timeline in drawn] == [("stimulus",), ("fixation",)]
    for timeline in drawn:
        assert timeline.ob.argmax(axis=1).tolist() == timeline.actions[:, 0].tolist()


def test_evaluation_pairs_trials_with_outcomes_and_stays_out_of_the_files():
    class AlwaysLeft:
        def predict(self, ob, deterministic):
            return 1, None

    env = play(monitor(interval=3), 2)
    result = env.evaluate_policy(20, AlwaysLeft())
    assert (env.num_tr, len(env.data["reward"]), names()) == (2, 2, [])
    left = [trial["ground_truth"] == 0 for trial in env.data_eval["trial"]]
    assert env.data_eval["performance"].tolist() == left
    assert result["performances"][1:] == left[:-1]
    assert 0 < result["mean_performance"] == result["mean_reward"] == np.mean(result["rewards"]) < 1


def test_evaluation_of_an_env_without_trials_is_an_error_not_a_hang():
    with pytest.raises(TypeError, match="trials"):
        Monitor(gym.make("CartPole-v1")).evaluate_policy(1)


def test_history_has_one_point_for_each_file_in_order():
    env = monitor(interval=4)
    with pytest.warns(UserWarning, match="no trials"):
        assert env.plot_training_history() is None
    play(env, 13).close()
    rewards = plotting.put_together_files("out")["reward"]
    line = monitor().plot_training_history().axes[0].lines[0]
    assert line.get_xdata().tolist() == [4, 8, 12, 13]
    assert line.get_ydata().tolist() == [rewards[i : i + 4].mean() for i in (0, 4, 8, 12)]
    assert Path("out/training_history.pdf").read_bytes().startswith(b"%PDF")


def test_running_mean_is_drawn_from_the_files():
    play(monitor(interval=4), 12)
    rewards = plotting.put_together_files("out")["reward"]
    plotting.plot_rew_across_training("out", window=0.25)
    np.testing.assert_allclose(plt.gca().lines[0].get_ydata(), [rewards[i : i + 3].mean() for i in range(10)])
    assert "mean_reward_across_training.png" in names()
    with pytest.raises(ValueError, match="window of 500"):
        plotting.plot_rew_across_training("out")
    with pytest.raises(KeyError, match="Did you mean 'performance'"):
        plotting.plot_rew_across_training("out", 2, metric_name="performence")


def test_copy_made_for_batches_gives_the_tasks_trials_and_saves_nothing():
    env = play(monitor(plot_create=True), 2)
    duplicate = copy.deepcopy(env)
    duplicate._for_batches()
    assert duplicate.new_trial() == env.unwrapped.new_trial()
    duplicate.close()
    assert names() == []
