import itertools

import gymnasium as gym
import matplotlib.pyplot as plt
import numpy as np
import pytest
from matplotlib.animation import FFMpegWriter
from PIL import Image

import neurogym_fast as ngym
from neurogym_fast.utils import plotting
from neurogym_fast.utils.plotting import plot_env, plot_env_1dbox, plot_env_3dbox, run_env, visualize_run


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def task(**kwargs):
    env = ngym.make("PerceptualDecisionMaking-v0", **{"timing": {"stimulus": 300}} | kwargs)
    env.seed(0)
    return env


class Strongest:
    """Answers with the index of the strongest input."""

    def predict(self, ob, deterministic):
        return ob.argmax(axis=-1), None


class Counting:
    """A recurrent model whose hidden unit counts the steps since its state was cleared."""

    def predict(self, observation, state=None, episode_start=None, deterministic=False):
        assert episode_start[0] == (state is None)
        hidden = np.ones((1, 1, 1)) + (0 if state is None else state[0])
        return 0, (hidden, -hidden)


def line(ax, name):
    return next(line for line in ax.lines if line.get_label() == name)


def marked(artists, name):
    return next(artist for artist in artists if artist.get_gid() == name)


def assert_actions_answer_observations(figure):
    image, actions = figure.axes[0].images[0], line(figure.axes[1], "Action")
    left, right = image.get_extent()[:2]
    assert actions.get_xdata().tolist() == np.arange(left + 0.5, right).tolist()
    assert image.get_array().argmax(axis=0).tolist() == actions.get_ydata().tolist()


@pytest.mark.parametrize("id_", ngym.all_envs(psychopy=True, contrib=True, collections=True))
def test_every_task_plots_with_no_label_over_another_or_off_the_figure(id_):
    env = ngym.make(id_)
    env.seed(0)
    figure = plot_env(env, num_steps=40 if len(env.observation_space.shape) < 2 else 3)
    texts = list(figure.texts)
    for ax in figure.axes:
        texts += [ax.title, *ax.texts, *(ax.get_legend().texts if ax.get_legend() else [])]
        low, high = ax.get_ylim()
        if ax.axison:
            texts += [
                ax.yaxis.label,
                *(t for t in ax.get_yticklabels() if low <= t.get_position()[1] <= high),
            ]
    figure.draw_without_rendering()
    boxes = [(text.get_text(), text.get_window_extent()) for text in texts if text.get_text().strip()]
    assert len(boxes) >= 2
    for name, box in boxes:
        assert figure.bbox.contains(*box.min) and figure.bbox.contains(*box.max), name
    for (one, a), (other, b) in itertools.combinations(boxes, 2):
        assert not a.padded(-0.5).overlaps(b.padded(-0.5)), (one, other)


def test_observation_action_ground_truth_and_period_share_a_step():
    figure = plot_env(task(), num_trials=3, model=Strongest())
    assert_actions_answer_observations(figure)
    top, actions = figure.axes[:2]
    assert (np.flatnonzero(line(actions, "Ground truth").get_ydata()) + 1).tolist() == [4, 9, 14]
    bars = marked(top.collections, "period decision").get_paths()
    assert [tuple(bar.get_extents().intervalx) for bar in bars] == [(3.5, 4.5), (8.5, 9.5), (13.5, 14.5)]
    assert [edge[0, 0] for edge in marked(actions.collections, "trials").get_segments()] == [4.5, 9.5]
    assert {t.get_text(): t.get_position()[1] for t in top.get_yticklabels()} == {
        "fixation": 0,
        "stimulus": 1.5,
    }


def test_period_that_only_some_trials_have_is_shown_in_those_trials():
    class Optional(ngym.TrialEnv):
        observation_space, action_space = ngym.spaces.Box(0, 1, shape=(1,)), ngym.spaces.Discrete(1)

        def _new_trial(self):
            self.add_period("wait", 400)
            if self.num_tr % 2 == 0:
                self.add_period("cue", 100, after=200)
            self.add_ob(0)
            return {}

        def _step(self, action):
            return self.ob_now, 0, False, False, {}

    env = Optional()
    bars = marked(plot_env(env, num_trials=4).axes[0].collections, "period cue").get_paths()
    assert [tuple(bar.get_extents().intervalx) for bar in bars] == [(1.5, 2.5), (9.5, 10.5)]
    assert type(env._duration) is dict and env._duration == {"wait": 400, "cue": 100}


def test_steps_stay_aligned_across_the_end_of_an_episode():
    env = gym.wrappers.TimeLimit(task(), 4)
    assert_actions_answer_observations(plot_env(env, num_steps=14, model=Strongest()))


def test_run_and_its_visualization_give_the_same_alignment():
    run = run_env(task(), num_trials=3, model=Strongest())
    assert np.flatnonzero(np.array(run["perf"]) != -1).tolist() == [3, 8, 13]
    np.testing.assert_allclose(run["ob_cum"][3], run["initial_ob"] + run["ob"][:4].sum(axis=0))
    np.testing.assert_allclose(run["ob_cum"][5], run["ob"][4:6].sum(axis=0))
    assert_actions_answer_observations(visualize_run(run["ob"], run["actions"], initial_ob=run["initial_ob"]))


def test_recurrent_model_starts_each_trial_afresh_and_its_state_is_drawn():
    counts = [1, 2, 3, 4, 1, 2, 3, 4, 5]
    assert plot_env(task(), num_trials=2, model=Counting()).axes[4].images[0].get_array().tolist() == [counts]
    run = run_env(task(), num_trials=2, model=Counting())
    figure = plot_env_1dbox(run["ob"], run["actions"], states=run["states"])
    assert figure.axes[2].images[0].get_array().tolist() == [counts]


def test_first_env_of_a_stable_baselines_vec_env_is_drawn():
    vec_env = pytest.importorskip("stable_baselines3.common.vec_env")
    envs = vec_env.DummyVecEnv([task, task])
    assert_actions_answer_observations(plot_env(envs, num_trials=2, model=Strongest()))
    assert run_env(envs, num_steps=3, def_act=2)["actions"] == [2, 2, 2]


def test_options_shape_the_figure_and_labels_stay_text():
    figure = plot_env(
        task(),
        num_steps=6,
        def_act=2,
        name="a $^$ b",
        ob_traces=["_hidden", r"$\theta$", "c"],
        fig_kwargs={"figsize": (7, 5)},
        plot_performance=False,
        plot_config=ngym.Config(plot={"font": {"title": 20}}).plot,
    )
    top, actions, _ = figure.axes
    assert figure.get_size_inches().tolist() == [7, 5]
    assert (top.get_title(), top.title.get_size()) == (r"a \$^\$ b", 20)
    assert [text.get_text() for text in top.get_legend().texts] == ["_hidden", r"$\theta$", "c"]
    assert line(actions, "Action").get_ydata().tolist() == [2] * 6
    bare = plot_env(task(), num_steps=1, legend=False, fig_kwargs={"layout": "constrained"})
    assert not bare.legends and not any(ax.get_legend() for ax in bare.axes)


@pytest.mark.parametrize(
    ("name", "saved", "start"), [("a.v2", "a.v2.png", b"\x89PNG"), ("a.pdf", "a.pdf", b"%PDF")]
)
def test_figure_is_saved_as_its_name_says_and_closed(tmp_path, name, saved, start):
    plot_env(task(), num_steps=3, fname=tmp_path / name, fig_kwargs={"figsize": (5, 4)})
    assert [path.name for path in tmp_path.iterdir()] == [saved]
    assert (tmp_path / saved).read_bytes().startswith(start)
    assert not plt.get_fignums()


def test_movie_has_every_frame_and_becomes_a_gif_without_ffmpeg(tmp_path, monkeypatch):
    monkeypatch.setattr(FFMpegWriter, "isAvailable", lambda: False)
    with pytest.warns(UserWarning, match="ffmpeg"):
        plot_env_3dbox(np.ones((3, 4, 4, 3)) * [[[[0]]], [[[0.5]]], [[[1]]]], tmp_path / "m.mp4", task())
    shades = []
    with Image.open(tmp_path / "m.gif") as movie:
        for frame in range(movie.n_frames):
            movie.seek(frame)
            shades.append(movie.convert("L").getpixel((320, 240)))
        assert movie.info["duration"] == 100
    assert shades == pytest.approx([0, 128, 255], abs=2)


@pytest.mark.skipif(not FFMpegWriter.isAvailable(), reason="needs ffmpeg")
def test_movie_is_an_mp4_by_default(tmp_path):
    plot_env_3dbox(np.zeros((2, 4, 4, 3), np.uint8), tmp_path / "m")
    assert (tmp_path / "m.mp4").read_bytes()[4:8] == b"ftyp"


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: plot_env(task(), ob_traces=["one"]), ValueError, "3 channels"),
        (lambda: plot_env(task(), num_steps=0), ValueError, "num_steps"),
        (lambda: plot_env(task(), num_trials=-1), ValueError, "num_trials"),
        (lambda: plot_env(task(), model=len), TypeError, "predict"),
        (lambda: plot_env(None), TypeError, "env must be"),
        (lambda: plot_env_1dbox(np.zeros((4, 2)), [0] * 3), ValueError, "actions has 3 steps"),
        (lambda: plot_env_1dbox(np.zeros((1, 2, 2)), [0]), ValueError, "steps, channels"),
        (lambda: plot_env_3dbox(np.zeros((1, 2))), ValueError, "height, width"),
        (lambda: plotting.order_by_suffix(["a_b.npz"]), ValueError, "a_b.npz"),
    ],
)
def test_bad_input_is_named_and_leaves_no_figure_open(call, error, message):
    with pytest.raises(error, match=message):
        call()
    assert not plt.get_fignums()


def test_older_spellings_work():
    assert plotting.order_by_sufix(["a_10.npz", "b_9.npz"]) == ["b_9.npz", "a_10.npz"]
    assert len(plotting.fig_(np.eye(3), [0, 1, 2], rewards=[0, 0, 1]).axes) == 3


def test_title_names_the_task_or_the_schedule_inside_other_wrappers():
    both = ngym.wrappers.ScheduleEnvs([task(), task()], ngym.utils.RandomSchedule(2))
    for env, title in [(task(), "PerceptualDecisionMaking"), (both, "ScheduleEnvs")]:
        assert plot_env(gym.Wrapper(env), num_steps=2).axes[0].get_title() == title
