import numpy as np
import pytest
from trial_cases import PDM, Probe

import neurogym_fast as ngym

TIMING = {"timing": {"fixation": 100, "stimulus": 200, "decision": 300}}


def played(rows, batch_first, **conditions):
    batch = ngym.sample_trials(PDM, len(rows), env_kwargs=TIMING, batch_first=batch_first, **conditions)
    return batch, np.array(rows) if batch_first else np.array(rows).swapaxes(0, 1)


@pytest.mark.parametrize("batch_first", [False, True])
def test_a_correct_trial_holds_fixation_and_ends_with_the_right_choice(batch_first):
    rows = [
        [0, 0, 0, 2, 2, 2],
        [0, 0, 0, 0, 1, 2],
        [0, 0, 2, 2, 2, 2],
        [1, 0, 0, 2, 2, 2],
        [0, 0, 0, 2, 2, 0],
    ]
    batch, actions = played(rows, batch_first, ground_truth=1)
    assert batch.correct(actions).tolist() == [True, True, False, False, False]
    assert batch.performance(np.eye(3)[actions]) == 0.4
    assert batch.performance(actions, by={"x": [0, 1, 1, 2, 2]}) == {(0,): 1, (1,): 0.5, (2,): 0}
    np.testing.assert_array_equal(batch.reaction_times(actions), [0, 100, 0, 0, 0])
    np.testing.assert_array_equal(batch.reaction_times(actions, since="stimulus"), [200, 300, 100, 200, 200])


def test_any_response_spoils_a_trial_that_asks_for_none():
    batch = ngym.sample_trials("GoNogo-v0", 20, seed=0)
    actions = batch.gt.copy()
    actions[batch.starts["decision"], np.arange(20)] = 1
    assert np.array_equal(batch.correct(actions), batch.gt.any(0))
    assert 0 < batch.performance(actions) < 1


def test_each_of_several_periods_needs_the_right_choice():
    batch = ngym.sample_trials("DualDelayMatchSample-v0", 8, seed=0)
    actions = batch.gt * batch.period_mask("test2")
    assert batch.performance(actions, "test2") == batch.performance(batch.gt, ["test1", "test2"]) == 1
    assert batch.performance(actions, ["test1", "test2"]) == 0


def test_padding_and_trials_without_the_period_do_not_count():
    batch = ngym.sample_trials(Probe(), 20, seed=0)
    assert batch.performance(np.where(batch.mask, batch.gt, 1)) == 1
    assert np.isnan(batch.reaction_times(1 * ~batch.mask)).all()
    lacking = batch.starts["probe"] < 0
    assert np.array_equal(batch.correct(batch.gt, "probe").mask, lacking)
    np.testing.assert_array_equal(
        batch.reaction_times(batch.gt, since="probe"), np.where(lacking, np.nan, 200)
    )


@pytest.mark.parametrize("batch_first", [False, True])
def test_a_reaction_time_is_the_first_step_at_the_threshold(batch_first):
    batch, level = played([[9, 0, 0.2, 0.5, 0.9, 0], [0, -0.6, 0, 0, 0, 0], [0.4] * 6], batch_first)
    scores = np.stack([np.full_like(level, 9), -level, level], -1)
    for outputs in (level, level[..., None], scores):
        np.testing.assert_array_equal(batch.reaction_times(outputs, 0.5, "stimulus"), [200, 0, np.nan])


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda b: b.reaction_times(b.ob[..., 0]), ValueError, "needs a threshold"),
        (lambda b: b.reaction_times(b.gt, 0.5), ValueError, "need no threshold"),
        (lambda b: b.reaction_times(b.ob, "decision"), TypeError, "threshold must be"),
        (lambda b: b.reaction_times(b.gt, since="go"), KeyError, "the task has fixation"),
        (lambda b: b.correct(b.gt, "go"), KeyError, "the task has fixation"),
    ],
)
def test_bad_arguments_are_named(call, error, message):
    with pytest.raises(error, match=message):
        call(ngym.sample_trials(PDM, 2))
