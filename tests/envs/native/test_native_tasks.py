"""The corrections to NeuroGym's tasks, each with its right value."""

import copy
from importlib import import_module
from itertools import groupby

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from playing import during, finish_trial, start

import neurogym_fast as ngym
from neurogym_fast.utils.ngym_random import TruncExp

quick = settings(derandomize=True, deadline=None, max_examples=25)


def trials(env, count=60, **kwargs):
    return (env.new_trial(**kwargs) for _ in range(count))


def shown(env, channel):
    return env.ob[:, env.observation_space.name[channel]]


@pytest.mark.parametrize(
    ("module", "name"),
    [
        ("delaymatchsample", "DelayMatchSampleDistractor1D"),
        ("perceptualdecisionmaking", "PerceptualDecisionMakingDelayResponse"),
        ("perceptualdecisionmaking", "PulseDecisionMaking"),
        ("reaching", "Reaching1DWithSelfDistraction"),
        ("readysetgo", "MotorTiming"),
        ("readysetgo", "OneTwoThreeGo"),
    ],
)
def test_a_task_is_importable_where_neurogym_has_it(module, name):
    assert getattr(import_module(f"neurogym_fast.envs.native.{module}"), name) is type(start(name))


@pytest.mark.parametrize("name", ["GoNogo", "DelayPairedAssociation", "contrib.Detection"])
@pytest.mark.parametrize("label", [0, 1])
def test_withholding_scores_only_where_it_is_right(name, label):
    env = start(name, trial={"ground_truth": label})
    rewards, performance = finish_trial(env, during())
    assert (rewards.sum(), performance) == (label * env.rewards["miss"], 1 - label)


@pytest.mark.parametrize(
    ("first", "second", "score"), [(1, 1, 1), (1, 2, 0), (2, 1, 0), (0, 1, 0), (1, 0, 0)]
)
def test_both_answers_of_the_dual_task_must_be_right(first, second, score):
    env = start("DualDelayMatchSample")
    finish_trial(env)
    env.new_trial(ground_truth1=1, ground_truth2=1)
    assert finish_trial(env, during(test1=first, test2=second))[1] == score


@pytest.mark.parametrize(("action", "outcome"), [(4, (1, 1)), (3, (0, 0)), (5, (0.4, 0.4))])
def test_a_wager_pays_the_label_and_the_sure_reward_on_any_ring(action, outcome):
    env = start(
        "PostDecisionWager", dim_ring=4, rewards={"sure": 0.4}, trial={"ground_truth": 3, "wager": True}
    )
    assert env.ob.shape[1] == 6
    rewards, performance = finish_trial(env, during(decision=action))
    assert (rewards.sum(), performance) == outcome


def test_the_two_random_periods_of_a_wager_are_independent():
    env = start(
        "PostDecisionWager", dt=10, timing={"stimulus": TruncExp(300, 50), "delay": TruncExp(300, 50)}
    )
    durations = [(env._duration["stimulus"], env._duration["delay"]) for _ in trials(env, 200)]
    assert abs(np.corrcoef(np.transpose(durations))[0, 1]) < 0.25


@pytest.mark.parametrize(
    ("name", "kwargs"),
    [("ReadySetGo", {}), ("ReadySetGo", {"gain": 1.3}), ("MotorTiming", {}), ("OneTwoThreeGo", {})],
)
@pytest.mark.parametrize("seed", range(3))
def test_a_timed_reward_peaks_at_the_label(name, kwargs, seed):
    def earned(offset):
        env = start(name, seed, **kwargs)
        moment = env.gt.argmax() + offset
        return finish_trial(env, lambda task: int(task.t_ind == moment))[0].sum()

    assert earned(0) == 1
    assert 0 < earned(-1) == earned(1) < 1


@pytest.mark.filterwarnings("ignore:Period")
@pytest.mark.parametrize(
    ("name", "dt", "channel", "steps"),
    [
        ("MotorTiming", 80, 3, 1),
        ("ReadySetGo", 100, 1, 1),
        ("ReadySetGo", 100, 2, 1),
        ("OneTwoThreeGo", 200, 1, 3),
        ("HierarchicalReasoning", 200, [3, 4], 2),
    ],
)
def test_a_cue_shorter_than_dt_lasts_one_step(name, dt, channel, steps):
    assert start(name, dt=dt).ob[:, channel].sum() == steps


def test_a_tone_and_a_pulse_shorter_than_dt_last_one_step():
    assert np.flatnonzero(start("ToneDetection", dt=100, sigma=0, trial={"condition": 2}).ob).tolist() == [10]
    assert shown(start("PulseDecisionMaking", dt=100, p_pulse=(1, 1)), "stimulus").sum() == 12


def test_hierarchical_labels_follow_the_interval_that_is_shown():
    env = start("HierarchicalReasoning", dt=20)
    assert env.mid_delay == 850
    for trial in trials(env):
        flashes, side = np.nonzero(shown(env, "stimulus"))
        gap = (np.diff(flashes).max() - 1) * 20
        assert gap == trial["interval"]
        assert (env.gt[-1] - 3 == side[0]) == ((gap > 850) == trial["rule"])


@pytest.mark.parametrize(
    ("delay", "median"),
    [(700, 700), ([200, 400, 900], 400), (("uniform", (200, 600)), 400), (TruncExp(1000), 650)],
)
def test_the_hierarchical_threshold_is_the_median_of_any_timing(delay, median):
    assert start("HierarchicalReasoning", timing={"delay": delay}).mid_delay == pytest.approx(median, abs=50)


def test_hierarchical_blocks_follow_the_seed_from_the_first():
    def blocks(seed):
        env = ngym.make("HierarchicalReasoning-v0")
        env.seed(seed)
        return [len(list(block)) for _, block in groupby(trial["rule"] for trial in trials(env, 90))][:-1]

    assert all(blocks(seed) == blocks(seed) and set(blocks(seed)) <= set(range(10, 21)) for seed in range(4))
    assert len({blocks(seed)[0] for seed in range(6)}) > 1


@quick
@given(st.integers(0, 999), st.sampled_from([20, 80, 100, 200]), st.sampled_from([{}, {"ground_truth": 1}]))
def test_the_longer_interval_is_the_label_and_there_are_no_ties(seed, dt, keywords):
    env = start("IntervalDiscrimination", seed, dt=dt)
    for trial in trials(env, 8, **keywords):
        first, second = shown(env, "stim1").sum(), shown(env, "stim2").sum()
        assert first != second
        assert env.gt[-1] == trial["ground_truth"] == (1 if first > second else 2)
        assert keywords.items() <= trial.items()


@pytest.mark.parametrize("dim_ring", [1, 2, 3, 8])
def test_the_category_can_be_read_from_the_inputs(dim_ring):
    env = start("DelayMatchCategory", dim_ring=dim_ring, sigma=0)
    for trial in trials(env):
        sine = (env.view_ob("sample")[0, 1:] - 0.5) @ np.sin(env.theta)
        assert (sine < 0) == trial["sample_category"]


@pytest.mark.parametrize("name", ["Reaching1D", "Reaching1DWithSelfDistraction"])
def test_a_reach_is_judged_against_the_exact_angle(name):
    env = start(name, trial={"ground_truth": 3.5})
    assert env.gt.tolist() == [np.pi] * 5 + [3.5] * 5
    before, kept = env.ob.copy(), env.ob
    rewards, performance = finish_trial(env, during(fixation=1))
    expected = 1 - (3.5 - np.pi - 0.25)
    assert rewards[5:] == pytest.approx(expected)
    assert performance == pytest.approx((expected + 0.1) / 1.1)
    assert np.array_equal(kept, before)


def test_a_reach_shows_the_current_angle():
    env = start("Reaching1D")
    assert env.step(1)[0][16:] == pytest.approx(np.cos(env.theta - np.pi - 0.05))


def test_a_delayed_reach_is_paid_between_fail_and_correct():
    env = start("ReachingDelayResponse", rewards={"fail": -1}, highbound=5, trial={"ground_truth": 4.0})
    assert all(map(env.observation_space.contains, env.ob)) and all(map(env.action_space.contains, env.gt))
    rewards, performance = finish_trial(env, lambda task: task.gt_now - [0, 1])
    assert (rewards.sum(), performance) == (-0.5, 0.25)


@pytest.mark.parametrize("name", ["ContextDecisionMaking", "MultiSensoryIntegration"])
def test_a_wrong_choice_earns_the_reward_for_failing(name):
    env = start(name, rewards={"fail": -3})
    assert finish_trial(env, during(decision=3 - env.gt[-1]))[0].sum() == -3


def test_fixation_can_be_held_until_the_context_decision():
    held, usual = start("ContextDecisionMaking", hold_fixation=True), start("ContextDecisionMaking")
    assert np.array_equal(shown(held, "fixation"), held.gt == 0)
    assert shown(usual, "fixation").sum() == 3


@pytest.mark.parametrize(
    ("name", "period"), [("DelayPairedAssociation", "stim2"), ("DelayMatchSampleDistractor1D", "test2")]
)
def test_noise_is_off_by_default_and_follows_sigma(name, period):
    assert not np.ptp(start(name).view_ob(period), axis=0).any()
    noisy = start(name, dt=4, sigma=1).view_ob(period)[:, 1:]
    assert noisy.std(axis=0).mean() == pytest.approx(0.5, rel=0.1)


@pytest.mark.parametrize(
    ("name", "keyword", "period"),
    [
        ("ReadySetGo", "measure", "measure"),
        ("OneTwoThreeGo", "interval", "interval2"),
        ("HierarchicalReasoning", "interval", "delay"),
        ("IntervalDiscrimination", "duration2", "stim2"),
    ],
)
def test_a_duration_given_to_new_trial_is_shown_in_whole_steps(name, keyword, period):
    env = start(name, dt=20, trial={keyword: 2010})
    assert (env.trial[keyword], len(env.view_ob(period))) == (2000, 100)


def test_pulses_and_the_label_given_to_new_trial_are_shown():
    env = start("PulseDecisionMaking", trial={"pulse1": [1, 1, 0, 0, 0, 1], "pulse2": [0] * 6})
    assert (shown(env, "stimulus").sum(axis=0).tolist(), env.gt[-1]) == ([3, 0], 1)
    for _ in trials(env, 20, ground_truth=1):
        assert np.diff(shown(env, "stimulus").sum(axis=0)) >= 0 and env.gt[-1] == 2


def test_a_pair_and_its_label_agree_whichever_is_given():
    env = start("DelayPairedAssociation")
    assert {trial["ground_truth"] for trial in trials(env, pair=(1, 4))} == {0}
    assert {trial["pair"] for trial in trials(env, ground_truth=1)} == {(1, 3), (2, 4)}


def test_rings_and_bandits_take_any_size():
    assert start("AntiReach", dim_ring=61).ob.shape == (15, 62)
    assert start("Reaching1D", dim_ring=61).ob.shape == (10, 122)
    env = start("Bandit", n=3)
    assert np.mean([env.step(2)[1] for _ in range(400)]) == pytest.approx(0.5, abs=0.1)


def test_the_two_step_task_mostly_leads_to_the_chosen_state():
    env = start("DawTwoStep")
    drawn = np.array([trial["transition"] for trial in trials(env, 500)])
    assert drawn.mean(axis=0) == pytest.approx([0, 1.2, 1.8], abs=0.06)


def test_an_economic_choice_earns_its_juice():
    env = start("EconomicDecisionMaking", trial={"juice": ("b", "a"), "offer": (3, 1)})
    assert env.step(0)[4]["gt"] == 0
    rewards, performance = finish_trial(env, during(decision=1))
    assert (rewards.sum(), performance) == (pytest.approx(0.3), 1)


@pytest.mark.parametrize("contrast", [0.05, 0.3, 0.5, 0.99])
def test_motion_labels_are_probabilities_for_every_frame(contrast):
    env = start("SpatialSuppressMotion", trial={"contrast": contrast, "diameter": 3, "direction": 2})
    assert env.gt.min() >= 0 and env.gt.sum(axis=1) == pytest.approx(1)
    assert env.ob[0, 8:16] == pytest.approx([contrast] * 3 + [0] * 5)
    assert env.gt[-1].argmax() == 1
    assert len(env.ob) == len(finish_trial(env)[0]) == 36


def test_detection_reads_its_delay_in_milliseconds_and_always_has_labels():
    env = start("contrib.Detection", sigma=0, delay=1200, stim_dur=200)
    for trial in trials(env, 20):
        assert np.flatnonzero(shown(env, "stimulus")).tolist() == [17, 18] * trial["ground_truth"]
        assert env.gt.tolist() == [0] * 17 + [trial["ground_truth"]] * (len(env.ob) - 17)


def test_the_noise_of_detection_does_not_give_the_answer_away():
    env = start("contrib.Detection", dt=1, sigma=20)
    for _ in trials(env, 6):
        assert env.view_ob("stimulus")[:, 1].std() == pytest.approx(20, rel=0.1)


@quick
@given(st.integers(0, 999), st.integers(1, 3), st.integers(1, 3))
def test_annubes_limits_runs_of_a_modality_and_of_catch_trials(seed, most_v, most_catch):
    env = ngym.make(
        "AnnubesEnv-v0", max_sequential={"v": most_v, "catch": most_catch}, session={"v": 9, "a": 1}
    )
    env.seed(seed)
    runs = [
        (kind, len(list(run))) for kind, run in groupby(trial["stim_types"] for trial in trials(env, 300))
    ]
    assert max(length for kind, length in runs if kind == ("v",)) == most_v
    assert max(length for kind, length in runs if kind == ()) == most_catch


def test_annubes_draws_stimuli_as_often_as_asked():
    env = start("AnnubesEnv", session={"v": 1, ("v", "a"): 3}, catch_prob=0.2, stim_intensities=[0.3])
    drawn = [trial["stim_values"] for trial in trials(env, 1000)]
    counts = [drawn.count(values) for values in ({}, {"v": 0.3}, {"a": 0.3, "v": 0.3})]
    assert counts == pytest.approx([200, 200, 600], abs=45)


def test_copies_of_annubes_differ_reproducibly_and_leave_the_original_alone():
    def kinds(env):
        return tuple(trial["stim_types"] for trial in trials(env, 30))

    def family(**kwargs):
        env = ngym.make("AnnubesEnv-v0", random_seed=5, **kwargs)
        return [kinds(member) for member in (copy.deepcopy(env), copy.deepcopy(env), env)]

    assert family() == family() and len(set(family())) == 3
    assert set(family(frozen_seed=True)) == {family()[-1]}


@pytest.mark.parametrize(
    ("name", "kwargs", "message"),
    [
        ("AnnubesEnv", {"catch_prob": 2}, "catch_prob"),
        ("AnnubesEnv", {"session": {"Catch": 1}}, "reserved"),
        ("AnnubesEnv", {"session": {"v": 1}, "catch_prob": 0, "max_sequential": 2}, "every trial holds"),
        ("Bandit", {"n": 3, "p": [0.2, 0.8]}, "n=3 arms"),
        ("ContextDecisionMaking", {"impl_context_modality": 2}, "0 or 1"),
        ("DelayComparison", {"vpairs": [(3, 3)]}, "vpairs"),
        ("IntervalDiscrimination", {"timing": {"stim1": 400, "stim2": 400}}, "no unequal durations"),
        ("PulseDecisionMaking", {"trial": {"pulse1": [1]}}, "pulse1"),
        ("ReadySetGo", {"trial": {"measure": 0}}, "too short"),
        ("ReadySetGo", {"gain": -1}, "gain"),
        ("SpatialSuppressMotion", {"trial": {"direction": 0}}, "direction"),
    ],
)
def test_a_setting_that_cannot_work_is_named(name, kwargs, message):
    with pytest.raises(ValueError, match=message):
        start(name, **kwargs)


@pytest.mark.parametrize("action", [None, "left", np.nan, [0, 1, 0]])
@pytest.mark.parametrize("id_", ngym.all_envs())
def test_a_malformed_action_is_refused(id_, action):
    with pytest.raises((TypeError, ValueError), match="The action must be"):
        start(id_.removesuffix("-v0")).step(action)


@pytest.mark.parametrize("action", [-1, 3, 0.5])
@pytest.mark.parametrize("name", ["Bandit", "DawTwoStep"])
def test_an_action_that_indexes_nothing_is_refused(name, action):
    with pytest.raises(ValueError, match="whole number from 0"):
        start(name).step(action)


def test_ibl20_favours_one_side_within_a_block_and_takes_keywords():
    env = start("perceptualdecisionmaking.ibl20")
    drawn = list(trials(env, 179, coh=99))
    sides = [trial["ground_truth"] for trial in drawn]
    assert sorted([np.mean(sides[:89]), np.mean(sides[89:])]) == pytest.approx([0.2, 0.8], abs=0.12)
    assert {trial["coh"] for trial in drawn} == {99}


def test_roitman02_takes_an_answer_during_the_stimulus():
    env = start("perceptualdecisionmaking.roitman02", trial={"ground_truth": 0})
    rewards, performance = finish_trial(env, during(stimulus=1))
    assert (rewards.sum(), performance) == (1, 1) and len(rewards) < 5
