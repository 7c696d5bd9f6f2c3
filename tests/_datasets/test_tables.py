import dataclasses

import numpy as np
import pytest
from trial_cases import PDM, Probe

import neurogym_fast as ngym
from neurogym_fast.wrappers import Noise

pandas, xarray = pytest.importorskip("pandas"), pytest.importorskip("xarray")


@pytest.fixture(params=[False, True])
def batch(request):
    return ngym.sample_trials(Probe(), 30, seed=0, batch_first=request.param)


def test_a_row_has_a_trials_conditions_times_and_label(batch):
    table = batch.to_pandas()
    assert table.side.tolist() == batch.info["side"].tolist()
    assert table.label.tolist() == [1 if side == "left" else 2 for side in table.side]
    assert table.extra.dtype == "Int64"
    assert table.extra.dropna().tolist() == batch.info["extra"].compressed().tolist()
    assert table.probe_start.isna().equals(table.extra.isna())
    assert set((table.probe_end - table.probe_start).dropna()) == {200}
    assert table.duration.tolist() == table.decision_end.tolist() == (100 * batch.lengths).tolist()


def test_outputs_add_the_choice_its_correctness_and_its_time(batch):
    clock = np.indices(batch.gt.shape)[int(batch.batch_first)]
    ends = batch.lengths[:, None] if batch.batch_first else batch.lengths
    actions = np.select([clock == ends - 2, clock == ends - 1], [2, 1])
    table = batch.to_pandas(np.eye(3)[actions], threshold=0.5)
    assert table.correct.equals(table.side == "left")
    assert (set(table.choice), set(table.first_choice), set(table.reaction_time)) == ({1}, {2}, {100})
    assert batch.to_pandas(actions, since="wait").reaction_time.equals(table.duration - 200)
    assert len(batch[table.correct]) == table.correct.sum()
    assert batch.to_pandas(actions, "probe").correct.isna().equals(table.extra.isna())


def test_a_condition_keeps_its_values_where_its_name_is_taken(batch):
    info = {"label": batch.info["side"], "info_label": batch.info["count"], "time": batch.info["level"]}
    renamed = dataclasses.replace(batch, info=info)
    table = renamed.to_pandas()
    assert table.info_info_label.tolist() == batch.info["side"].tolist()
    assert table.info_label.tolist() == batch.info["count"].tolist()
    assert np.array_equal(renamed.to_xarray().info_time, batch.info["level"])


@pytest.mark.parametrize(
    "name",
    [
        "yang19",
        "ReadySetGo-v0",
        "ReachingDelayResponse-v0",
        "PulseDecisionMaking-v0",
        "SpatialSuppressMotion-v0",
    ],
)
def test_other_kinds_of_conditions_and_targets_convert(name):
    batch = ngym.sample_trials(name, 25, seed=0)
    table, data = batch.to_pandas(), batch.to_xarray()
    assert len(table) == data.sizes["trial"] == 25
    assert batch.info.keys() <= set(table) & set(data.coords)
    assert data.indexes["channel"].is_unique
    if name == "ReadySetGo-v0":  # it has no decision period
        assert set(table.label) == {1}
        with pytest.raises(KeyError, match="production"):
            batch.to_pandas(batch.gt)
    if name == "ReachingDelayResponse-v0":
        assert np.array_equal(np.stack(batch.to_pandas(2 * batch.gt).output), 2 * np.stack(table.label))


def test_labelled_arrays_have_milliseconds_and_nan_in_the_padding(batch):
    rates = batch.ob[..., :2] + 1
    data = batch.to_xarray(rates=rates, late=batch.align(rates, "decision", (-100, 100)))
    assert data.rates.dims == (*(("trial", "time") if batch.batch_first else ("time", "trial")), "rates_unit")
    assert data.time.values[:2].tolist() == [0, 100]
    assert data.late_time.values.tolist() == [-100, 0]
    assert np.array_equal(data.ob.isel(channel=0).count("time"), batch.lengths)
    assert np.array_equal(data.start.sel(period="probe").fillna(-100), 100 * batch.starts["probe"])
    means = data.rates.groupby("side").mean().transpose("side", "time", ...)
    assert np.allclose(means, batch.average(rates, "side").values, equal_nan=True)
    assert not np.isnan(batch.ob).any()
    with pytest.raises(ValueError, match="'ob' is taken"):
        batch.to_xarray(ob=rates)
    with pytest.raises(ValueError, match="rates must begin with the axes"):
        batch.to_xarray(rates=rates[1:])


@pytest.mark.parametrize(
    ("env", "names"),
    [
        (PDM, ["fixation", "stimulus_0", "stimulus_1"]),
        (Noise(ngym.make(PDM)), ["fixation", "stimulus_0", "stimulus_1"]),
        ([PDM, PDM], ["fixation", "stimulus_0", "stimulus_1", "task_0", "task_1"]),
        (Probe(), [f"input_{i}" for i in range(5)]),
    ],
)
def test_channels_have_the_tasks_names(env, names):
    assert ngym.sample_trials(env, 2)[0].to_xarray().channel.values.tolist() == names
    assert ngym.TrialDataset(env)().to_xarray().channel.values.tolist() == names


def test_a_collection_names_its_modalities():
    names = ngym.sample_trials("yang19", 1).to_xarray().channel.values
    assert names[[0, 1, 17, 52]].tolist() == ["fixation", "stimulus_mod1_0", "stimulus_mod2_0", "task_19"]


def test_tasks_that_differ_in_dt_are_timed_in_steps():
    batch = ngym.sample_trials([ngym.make(PDM, dt=100), ngym.make(PDM, dt=50)], 4)
    table = batch.to_pandas(batch.gt)
    assert table.decision_end_step.tolist() == table.steps.tolist() == batch.lengths.tolist()
    assert set(table.reaction_steps) == {0}
    assert batch.to_xarray().ob.dims == ("step", "trial", "channel")


@pytest.mark.parametrize("task", [Probe(), "yang19"])
def test_a_store_converts_in_parts_as_its_trials_do_at_once(tmp_path, monkeypatch, task):
    pytest.importorskip("zarr")
    store = ngym.generate(task, tmp_path / "trials", 40, progress=False)
    monkeypatch.setattr("neurogym_fast.store._reader._BUFFER_BYTES", 1500)
    batch = store[:]
    pandas.testing.assert_frame_equal(store.to_pandas(), batch.to_pandas())
    for outputs in (batch.gt, lambda part: part.gt * (part.ob.size > 0)):
        pandas.testing.assert_frame_equal(store.to_pandas(outputs), batch.to_pandas(batch.gt))
    data = store.to_xarray(twice=2 * batch.ob)
    np.testing.assert_array_equal(data.twice, 2 * data.ob)
    assert (
        tuple(data.channel.values)
        == ngym.sample_trials(task, 1)._channels
        == next(store.batches(2))._channels
    )
