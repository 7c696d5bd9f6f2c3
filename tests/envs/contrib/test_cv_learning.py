from itertools import groupby

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from neurogym_fast.envs.contrib.cv_learning import CVLearning

SHORT = {"fixation": 100, "stimulus": 100, "decision": 300}


def start(**kwargs):
    env = CVLearning(**{"timing": SHORT} | kwargs)
    env.reset(seed=0, no_step=True)
    return env


def answer(env, correct=True, side=None):
    """Wait for the decision, give one answer, and return its reward and info."""
    while not env.gt_now:
        assert env.step(0)[1] == 0
    _, reward, _, _, info = env.step(side or (env.gt_now if correct else 3 - env.gt_now))
    return reward, info


def stage_lengths(env, trials):
    stages = [answer(env)[1]["curr_ph"] for _ in range(trials)]
    return [(stage, len(list(run))) for stage, run in groupby(stages)]


@pytest.mark.parametrize("dt", [100, 50, 20])
def test_playing_the_label_is_rewarded_through_all_stages(dt):
    env = start(dt=dt, trials_day=12, perf_len=3, keep_days=0, timing=None)
    outcomes = [answer(env) for _ in range(70)]
    assert {(reward, info["performance"]) for reward, info in outcomes} == {(1, 1)}
    assert {info["curr_ph"] for _, info in outcomes} == {0, 1, 2, 3, 4}
    assert [250, 750] in [info["durs"] for _, info in outcomes]  # these fall between steps


@pytest.mark.parametrize(("keep_days", "trials_day"), [(0, 10), (2, 10), (1, 15)])
def test_a_stage_lasts_one_good_day_more_than_keep_days(keep_days, trials_day):
    env = start(keep_days=keep_days, trials_day=trials_day)
    assert stage_lengths(env, 70)[1] == (1, (keep_days + 1) * trials_day)


def test_a_day_below_the_threshold_does_not_count():
    env = start(th_stage=1, keep_days=0, trials_day=10)  # the first day starts with a miss, as in NeuroGym
    assert stage_lengths(env, 25)[0] == (0, 19)


@pytest.mark.parametrize("max_num_reps", [2, 4])
def test_stage_0_stops_paying_for_the_same_side(max_num_reps):
    env = start(max_num_reps=max_num_reps)
    rewards = [answer(env, side=side)[0] for side in [1] * 6 + [2]]
    assert rewards == [1] * max_num_reps + [0] * (6 - max_num_reps) + [1]


@pytest.mark.parametrize("correct_reward", [1, 0])
def test_stage_1_scores_only_the_first_answer(correct_reward):
    env = start(stages=[1, 2], trials_day=10, keep_days=0, rewards={"correct": correct_reward})
    for _ in range(25):
        assert not answer(env, correct=False)[1]["new_trial"]
        reward, info = answer(env)
        assert (reward, info["first_rew"], info["performance"]) == (correct_reward, 0, 0)
    assert (env.curr_ph, env.curr_perf) == (1, 0)


def test_errors_cost_in_stage_4_when_it_follows_stage_0():
    env = start(stages=[0, 4], trials_day=10, keep_days=0, rewards={"fail": -3})
    assert stage_lengths(env, 12)[-1][0] == 4
    assert answer(env, correct=False)[0] == -3


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.lists(st.tuples(st.booleans(), st.integers(1, 12)), min_size=6, max_size=12))
def test_no_stage_is_ever_skipped(runs):
    env = start(stages=[1, 2, 3, 4], trials_day=8, perf_len=5, keep_days=0, th_stage=0.6)
    stages = []
    for correct in [correct for correct, length in runs for _ in range(length)] + [True] * 70:
        stages.append(env.curr_ph)
        if not answer(env, correct)[1]["new_trial"]:
            answer(env)
    assert set(np.diff(stages)) <= {-1, 0, 1}
    assert stages[-1] == 4


def test_the_delays_of_stage_3_follow_the_seed():
    def delays():
        env = start(stages=[3], perf_len=2)
        return [(answer(env), env.end_t["delay"] - env.start_t["delay"])[1] for _ in range(40)]

    assert delays() == delays()
    assert set(delays()[-15:]) == {1000, 3000}


def test_reset_keeps_the_progress_and_a_seed_clears_it():
    env = start(trials_day=10, keep_days=0)
    stage_lengths(env, 12)
    env.reset()
    assert env.curr_ph == 1
    env.reset(seed=0)
    assert env.curr_ph == 0


def test_sigma_sets_the_noise_of_the_last_stage():
    env = start(th_stage=-1, sigma=3, timing={"stimulus": 20000})
    assert env.view_ob("stimulus")[:, 3:].std() == pytest.approx(0.3, rel=0.05)


def test_the_last_stage_has_scaled_evidence_on_the_first_two_inputs():
    env = start(th_stage=-1, n_ch=3, sigma=0, stim_scale=0.5)
    env.new_trial(ground_truth=2, coh=50)
    assert env.ob[1].tolist() == [1, 0.25, 0.75, 0.5]
    assert max(env.new_trial()["coh"] for _ in range(50)) == 25.6


@pytest.mark.parametrize(
    "kwargs",
    [{"stages": []}, {"stages": [2, 1]}, {"stages": [5]}, {"n_ch": 1}, {"th_stage": 70}, {"perf_len": 0}],
)
def test_bad_arguments_are_named(kwargs):
    with pytest.raises(ValueError, match=next(iter(kwargs))):
        CVLearning(**kwargs)
