import numpy as np
import pytest
from trial_cases import PDM, Probe

import neurogym_fast as ngym


@pytest.fixture(params=[False, True])
def batch(request):
    return ngym.sample_trials(Probe(), 40, seed=0, batch_first=request.param)


def test_loss_weights_follow_periods_and_spare_the_grace_time():
    timing = {"fixation": 200, "stimulus": 100, "decision": 400}
    dataset = ngym.TrialDataset(PDM, {"timing": timing}, length=8)
    weights = dataset().loss_weights({"decision": 5}, default=0.5, grace={"decision": 150, "fixation": 100})
    assert weights.dtype == np.float32
    assert weights[:, 0].tolist() == [0, 0.5, 0.5, 0, 0, 5, 5, 0]


def test_grace_ends_with_its_period(batch):
    weights = batch.loss_weights(grace={"probe": 1e9})
    assert np.array_equal(weights, batch.period_mask(["wait", "decision"]))


def test_accuracy_counts_only_the_period_and_each_trial_the_same(batch):
    always_left = np.ones_like(batch.gt)
    assert batch.accuracy(always_left) == pytest.approx(np.mean(batch.info["side"] == "left"))
    assert batch.accuracy(np.eye(3)[always_left], by="side") == {"left": 1, "right": 0}
    assert batch.accuracy(0 * always_left, ["wait", "decision"]) == pytest.approx(
        np.mean(batch.ends["wait"] / (batch.ends["wait"] + 3))
    )
    assert batch.accuracy(batch.gt, "probe", by="extra") == dict.fromkeys(batch.info["extra"].compressed(), 1)


def test_choices_are_the_actions_at_the_end_of_a_period(batch):
    clock = np.indices(batch.gt.shape)[int(batch.batch_first)]
    assert np.array_equal(batch.choices(clock), batch.lengths - 1)
    assert batch.choices(clock, "probe").filled(-2).tolist() == (batch.ends["probe"] - 1).tolist()


def test_any_array_can_be_read_at_the_end_of_a_period(batch):
    trial_major = batch.ob if batch.batch_first else batch.ob.swapaxes(0, 1)
    expected = [
        ob[end - 1].tolist() for ob, end in zip(trial_major, batch.ends["probe"], strict=True) if end > 0
    ]
    found = batch.at_end(batch.ob, "probe")
    assert 0 < len(expected) < len(batch)
    assert found.compressed().reshape(len(expected), -1).tolist() == expected


def test_a_period_that_this_batch_happens_to_lack_is_no_error():
    batch = next(batch for batch in ngym.TrialDataset(Probe(), seed=0) if "probe" not in batch.starts)
    assert not batch.period_mask("probe").any() and batch.choices(batch.gt, "probe").mask.all()
    assert np.isnan(batch.accuracy(batch.gt, "probe"))


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda b: b.period_mask("decison"), KeyError, "Did you mean 'decision'"),
        (lambda b: b.loss_weights(grace=100), TypeError, "grace must be a dict by period"),
        (lambda b: b.loss_weights({"wait": -1}), ValueError, r"weights\['wait'\]"),
        (lambda b: b.at_end(b.lengths, "wait"), ValueError, "must begin with the axes"),
        (lambda b: b.accuracy(b.gt.T), ValueError, "batch_first="),
        (lambda b: b.accuracy(b.gt[..., None]), ValueError, "scores for 1 actions"),
        (lambda b: b.accuracy(b.gt, by="sid"), KeyError, "Did you mean 'side'"),
        (
            lambda b: ngym.sample_trials("ReachingDelayResponse-v0", 2).accuracy(b.gt),
            TypeError,
            "not a choice",
        ),
    ],
)
def test_bad_arguments_are_named(batch, call, error, message):
    with pytest.raises(error, match=message):
        call(batch)
