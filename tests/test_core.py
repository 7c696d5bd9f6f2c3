import copy
import pickle
import weakref

import gymnasium as gym
import numpy as np
import pytest
from blank_task import Blank
from gymnasium.utils.env_checker import check_env
from hypothesis import given
from hypothesis import strategies as st

import neurogym_fast as ngym
from neurogym_fast.core import InvalidOperationError
from neurogym_fast.utils.ngym_random import TruncExp

P = "PerceptualDecisionMaking-v0"


def started(env):
    env.reset(seed=0, options={"no_step": True})
    return env


def play_trial(env, policy=lambda env: 0):
    """Return the results of the steps up to the end of the trial."""
    results = [env.step(policy(env))]
    while not results[-1][4]["new_trial"]:
        results.append(env.step(policy(env)))
    return results


@pytest.mark.parametrize("task", [P, "yang19.dms-v0"])
def test_reset_with_a_seed_is_seed_then_reset(task):
    env, runs = ngym.make(task), []
    for seeding in (lambda: env.reset(seed=1), lambda: env.reset(seed=1), lambda: (env.seed(1), env.reset())):
        seeding()
        runs.append([env.step(0)[0] for _ in range(80)])
    np.testing.assert_array_equal(runs[0], runs[1])
    np.testing.assert_array_equal(runs[0], runs[2])


def test_reset_takes_one_hidden_step_unless_told_not_to():
    env = ngym.make(P)
    ob, info = env.reset(seed=0)
    assert (env.t_ind, info, ob.tolist()) == (1, {}, env.ob[1].tolist())
    ob, _ = env.reset(options={"no_step": True})
    assert (env.t_ind, ob.tolist()) == (0, env.ob[0].tolist())


def test_reset_leaves_the_stream_of_the_action_space_alone():
    env = ngym.make(P, dim_ring=50)
    env.action_space.seed(5)
    twin = copy.deepcopy(env.action_space)
    env.reset()
    assert [env.action_space.sample() for _ in range(9)] == [twin.sample() for _ in range(9)]


def test_an_episode_is_truncated_after_the_stated_number_of_trials():
    env = started(Blank(num_trials_before_reset=2))
    assert [env.step(0)[3] for _ in range(10)] == [False] * 9 + [True]


def test_timing_assigned_to_what_make_returns_takes_effect():
    env = ngym.make(P)
    env.timing = {"fixation": 100, "stimulus": 300, "delay": 0, "decision": 100}
    env.new_trial()
    assert len(env.unwrapped.ob) == 5


def test_two_truncated_exponentials_are_independent_and_the_first_has_the_seeds_stream():
    env = Blank(timing={"fixation": TruncExp(500), "decision": TruncExp(500)})
    env.seed(4)
    first, second = ([draw() for _ in range(5)] for draw in env.timing.values())
    assert first == np.random.RandomState(4).exponential(500, 5).tolist()
    assert not set(first) & set(second)


def test_until_as_the_first_period_ends_at_that_time_in_every_trial():
    env = Blank(timing={"fixation": ("until", 500), "decision": ("until", 900)})
    for _ in range(2):
        env.new_trial()
        assert env.end_t == {"fixation": 500, "decision": 900}


@pytest.mark.parametrize(
    ("dt", "steps", "labelled"), [(0.1, 22_000, 1000), (1000 / 60, 132, 6), (100, 22, 1)]
)
def test_arrays_periods_and_steps_agree_at_any_dt(dt, steps, labelled):
    env = started(ngym.make(P, dt=dt))
    gt, deciding = env.gt, []
    assert (len(env.ob), len(gt), np.count_nonzero(gt)) == (steps, steps, labelled)
    results = play_trial(env, lambda env: deciding.append(env.in_period("decision")) or 0)
    assert [result[4]["gt"] for result in results] == gt.tolist()
    assert deciding == (gt > 0).tolist()


@pytest.mark.parametrize(
    ("numpy", "python"),
    [
        ({"timing": {"stimulus": np.int64(500)}}, {"timing": {"stimulus": 500}}),
        ({"timing": {"stimulus": np.array([500, 600])}}, {"timing": {"stimulus": [500, 600]}}),
        ({"cohs": np.array([1.0, 99.0])}, {"cohs": [1.0, 99.0]}),
    ],
)
def test_numpy_arguments_act_as_python_ones(numpy, python):
    a, b = started(ngym.make(P, **numpy)), started(ngym.make(P, **python))
    for _ in range(5):
        assert a.new_trial() == b.new_trial()
        np.testing.assert_array_equal(a.ob, b.ob)


def test_trial_length_stats_counts_used_periods_and_has_no_side_effect():
    env = started(ngym.make("yang19.rtgo-v0"))
    ob, twin = env.ob, copy.deepcopy(env)
    assert env.trial_length_stats(20) == {"mean": 10, "std": 0, "percentile_95": 10, "max": 10}
    assert env.ob is ob
    assert [env.new_trial() for _ in range(6)] == [twin.new_trial() for _ in range(6)]


def test_set_ob_replaces_nan():
    env = started(Blank())
    env.ob[:] = np.nan
    env.set_ob(0)
    assert not env.ob.any()


@pytest.mark.parametrize("task", ngym.all_envs(collections=True))
@pytest.mark.filterwarnings("ignore")
def test_every_task_survives_pickling_in_the_middle_of_a_run(task):
    env = ngym.make(task)
    env.reset(seed=0)
    twin = pickle.loads(pickle.dumps(env))
    for action in [env.action_space.sample() for _ in range(40)]:
        np.testing.assert_equal(twin.step(action)[:4], env.step(action)[:4])


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("task", [P, "yang19.go-v0"])
def test_gymnasiums_checker_accepts_tasks(task):
    assert check_env(ngym.make(task), skip_render_check=True) is None


def test_trials_and_observations_belong_to_the_caller():
    env = started(Blank())
    ob, gt, kept = env.ob, env.gt, env.ob.copy()
    env.step(0)[0][:] = 9
    env.new_trial()
    assert not np.shares_memory(ob, env.ob) and not np.shares_memory(gt, env.gt)
    np.testing.assert_array_equal(ob, kept)


@pytest.mark.parametrize(
    ("actions", "rewards", "performance"),
    [([0, 0, 2], [0, 0, 1], 1), ([1, 0, 1], [-0.1, 0, -1], 0), ([0] * 5, [0, 0, 0, 0, -3], 0)],
)
@pytest.mark.parametrize("form", [int, float, np.int64, np.int32, np.array, lambda a: np.array([a])])
def test_the_rule_pays_and_ends_the_trial(actions, rewards, performance, form):
    env = started(Blank(r_tmax=-3))
    results = [env.step(form(action)) for action in actions]
    assert [result[1] for result in results] == rewards
    assert [result[4]["new_trial"] for result in results] == [False] * (len(actions) - 1) + [True]
    assert results[-1][4]["performance"] == performance
    assert type(results[-1][4]["performance"]) is float
    np.testing.assert_array_equal(results[-1][0], env.ob[0])


def test_overrides_of_the_step_methods_are_called():
    class Task(Blank):
        gt_now = property(lambda self: 7)

        def _step(self, action):
            return self.ob_now, 2, False, False, {}

        def post_step(self, ob, reward, *rest):
            return ob + 1, reward * 2, *rest

    env = started(Task())
    ob, reward, _, _, info = env.step("anything")
    assert (ob[0], reward, info) == (2, 4, {"new_trial": False, "gt": 7})


@pytest.mark.parametrize(
    "arguments",
    [
        *({"dt": dt} for dt in (0, -1, np.nan)),
        *({"timing": {"delay": time}} for time in (-1, np.nan, [100, -1], ("uniform", (-5, 5)))),
        {"sigma": -1},
    ],
)
def test_impossible_numbers_are_refused_at_construction(arguments):
    with pytest.raises(ValueError, match="dt|delay|sigma"):
        ngym.make(P, **arguments)


def test_a_trial_of_zero_steps_raises_at_any_time():
    env = started(Blank())
    env.timing = {"fixation": 0, "decision": 0}
    with pytest.raises(ValueError, match="zero steps"):
        play_trial(env)


@pytest.mark.parametrize(
    ("argument", "key", "near"), [("timing", "dealy", "delay"), ("rewards", "fial", "fail")]
)
def test_an_unknown_key_warns_once_with_the_nearest_name(argument, key, near):
    with pytest.warns(UserWarning, match=f"Did you mean '{near}'") as caught:
        ngym.make(P, **{argument: {key: 100}}).reset()
    assert len(caught) == 1


def test_a_period_that_rounds_to_nothing_warns_once():
    env = ngym.make(P, dt=200, timing={"fixation": 200})
    with pytest.warns(UserWarning, match="'decision'") as caught:
        env.new_trial()
        copy.deepcopy(env).new_trial()
    assert len(caught) == 1


@pytest.mark.parametrize("action", [np.nan, np.float32("nan"), None, "left", [0, 1, 0], np.eye(3)[1]])
def test_a_bad_action_says_what_was_expected_and_loses_nothing(action):
    env = started(Blank())
    with pytest.raises((TypeError, ValueError), match=r"one number from Discrete\(3\)"):
        env.step(action)
    assert env.t_ind == 0


@pytest.mark.parametrize("task", [P, "yang19.go-v0"])
def test_step_before_any_trial_asks_for_reset(task):
    with pytest.raises(gym.error.ResetNeeded, match="reset"):
        ngym.make(task).step(0)


def test_a_period_after_the_observations_is_refused():
    with pytest.raises(InvalidOperationError, match="Add all periods first"):
        started(Blank()).add_period("late", 100)


def test_a_trial_wrapper_draws_the_trials_that_step_starts():
    class Marked(ngym.TrialWrapper):
        def new_trial(self, **kwargs):
            return self.env.new_trial(mark=self.dt)

    assert play_trial(started(Marked(Blank())))[-1][4]["trial"] == {"mark": 100}
    with pytest.raises(TypeError, match="wraps a TrialEnv"):
        Marked(P)


def test_an_observation_never_changes_while_anything_refers_to_it():
    env = started(ngym.make(P))
    whole, view, weak = env.step(0)[0], env.step(0)[0][1:], weakref.ref(env.step(0)[0])
    expected = env.ob[1:4].copy()
    for _ in range(30):
        ob = env.step(0)[0]
        np.testing.assert_array_equal(ob, env.ob[env.t_ind], strict=True)
        ob.flags.writeable = False  # this must not reach a later observation
        assert env.step(0)[0].flags.writeable
        assert weak() is None or weak().tolist() == expected[2].tolist()
    assert (whole.tolist(), view.tolist()) == (expected[0].tolist(), expected[1, 1:].tolist())


def test_an_override_is_noticed_when_it_takes_the_place_of_another_attribute():
    env = started(Blank())
    env.first = env.second = None
    env.step(0)
    del env.first
    env._step = lambda action: (env.ob_now, 5, False, False, {})
    assert env.step(0)[1] == 5
    del env._step
    assert env.step(0)[1] == 0


@given(st.lists(st.integers(0, 2), max_size=40), st.sampled_from([100, 30, 100.0]), st.booleans())
def test_the_quick_step_equals_the_general_one(actions, dt, abort):
    class General(Blank):
        def _step(self, action):
            return super()._step(action)

    quick, general = (
        started(cls(dt=dt, timing={"fixation": ("uniform", (0, 400))})) for cls in (Blank, General)
    )
    quick.abort = general.abort = abort
    for action in actions:
        assert repr((quick.step(action), quick.t, quick.t_ind)) == repr(
            (general.step(action), general.t, general.t_ind)
        )
