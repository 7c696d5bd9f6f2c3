import gymnasium as gym
import matplotlib.pyplot as plt
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import neurogym_fast as ngym
from neurogym_fast.utils._collection_names import input_groups, task_titles
from neurogym_fast.utils._plots.colors import period_color
from neurogym_fast.utils.plotting import plot_env, plot_trials, run_env

P = "PerceptualDecisionMaking-v0"


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def seeded(env):
    env.seed(0)
    return env


def bars(figure, period):
    return next(each for each in figure.axes[0].collections if each.get_gid() == f"period {period}")


def extents(figure, period):
    return [tuple(bar.get_extents().intervalx) for bar in bars(figure, period).get_paths()]


def task_names(figure):
    return [text.get_text() for text in figure.axes[0].texts if text.get_gid() == "task"]


@pytest.mark.parametrize(
    "env",
    [
        lambda: ngym.make(P, abort=True),
        lambda: ngym.make("ReachingDelayResponse-v0"),
        lambda: ngym.make_multitask("yang19"),
        lambda: ngym.make_multitask("perceptualdecisionmaking"),
        lambda: ngym.wrappers.PassAction(ngym.make("HierarchicalReasoning-v0")),
        lambda: gym.wrappers.TimeLimit(ngym.make("ReadySetGo-v0"), 1000),
    ],
)
def test_correct_play_scores_one_in_every_trial_and_is_never_punished(env):
    run = run_env(env(), num_trials=20, def_act="correct")
    assert [score for score in run["perf"] if score != -1] == [1] * 20 and min(run["rewards"]) == 0


def test_correct_play_takes_the_better_offer_and_turns_towards_the_target():
    env = seeded(ngym.make("EconomicDecisionMaking-v0"))
    scores = [score for score in run_env(env, num_trials=40, def_act="correct")["perf"] if score != -1]
    assert np.mean(scores) > 0.8  # equal offers score 0
    env = seeded(ngym.make("Reaching1D-v0", timing={"reach": 8000}))
    run = run_env(env, num_trials=5, def_act="correct")
    assert min(np.array(run["rewards"])[np.array(run["perf"]) != -1]) > 0.97


def test_milliseconds_are_the_coordinates_of_every_panel():
    env = seeded(ngym.make(P, dt=20, timing={"stimulus": 300}))
    figure = plot_env(env, num_trials=2, def_act="correct", time_unit="ms")
    top, actions, rewards, scores = figure.axes
    assert extents(figure, "stimulus") == [(100, 400), (520, 820)]
    assert list(top.images[0].get_extent()[:2]) == list(scores.get_xlim()) == [0, 840]
    for line in (*actions.lines, *rewards.lines, *scores.lines):
        assert line.get_xdata()[line.get_ydata() > 0].tolist() == [410, 830]
    assert scores.get_xlabel() == "Time (ms)"
    waiting = plot_env(env, num_trials=1, def_act=0, time_unit="ms")  # reset has taken a step
    assert extents(waiting, "fixation") + extents(waiting, "stimulus") == [(20, 100), (100, 400)]


def test_trials_of_a_batch_take_milliseconds_and_correct_actions():
    batch = ngym.sample_trials(P, 2, seed=0, env_kwargs={"dt": 50})
    figure = plot_trials(batch, 2, "correct", time_unit="ms")
    assert extents(figure, "decision") == [(2100, 2200), (4300, 4400)]
    assert [line.get_ydata().tolist() for line in figure.axes[1].lines] == [batch.gt.T.ravel().tolist()] * 2


def test_a_period_keeps_its_colour_whatever_the_figure_shows_before_it():
    one, other = (
        plot_env(id_, num_trials=1, def_act=0) for id_ in ("GoNogo-v0", P)
    )  # GoNogo has no fixation
    colors = {name: tuple(bars(one, name).get_facecolor()[0]) for name in ("stimulus", "delay", "decision")}
    assert len(set(colors.values())) == 3
    assert all(
        tuple(bars(other, name).get_facecolor()[0]) == colors[name] for name in ("stimulus", "decision")
    )
    assert period_color("odour") == pytest.approx((0.714, 0.664, 0.936), abs=0.001)  # in every process


@given(st.text("stimdelay_019 é\n"))
def test_any_name_has_a_colour_on_which_black_text_can_be_read(name):
    assert np.mean(period_color(name)) > 0.5 and max(period_color(name)) <= 1


def test_a_collection_names_the_task_whose_rule_input_is_on_and_the_groups_of_inputs():
    names = [id_[len("yang19.") : -len("-v0")] for id_ in ngym.get_collection("yang19")]
    played = plot_env(seeded(ngym.make_multitask("yang19")), num_trials=5, def_act="correct")
    for figure in (played, plot_trials(ngym.sample_trials("yang19", 5, seed=0), 5, env="yang19")):
        top = figure.axes[0]
        rules = top.images[0].get_array()[33:].argmax(axis=0)
        middles = [int(text.get_position()[0]) - 1 for text in top.texts if text.get_gid() == "task"]
        assert len(middles) == 5 and task_names(figure) == [names[rules[row]] for row in middles]
        ticks = {text.get_text(): text.get_position()[1] for text in top.get_yticklabels()}
        assert ticks == {"fixation": 0, "stimulus_mod1": 8.5, "stimulus_mod2": 24.5, "task": 42.5}


def test_a_brief_trial_has_the_beginning_of_its_task_name():
    figure = plot_env(
        seeded(ngym.make_multitask("perceptualdecisionmaking")), num_trials=6, def_act="correct"
    )
    names = task_names(figure)
    assert len(names) == 6 and names.count("ibl20") == 3 and sum(n.startswith("roi") for n in names) == 3


def test_a_batch_alone_names_its_inputs_and_numbers_its_tasks():
    batch = ngym.sample_trials([P, P], 2, seed=0)
    figure = plot_trials(batch)
    assert [text.get_text() for text in figure.axes[0].get_yticklabels()] == ["fixation", "stimulus", "task"]
    assert task_names(figure) == [f"task {i}" for i in batch.info["task_index"]]


def test_variants_of_one_task_are_no_collection_but_show_both_their_rings():
    env = ngym.make("yang19.go-v0")
    assert task_titles(env) == []
    assert input_groups(env, 33)[1:] == [
        ("stimulus 1", tuple(range(1, 17))),
        ("stimulus 2", tuple(range(17, 33))),
    ]


def test_names_reach_through_wrappers_unless_those_may_move_the_inputs():
    def both():
        return ngym.make_multitask([ngym.make(P), ngym.make(P, sigma=2)])

    env = ngym.wrappers.PassReward(ngym.wrappers.Noise(both()))
    assert task_titles(env) == ["PerceptualDecisionMaking (0)", "PerceptualDecisionMaking (1)"]
    assert dict(input_groups(env, 6)) == {
        "fixation": (0,),
        "stimulus": (1, 2),
        "task": (3, 4),
        "reward": (5,),
    }
    reversed_ = gym.wrappers.TransformObservation(both(), np.flip, gym.spaces.Box(-9, 9, (5,)))
    assert input_groups(reversed_, 5) == []


def test_reward_takes_less_than_a_tenth_of_the_figure():
    rewards = plot_env(P, num_trials=2).axes[2]
    assert rewards.get_ylabel() == "Reward" and rewards.get_position().height < 0.1


def test_a_long_legend_stays_on_a_narrow_figure():
    figure = plot_env(
        P, num_steps=5, ob_traces=["a", "b", "a rather long name"], fig_kwargs={"figsize": (6, 5)}
    )
    figure.draw_without_rendering()
    assert figure.axes[0].get_legend().texts[2].get_window_extent().x1 <= figure.bbox.x1


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: plot_env(P, def_act="corect"), "Did you mean 'correct'"),
        (lambda: plot_env(P, time_unit="s"), "'steps', 'ms'"),
        (lambda: plot_env("Bandit-v0", def_act="correct"), "Bandit has no ground truth"),
        (lambda: plot_env("contrib.AngleReproduction-v0", def_act="correct"), "no ground truth among"),
        (lambda: plot_env([ngym.make(P), ngym.make(P, dt=20)], time_unit="ms"), "same dt"),
        (lambda: plot_trials(ngym.sample_trials(P, 2), 2, "right"), "'correct'"),
        (lambda: plot_trials(ngym.sample_trials("yang19", 9, seed=0), 9, env=[P, P]), "env has 2 tasks"),
    ],
)
def test_bad_input_is_named_and_leaves_no_figure_open(call, message):
    with pytest.raises(ValueError, match=message):
        call()
    assert not plt.get_fignums()
