import copy
import dataclasses
import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from trial_cases import PDM, Probe

import neurogym_fast as ngym

BATCHES = [ngym.sample_trials(Probe(), 30, seed=0, batch_first=first) for first in (False, True)]


@pytest.fixture(params=BATCHES, ids=["steps first", "trials first"])
def batch(request):
    return request.param


def by_trial(batch, values):
    return values if batch.batch_first else values.swapaxes(0, 1)


def activity(batch, units=2):
    return np.random.default_rng(0).random((*batch.gt.shape, units), np.float32)


@given(
    st.sampled_from(BATCHES),
    st.sampled_from(["wait", "probe", "decision"]),
    st.sampled_from(["start", "end"]),
    st.integers(-2000, 2000),
    st.integers(100, 2000),
    st.sampled_from([None, ["probe"], ["wait", "decision"]]),
)
def test_alignment_is_each_trial_shifted(batch, period, edge, start, span, within):
    rates = activity(batch)
    values, times = batch.align(rates, period, (start, start + span), edge=edge, within=within)
    assert times.tolist() == [time for time in range(-2000, 4000, 100) if start <= time < start + span]
    expected = np.full((len(batch), len(times), 2), np.nan, np.float32)
    inside = by_trial(batch, batch.period_mask(within) if within else batch.mask)
    for trial, event in enumerate(getattr(batch, edge + "s")[period]):
        for step in np.flatnonzero(inside[trial]) if event >= 0 else ():
            expected[trial, times == (step - event) * 100] = by_trial(batch, rates)[trial, step]
    np.testing.assert_array_equal(by_trial(batch, values), expected, strict=True)


def test_the_default_window_has_every_step_and_no_more(batch):
    values = by_trial(batch, batch.align(batch.gt, "decision").values)
    assert np.array_equal((~np.isnan(values)).sum(1), batch.lengths)
    assert not np.isnan(values).all(0).any()


def test_a_window_on_fractional_steps_is_not_shifted_by_rounding():
    batch = ngym.sample_trials(PDM, 1, env_kwargs={"dt": 0.7})
    assert batch.align(batch.ob, "stimulus", (2.1, 4.2)).times == pytest.approx([2.1, 2.8, 3.5])


@pytest.mark.parametrize(
    "use",
    [
        lambda last: last.filled(7),
        lambda last: last.mask,
        lambda last: last[np.arange(30) % 2 == 0].count(),
        lambda last: last[:, 1].compressed(),
        lambda last: np.mean(last, axis=0),
        lambda last: np.stack([last, last]).filled(7),
        lambda last: np.asarray(last[~last.mask[:, 0]]),
        lambda last: copy.deepcopy(last).astype(float).filled(7),
    ],
)
def test_a_tensor_from_at_end_serves_programs_that_expect_the_masked_array(batch, use):
    rates = pytest.importorskip("torch").tensor(activity(batch), requires_grad=True)
    expected = batch.at_end(activity(batch), "probe")
    assert expected.mask.any()
    np.testing.assert_array_equal(use(batch.at_end(rates, "probe")), use(expected))


def test_an_array_made_of_a_tensor_from_at_end_is_a_copy(batch):
    last = batch.at_end(pytest.importorskip("torch").tensor(activity(batch)), "wait")
    np.array(last)[...] = -1
    assert last.min() >= 0


def test_a_tensor_from_at_end_is_an_ordinary_one_to_torch(batch):
    torch = pytest.importorskip("torch")
    rates, target = torch.tensor(activity(batch), requires_grad=True), np.ones(2, np.float32)

    def loss(rates):
        return (target - batch.at_end(rates, "wait")).sum()

    assert type(loss(rates)) is torch.Tensor
    loss(rates).backward()
    assert rates.grad.sum() == -2 * len(batch)
    assert torch.equal(torch.func.grad(loss)(rates), rates.grad)
    torch.save(last := batch.at_end(rates, "wait"), file := io.BytesIO())
    assert torch.equal(torch.load(io.BytesIO(file.getvalue()), weights_only=True), last)


def test_torch_tensors_keep_their_gradients(batch):
    torch = pytest.importorskip("torch")
    rates = torch.tensor(activity(batch), requires_grad=True)
    last, aligned = batch.at_end(rates, "probe"), batch.align(rates, "probe", (-100, 0), edge="end").values
    np.testing.assert_array_equal(last.detach(), batch.at_end(activity(batch), "probe").filled(np.nan))
    np.testing.assert_array_equal(by_trial(batch, aligned)[:, 0].detach(), last.detach())
    (last.nansum() + aligned.nansum()).backward()
    expected = np.arange(len(by_trial(batch, batch.gt).T)) == batch.ends["probe"][:, None] - 1
    assert np.array_equal(by_trial(batch, rates.grad[..., 0]), 2 * expected)
    assert (
        batch.at_end(torch.tensor(batch.gt), "probe").tolist()
        == batch.at_end(batch.gt, "probe").filled(-1).tolist()
    )
    assert batch.at_end(rates.bfloat16(), "wait").dtype == torch.bfloat16
    assert batch.at_end(torch.tensor(batch.mask), "probe").dtype == torch.bool
    assert np.allclose(
        batch.average(rates, "side").values, batch.average(activity(batch), "side").values, equal_nan=True
    )


def test_at_end_align_and_indexing_work_under_jit(batch):
    jax = pytest.importorskip("jax")

    @jax.jit
    def read(rates, ob, lengths, starts, ends, order):
        traced = dataclasses.replace(
            batch, ob=ob, gt=ob[..., 0], lengths=lengths, starts=starts, ends=ends, info={}
        )
        slope = jax.grad(lambda rates: jax.numpy.nansum(traced.at_end(rates, "probe")))(rates)
        aligned = traced.align(rates, "probe", (-200, 900), within="wait").values
        return traced.at_end(rates, "probe"), batch.at_end(rates, "probe"), slope, aligned, traced[order].ob

    rates, order = activity(batch), np.array([3, 1])
    *lasts, slope, aligned, ob = read(rates, batch.ob, batch.lengths, batch.starts, batch.ends, order)
    for last in lasts:
        np.testing.assert_array_equal(last, batch.at_end(rates, "probe").filled(np.nan))
    assert slope.sum() == 2 * (batch.ends["probe"] > 0).sum()
    np.testing.assert_array_equal(aligned, batch.align(rates, "probe", (-200, 900), within="wait").values)
    assert np.array_equal(ob, batch[order].ob)


def test_averages_leave_out_padding_and_trials_without_the_key(batch):
    rates = activity(batch)
    means = batch.average(rates, ["side", "extra"])
    assert means.counts[:, 0, 0].sum() == batch.info["extra"].count()
    assert means.times.tolist() == [100 * step for step in range(batch.lengths.max())]
    for i, (side, extra) in enumerate(zip(*means.conditions.values(), strict=True)):
        chosen = (batch.info["side"] == side) & (batch.info["extra"] == extra).filled(False)
        for step in range(len(means.times)):
            own = by_trial(batch, rates)[chosen & (batch.lengths > step), step]
            assert means.counts[i, step, 0] == len(own)
            assert np.allclose(means.values[i, step], own.mean(0) if len(own) else np.nan, equal_nan=True)
    assert means.for_pca().shape == (np.count_nonzero(means.counts[..., 0]), 2)


def test_the_shapes_for_dpca_and_rsatoolbox_have_each_value_in_its_place(batch):
    rates, side, high = activity(batch, 4), batch.info["side"], np.digitize(batch.info["level"], [0.3, 0.6])
    aligned = batch.align(rates, "decision", (-100, 200))
    means = batch.average(aligned, {"side": side, "high": high})
    (X, trialX), rsa = means.for_dpca(), means.for_rsatoolbox()
    own = by_trial(batch, aligned.values)[(side == "right") & (high == 0)].swapaxes(1, 2)
    assert X.shape == (4, 2, 3, 3)
    assert np.allclose(X[:, 1, 0], own.mean(0))
    assert np.array_equal(trialX[: len(own), :, 1, 0], own)
    assert np.isnan(trialX[len(own) :, :, 1, 0]).all()
    assert np.allclose(np.nanmean(trialX, 0), X)
    assert np.allclose(rsa["measurements"][3], own.mean(0))
    assert rsa["obs_descriptors"] == {"side": ["left"] * 3 + ["right"] * 3, "high": [0, 1, 2] * 2}
    assert rsa["time_descriptors"]["time"].tolist() == [-100, 0, 100]


def test_values_without_steps_are_averaged_without_their_masked_trials(batch):
    last = batch.at_end(activity(batch), "probe")
    means = batch.average(last, "side", per_trial=True)
    assert np.allclose(means.values[0], last[batch.info["side"] == "left"].mean(0))
    assert means.for_dpca()[0].shape == means.for_pca().shape == (2, 2)
    assert means.for_rsatoolbox().keys() == {"measurements", "obs_descriptors"}


def test_no_trials_give_no_conditions(batch):
    none = batch[:0]
    assert len(none.average(none.align(none.ob, "wait"), "side")) == 0


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda b: b.align(b.ob, "prob"), KeyError, "the task has wait, .*Did you mean 'probe'"),
        (lambda b: b.align(b.ob, "wait", within="x"), KeyError, "Unknown period 'x'"),
        (lambda b: b.align(b.ob, ["wait"]), TypeError, "one period"),
        (lambda b: b.align(b.ob, "wait", edge="onset"), ValueError, "'start', 'end'"),
        (lambda b: b.align(b.ob, "wait", 500), TypeError, "two times"),
        (lambda b: b.align(b.ob, "wait", (500, 0)), ValueError, "holds no step"),
        (lambda b: b.align(b.ob, "wait", (0.1, 0.5)), ValueError, "holds no step"),
        (lambda b: b.align(b.ob, "wait", (0, np.nan)), ValueError, "holds no step"),
        (lambda b: b.align(b.ob, "wait", (0, 1e15)), MemoryError, "shorter"),
        (lambda b: dataclasses.replace(b, dt=None).align(b.ob, "wait"), ValueError, "differ in dt"),
        (lambda b: b.average(b.at_end(b.ob, "wait"), "side"), ValueError, "per_trial=True"),
        (lambda b: b[:5].average(b.align(b.ob, "wait"), "side"), ValueError, "batch's 5 trials"),
        (lambda b: b.average(b.ob, ["side", "count"]).for_dpca(), ValueError, "only 30 of 60"),
        (lambda b: b.average(b.align(b.ob, "wait", (-100, 0)), "side").for_rsatoolbox(), ValueError, "NaN"),
    ],
)
def test_bad_arguments_are_named(batch, call, error, message):
    with pytest.raises(error, match=message):
        call(batch)
