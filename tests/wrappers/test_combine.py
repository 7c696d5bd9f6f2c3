import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from wrapper_cases import TASK

import neurogym_fast as ngym
from neurogym_fast.wrappers import Combine, PassReward

MAIN, DISTRACTOR, BOTH = (1, 0, 0), (0, 1, 0), (0, 0, 1)


def started(seed=0, **arguments):
    """The main task has 5 steps and 3 inputs, the distractor 4 of each and a delay of 3 steps."""
    main = ngym.make(TASK, timing={"stimulus": 300})
    distractor = ngym.make(TASK, dim_ring=3, timing={"stimulus": 200})
    env = Combine(main, distractor, **{"delay": 300} | arguments)
    first, _ = env.reset(seed=seed, no_step=True)
    return env, first


def one_trial(env, first, act=lambda env: 0):
    obs, rewards, labels, info = [first], [], [], {"new_trial": False}
    while not info["new_trial"]:
        ob, reward, _, _, info = env.step(act(env))
        obs, rewards, labels = [*obs, ob], [*rewards, reward], [*labels, info["gt"]]
    return np.array(obs[:-1]), rewards, labels, info


def test_both_tasks_show_side_by_side_and_zeros_when_idle():
    env, first = started(mix=BOTH)
    expected = np.zeros((7, 7), np.float32)
    expected[:5, :3], expected[3:, 3:] = env.env.ob, env.distractor.ob
    assert np.array_equal(env.ob, expected)
    assert np.array_equal(one_trial(env, first)[0], expected)


@pytest.mark.parametrize(
    ("mix", "expected"), [(MAIN, [10] * 5), (DISTRACTOR, [11] * 3 + [1] * 4), (BOTH, [10] * 3 + [0, 0, 1, 1])]
)
def test_idle_task_pays_its_default(mix, expected):
    assert one_trial(*started(mix=mix, defaults=(1, 10)))[1] == expected


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.integers(0, 1000), st.booleans(), st.sampled_from([0, 200, 300, 900]))
def test_playing_the_label_solves_every_task_that_runs(seed, share, delay):
    env, first = started(seed, share_action_space=share, delay=delay)
    for _ in range(4):
        planned, tasks = env.gt.tolist(), 1 + (env.trial["task_type"] == 2)
        _, rewards, labels, info = one_trial(env, first, lambda env: env.gt_now)
        assert labels == planned
        assert info["performance"] == 1
        assert sum(reward > 0 for reward in rewards) == tasks


def test_performance_is_the_mean_over_the_tasks_that_ran():
    env, first = started(mix=BOTH)
    info = one_trial(env, first, lambda env: env.gt_now if env.t_ind < 5 else 0)[3]
    assert info["performance"] == 0.5


def test_separate_actions_index_the_product():
    env, _ = started(mix=BOTH, share_action_space=False, delay=0)
    env.distractor.rewards["abort"] = -5
    assert env.action_space.n == 12
    assert env.step(3)[1] == -5
    with pytest.raises(ValueError, match="one number from Discrete"):
        env.step(12)


def test_task_that_ends_early_falls_idle():
    env, _ = started(mix=BOTH)
    env.abort = True
    obs = [env.step(1)[0], env.step(0)[0], env.step(0)[0]]
    assert np.array(obs).tolist() == [[0] * 7, [0] * 7, [0, 0, 0, 1, 0, 0, 0]]


def test_trial_types_follow_the_mix_and_show_in_the_cue():
    env, _ = started(mix=(0.6, 0.1, 0.3), trial_cue=True)
    types = []
    for _ in range(600):
        types.append(env.new_trial()["task_type"])
        assert (env.ob[:, 0] == types[-1]).all()
    assert np.bincount(types) / 600 == pytest.approx([0.6, 0.1, 0.3], abs=0.06)


def test_keywords_go_to_the_main_task():
    env, _ = started(mix=DISTRACTOR)
    trial = env.new_trial(task_type=0, coh=99)
    assert (trial["main"]["coh"], trial["distractor"]) == (99, None)


def test_two_copies_of_a_task_draw_different_trials():
    env = Combine(ngym.make(TASK), ngym.make(TASK), delay=0, mix=BOTH)
    env.reset(seed=0)
    assert not np.array_equal(env.ob[:, :3], env.ob[:, 3:])


def test_no_trial_of_a_task_comes_twice():
    env, first = started()
    shown = [row.tobytes() for _ in range(30) for row in one_trial(env, first)[0][1:] if row[[1, 4]].any()]
    assert len(set(shown)) == len(shown) > 60


def test_wrapped_task_shows_what_its_wrapper_adds():
    env = Combine(PassReward(ngym.make(TASK)), ngym.make(TASK), mix=MAIN)
    env.reset(seed=0, no_step=True)
    assert env.step(1)[0][3] == np.float32(-0.1)


def test_task_without_a_planned_trial_runs_for_as_long_as_it_likes():
    class Counter(ngym.TrialEnv):
        observation_space, action_space = ngym.spaces.Box(0, 9, shape=(1,)), ngym.spaces.Discrete(2)

        def _new_trial(self):
            return {}

        def _step(self, action):
            return np.float32([(self.t_ind + 1) % 4]), 0, False, False, {"new_trial": self.t_ind == 3}

    env = Combine(Counter(), Counter(), delay=100, mix=BOTH)
    env.reset(seed=0, no_step=True)
    assert [env.step(0)[0].tolist() for _ in range(6)] == [[1, 0], [2, 1], [3, 2], [0, 3], [0, 0], [1, 0]]


@pytest.mark.parametrize("bad", [{"delay": -1}, {"mix": (0.5, 0.5)}, {"mix": (1, 1, 1)}, {"defaults": 0}])
def test_bad_argument_is_named(bad):
    with pytest.raises(ValueError, match=f"^{next(iter(bad))} must"):
        started(**bad)


def test_tasks_must_be_two_and_share_their_dt():
    task = ngym.make(TASK)
    with pytest.raises(ValueError, match="the same task"):
        Combine(task, task)
    with pytest.raises(ValueError, match="dt=100 and distractor has dt=20"):
        Combine(task, ngym.make(TASK, dt=20))
