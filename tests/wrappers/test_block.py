"""The wrappers that pick each trial's conditions, other than SideBias."""

import copy

import numpy as np
import pytest
from wrapper_cases import COHERENCES, TASK

import neurogym_fast as ngym
from neurogym_fast.utils.scheduler import SequentialBlockSchedule, SequentialSchedule
from neurogym_fast.wrappers import RandomGroundTruth, ScheduleAttr, SideBias, TrialHistoryV2

ALTERNATE = [[0, 1], [1, 0]]


def drawn(env, key, trials, **keywords):
    return [env.new_trial(**keywords)[key] for _ in range(trials)]


def test_random_ground_truth_passes_other_keywords_on():
    assert RandomGroundTruth(ngym.make(TASK)).new_trial(coh=99)["coh"] == 99


def test_p_as_a_keyword_holds_for_one_trial():
    env = RandomGroundTruth(ngym.make(TASK), p=[1, 0])
    assert drawn(env, "ground_truth", 5, p=[0, 1]) == [1] * 5
    assert drawn(env, "ground_truth", 5) == [0] * 5


@pytest.mark.parametrize(
    "wrap",
    [
        lambda env: RandomGroundTruth(env, [1, 0]),
        lambda env: SideBias(env, [[1, 0]]),
        lambda env: TrialHistoryV2(env, [[1, 0], [1, 0]]),
        lambda env: ScheduleAttr(env, SequentialSchedule(1), [{"ground_truth": 0}]),
    ],
)
def test_callers_keyword_wins_over_the_wrappers(wrap):
    env = wrap(ngym.make(TASK))
    assert (env.new_trial()["ground_truth"], env.gt[-1]) == (0, 1)
    assert (env.new_trial(ground_truth=1)["ground_truth"], env.gt[-1]) == (1, 2)


@pytest.mark.parametrize("p", [[0.5, 0.6], [1.5, -0.5], [0.5, np.nan], [1], [[0.5, 0.5]], []])
def test_impossible_p_is_refused_at_once(p):
    with pytest.raises(ValueError, match="p must"):
        RandomGroundTruth(ngym.make(TASK), p)


def test_single_precision_probabilities_are_accepted():
    env = RandomGroundTruth(ngym.make(TASK), np.float32([0.1, 0.9]))
    env.seed(0)
    assert 80 < sum(drawn(env, "ground_truth", 100)) < 100


@pytest.mark.parametrize("wrap", [RandomGroundTruth, TrialHistoryV2, lambda env: SideBias(env, [[1, 0]])])
def test_task_without_choices_is_refused(wrap):
    task = ngym.make(TASK)
    del task.choices
    with pytest.raises(AttributeError, match="PerceptualDecisionMaking has none"):
        wrap(task)


def test_schedule_runs_on_through_a_reset_unless_it_has_a_seed():
    env = ScheduleAttr(ngym.make(TASK), SequentialBlockSchedule(3, [1, 1, 1]), COHERENCES)
    seen = []
    for seed in (0, None, 0):
        env.reset(seed=seed)
        seen.append(env.trial["coh"])
    env.seed(0)
    env.reset()
    assert [*seen, env.trial["coh"]] == [0, 12, 0, 12]


def test_schedule_may_be_a_plain_function():
    env = ScheduleAttr(ngym.make(TASK), lambda: 2, COHERENCES)
    env.reset(seed=0)
    assert env.trial["coh"] == 99


def test_batches_start_at_the_beginning_of_the_schedule():
    env = ScheduleAttr(ngym.make(TASK), SequentialBlockSchedule(3, [1, 1, 1]), COHERENCES)
    env.reset()
    env._for_batches()
    assert drawn(env, "coh", 3) == [0, 12, 99]


@pytest.mark.parametrize(
    ("schedule", "attr_list", "error", "words"),
    [
        (3, COHERENCES, TypeError, "schedule must"),
        (SequentialSchedule(2), {"coh": [0, 1]}, TypeError, "list of dicts"),
        (SequentialSchedule(4), COHERENCES, ValueError, "4 conditions, but attr_list has 3"),
    ],
)
def test_schedule_that_does_not_fit_is_refused(schedule, attr_list, error, words):
    with pytest.raises(error, match=words):
        ScheduleAttr(ngym.make(TASK), schedule, attr_list)


def test_history_follows_the_row_of_the_previous_choice():
    truths = drawn(TrialHistoryV2(ngym.make(TASK), ALTERNATE), "ground_truth", 10)
    assert (np.diff(truths) != 0).all()


@pytest.mark.parametrize("forced", [0, 1])
def test_history_goes_on_from_a_forced_choice(forced):
    env = TrialHistoryV2(ngym.make(TASK), ALTERNATE)
    for _ in range(2):
        drawn(env, "ground_truth", 2, ground_truth=forced)
        assert env.new_trial()["ground_truth"] == 1 - forced


def test_history_refuses_a_matrix_of_the_wrong_shape():
    with pytest.raises(ValueError, match="2 by 2"):
        TrialHistoryV2(ngym.make(TASK), np.eye(3))


def test_each_column_of_a_batch_draws_its_own_previous_choice():
    env = TrialHistoryV2(ngym.make(TASK), np.eye(2))
    env.reset(seed=0)
    env._for_batches()
    firsts = set()
    for seed in range(10):
        column = copy.deepcopy(env)
        column.task.seed(seed)
        truths = drawn(column, "ground_truth", 4)
        assert len(set(truths)) == 1
        firsts.add(truths[0])
    assert firsts == {0, 1}
