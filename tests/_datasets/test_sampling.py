import random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from trial_cases import PDM, Hoarder, LateReader, Opaque, Probe, described

import neurogym_fast as ngym
from neurogym_fast._compiler.lowering.outputs import lay_out_outputs
from neurogym_fast._compiler.plan import Plan
from neurogym_fast._datasets.trial_source import TrialSource
from neurogym_fast.utils.scheduler import SequentialBlockSchedule

WITHOUT_TARGETS = ("Bandit", "DawTwoStep", "EconomicDecisionMaking", "Null")
TASKS = [task for task in ngym.all_envs() if not task.startswith(WITHOUT_TARGETS)]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("task", [*TASKS, "contrib.MemoryRecall-v0", "yang19", "perceptualdecisionmaking"])
def test_the_plan_gives_the_loops_trials_periods_and_conditions(task):
    planned, looped = TrialSource(task), TrialSource(task, plan=False)
    for stream in range(2):
        assert described(planned.packed(3, stream, 70)) == described(looped.packed(3, stream, 70))
    assert not planned.executor.state.looped


@pytest.mark.parametrize("task", [Probe, Opaque, Hoarder, LateReader])
@pytest.mark.parametrize("batch_first", [False, True])
def test_periods_and_conditions_describe_each_trials_own_inputs(task, batch_first):
    batch = ngym.sample_trials(task(), 150, seed=0, batch_first=batch_first)
    ob = batch.ob.swapaxes(0, 1) if batch_first else batch.ob
    assert batch.ob.flags.c_contiguous and len(ob) == batch.lengths.max() > batch.lengths.min()
    for channel, period in enumerate(["wait", "probe", "decision"]):
        assert np.array_equal(batch.period_mask(period), batch.ob[..., channel] == 1)
    assert np.array_equal(batch.mask, batch.ob[..., 4] > 0)
    assert not batch.ob[~batch.mask].any() and not batch.gt[~batch.mask].any()
    assert np.array_equal(batch.info["level"].astype(np.float32), ob[0, :, 3])
    assert np.array_equal(batch.gt.max(int(batch_first)), np.where(batch.info["side"] == "left", 1, 2))
    lacking = ~ob[..., 1].any(0)
    assert 0 < lacking.sum() < 150
    assert np.array_equal(batch.info["extra"].mask, lacking)
    assert np.array_equal(batch.starts["probe"] == -1, lacking)
    assert np.array_equal(batch.ends["probe"] == -1, lacking)
    assert np.all(np.diff(batch.info["count"]) == 1)


def test_a_task_that_leaves_its_plan_midway_gives_the_loops_trials():
    source = TrialSource(LateReader())
    assert described(source.packed(0, 0, 90)) == described(
        TrialSource(LateReader(), plan=False).packed(0, 0, 90)
    )
    assert source.executor.state.looped


SOURCE = TrialSource(Probe())


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.integers(0, 9), st.integers(1, 400), st.integers(1, 4), st.booleans())
def test_trials_depend_on_neither_threads_nor_earlier_calls(seed, n, threads, batch_first):
    batch = ngym.sample_trials(Probe(), n, seed=seed, threads=threads, batch_first=batch_first)
    SOURCE.threads = 5 - threads
    assert described(batch) == described(SOURCE.packed(seed, 0, n).padded(batch_first))


def test_seeds_streams_and_unseeded_calls_share_no_trial():
    levels = [
        SOURCE.packed(seed, stream, 50).info["level"] for seed, stream in [(0, 0), (0, 1), (1, 0), (0, 2**32)]
    ]
    levels += [ngym.sample_trials(Probe(), 50).info["level"] for _ in range(2)]
    assert len(np.unique(levels)) == 300


def test_a_batch_is_not_overwritten_by_later_ones():
    first = ngym.sample_trials(PDM, 2000, seed=0, threads=1)
    before = described(first)
    for seed in range(1, 5):
        ngym.sample_trials(PDM, 2000, seed=seed, threads=1)
    assert described(first) == before


@pytest.mark.parametrize("build", [lambda: PDM, lambda: "yang19", Probe])
def test_a_later_call_traces_nothing(build, monkeypatch):
    first = ngym.sample_trials(build(), 100, seed=0)
    monkeypatch.setattr(Plan, "extend", lambda *args: pytest.fail("traced again"))
    assert described(ngym.sample_trials(build(), 100, seed=0)) == described(first)


def test_a_later_call_sees_every_change_of_settings():
    env, kwargs = Probe(), {"timing": {"stimulus": 500}}
    plain = ngym.sample_trials(env, 5, seed=0)
    assert len(ngym.sample_trials(PDM, 2, env_kwargs=kwargs).ob) == 7
    env.gain, kwargs["timing"]["stimulus"] = 2.0, 800
    assert np.array_equal(ngym.sample_trials(env, 5, seed=0).ob[..., 3], 2 * plain.ob[..., 3])
    assert len(ngym.sample_trials(PDM, 2, env_kwargs=kwargs).ob) == 10
    assert env.count == 0


@pytest.mark.parametrize("task", [Probe, Opaque, LateReader])
@pytest.mark.parametrize("threads", [1, 3])
def test_arrays_give_each_trial_its_own_condition(task, threads):
    levels = np.arange(200) / 4
    for values in (levels, levels[::-1].tolist()):
        batch = ngym.sample_trials(task(), 200, threads=threads, level=values, side="right")
        assert batch.info["level"].tolist() == batch.ob[0, :, 3].tolist() == list(values)
        assert set(batch.gt.max(0)) == {2}


def test_text_can_differ_between_trials():
    batch = ngym.sample_trials(Probe(), 3, side=["left", "right", "left"])
    assert batch.gt.max(0).tolist() == [1, 2, 1]


def test_a_grid_shows_the_evidence_that_it_asks_for():
    coh, side = (axis.ravel() for axis in np.meshgrid([0, 20, 40], [0, 1]))
    batch = ngym.sample_trials(PDM, 6, env_kwargs={"sigma": 0}, coh=coh, ground_truth=side)
    assert np.allclose(batch.ob[5, :, 1] - batch.ob[5, :, 2], coh / 100 * (1 - 2 * side))
    assert np.array_equal(batch.gt[-1], side + 1)
    assert set(ngym.sample_trials(PDM, 99, env_kwargs={"sigma": 0}).info["coh"]) == {0, 6.4, 12.8, 25.6, 51.2}


def test_the_task_index_is_the_task_that_the_inputs_show():
    batch = ngym.sample_trials("yang19", 300, seed=0)
    assert np.array_equal(batch.info["task_index"], batch.ob[0, :, -20:].argmax(1))
    assert len(set(batch.info["task_index"])) == 20


def test_a_list_of_tasks_follows_its_schedule():
    env = ngym.make_multitask(
        [PDM, ngym.make(PDM)], schedule=SequentialBlockSchedule(2, [5, 5]), env_input=False
    )
    batch = ngym.sample_trials(env, 40)
    assert batch.ob.shape[2] == 3 and set(np.diff(np.flatnonzero(np.diff(batch.info["task_index"])))) == {5}
    assert ngym.sample_trials([PDM, PDM], 3, env_kwargs={"dt": 50}).ob.shape == (44, 3, 5)


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"n": 0}, ValueError, "n must be a whole number"),
        ({"n": 1e13}, MemoryError, "fewer at a time"),
        ({"seed": -1}, ValueError, "seed must be"),
        ({"threads": "2"}, TypeError, "threads must be"),
        ({"env_kwargs": 5}, TypeError, "env_kwargs must be a dict"),
        ({"env": 5}, TypeError, "env must be"),
        ({"env": []}, ValueError, "tasks must be"),
        ({"env": "Bandit-v0"}, TypeError, "builds no `gt`"),
        ({"coh": [1, 2]}, ValueError, "coh has 2 values, but there are 3 trials"),
        ({"coh": np.ma.masked_all(3)}, ValueError, "coh is missing"),
        ({"ground_truth": [0, 1, 7]}, IndexError, "7"),
    ],
)
def test_bad_arguments_are_named(arguments, error, message):
    with pytest.raises(error, match=message):
        ngym.sample_trials(**{"env": PDM, "n": 3} | arguments)
    assert len(ngym.sample_trials(PDM, 3)) == 3


def test_a_misspelt_condition_gets_a_warning():
    with pytest.warns(UserWarning, match="no condition 'cohh'.*Did you mean 'coh'"):
        ngym.sample_trials(PDM, 2, cohh=3)


def test_draws_that_the_seed_cannot_reach_get_a_warning():
    captured = random.Random()

    class Stray(Probe):
        def _new_trial(self, **kwargs):
            return super()._new_trial(level=captured.random())

    with pytest.warns(UserWarning, match="captured"):
        ngym.sample_trials(Stray(), 2, seed=0)


def test_conditions_that_the_plan_gets_wrong_are_noticed(monkeypatch):
    def mislabelled(*args):
        outputs, packed = lay_out_outputs(*args)
        return [
            each._replace(label=("info", "other")) if each.label[1] == "level" else each for each in outputs
        ], packed

    monkeypatch.setattr("neurogym_fast._compiler.plan.lay_out_outputs", mislabelled)
    source = TrialSource(Probe())
    with pytest.warns(UserWarning, match="conditions of Probe differed"):
        assert "level" in source.packed(0, 0, 9).info
    assert "differed" in source.executor.state.reasons[0]


def test_a_later_call_sees_a_patched_class(monkeypatch):
    ngym.sample_trials(PDM, 50, seed=0)
    cls = type(ngym.make(PDM))
    original = cls._new_trial
    monkeypatch.setattr(cls, "_new_trial", lambda self: original(self, coh=77))
    assert set(ngym.sample_trials(PDM, 50, seed=0).info["coh"]) == {77}
