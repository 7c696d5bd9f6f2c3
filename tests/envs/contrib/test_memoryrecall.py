import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from neurogym_fast.envs.contrib.memoryrecall import MemoryRecall


def play_trial(env, policy):
    """Return the rewards and the performance of the current trial."""
    steps = [env.step(policy(env)) for _ in range(len(env.ob))]
    return [step[1] for step in steps], steps[-1][4]["performance"]


@settings(derandomize=True, deadline=None, max_examples=40)
@given(
    st.sampled_from([1, 20, 100, 0.1]),
    st.integers(1, 5),
    st.integers(1, 3),
    st.floats(0.1, 0.5),
    st.booleans(),
)
def test_recalling_the_flagged_patterns_scores_one(dt, stim_dim, store_signal_dim, p_recall, balanced):
    env = MemoryRecall(dt, stim_dim, store_signal_dim, p_recall=p_recall, balanced=balanced)
    env.seed(0)
    stored, mask = env.new_trial()["stored"], env.mask
    assert env.ob.shape[1] == stim_dim + store_signal_dim
    assert np.flatnonzero(env.ob[:, stim_dim:].all(axis=1)).tolist() == sorted(stored)
    assert mask.sum() == int(p_recall * len(mask))
    np.testing.assert_array_equal(env.gt[mask == 1], env.ob[stored, :stim_dim])
    assert play_trial(env, lambda env: env.gt_now) == (mask.tolist(), 1)


def test_error_lowers_the_reward():
    env = MemoryRecall(t_min=20, t_max=None)
    env.new_trial()
    assert play_trial(env, lambda env: -env.gt_now) == ([0] * 18 + [-1] * 2, 0)


@pytest.mark.parametrize("balanced", [True, False])
@pytest.mark.parametrize("chance", [0.6, 0.9])
def test_a_subject_without_memory_scores_chance(balanced, chance):
    env = MemoryRecall(stim_dim=200, p_recall=0.5, chance=chance, balanced=balanced)
    env.reset(seed=0, no_step=True)
    blank = 1 if balanced else 0
    _, performance = play_trial(env, lambda env: np.where((cue := env.ob[env.t_ind, :200]) == 0, blank, cue))
    assert performance == pytest.approx(chance, abs=0.04)


def test_lengths_cover_their_range_unless_one_is_given():
    env = MemoryRecall(t_min=10, t_max=12)
    env.seed(0)
    assert {(env.new_trial(), len(env.ob))[1] for _ in range(50)} == {10, 11, 12}
    env.new_trial(length=40)
    assert len(env.ob) == 40


@pytest.mark.parametrize(
    "kwargs",
    [{"p_recall": 0.6}, {"chance": 0.3}, {"t_max": 3}, {"t_distribution": "normal"}, {"stim_dim": 0}],
)
def test_bad_arguments_are_named(kwargs):
    with pytest.raises(ValueError, match=next(iter(kwargs))):
        MemoryRecall(**kwargs)


def test_an_unknown_argument_gets_a_warning():
    with pytest.warns(UserWarning, match="no use for T_min=3"):
        MemoryRecall(T_min=3)
