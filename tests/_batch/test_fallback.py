"""One task without a plan runs in Python alone, whatever is made of the trials."""

import json
import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from trial_cases import Hoarder, LateReader, Probe, described

import neurogym_fast as ngym
from neurogym_fast._batch import describing
from neurogym_fast._compiler.frontend import decoder

pytestmark = pytest.mark.filterwarnings("error", "ignore:Some trials are longer")
UNPLANNED = st.sampled_from([Hoarder, LateReader])
SETTINGS = settings(derandomize=True, deadline=None, max_examples=20)


def schedule(unplanned):
    return ngym.make_multitask([Probe(), unplanned(), Probe()], allow_repeats=True)


def spelt_out(batch):
    ob, gt, details = batch
    arrays = [ob, gt, details.step, details.lengths, *map(details.period_mask, ["wait", "probe", "decision"])]
    return [a.tobytes() for a in arrays], {key: (v.dtype, v.tolist()) for key, v in details.info.items()}


@pytest.mark.parametrize("kind", ["trials", "details"])
def test_the_other_tasks_of_a_schedule_stay_planned(kind, monkeypatch):
    if kind == "trials":
        data = ngym.TrialDataset(schedule(Hoarder), batch_size=300, seed=0)
    else:
        data = ngym.Dataset(schedule(Hoarder), batch_size=8, seq_len=300, seed=0, details=True)
    for _ in range(5):
        data()
    in_python, arrays_of = [], describing.arrays_of
    monkeypatch.setattr(describing, "arrays_of", lambda env: in_python.append(env.i_env) or arrays_of(env))
    data()
    assert in_python.count(1) > 50 and len(in_python) - in_python.count(1) < 15  # which are checks
    assert "Hoarder" in data.engine_reason and "Probe" not in data.engine_reason


@SETTINGS
@given(UNPLANNED, st.integers(0, 9), st.integers(1, 90), st.sampled_from([None, 0.5, "each"]), st.booleans())
def test_whole_trials_are_those_of_python_alone(unplanned, seed, count, level, batch_first):
    conditions = {} if level is None else {"level": np.arange(count) / 8 if level == "each" else level}
    mixed, looped = (
        ngym.TrialDataset(schedule(unplanned), None, count, seed=seed, batch_first=batch_first, engine=engine)
        for engine in ("auto", "eager")
    )
    for given_now in (conditions, {}, conditions):
        assert described(mixed(**given_now)) == described(looped(**given_now))


@SETTINGS
@given(UNPLANNED, st.sampled_from([1, 7, 120]), st.lists(st.sampled_from("-ps"), min_size=5, max_size=5))
def test_details_are_those_of_python_alone_also_after_a_pickle_or_a_state(unplanned, seq_len, events):
    def build(engine):
        arguments = {"seed": 0, "details": True, "restart": "never", "engine": engine}
        return ngym.Dataset(schedule(unplanned), batch_size=4, seq_len=seq_len, **arguments)

    mixed, looped = build("auto"), build("eager")
    for event in events:
        assert spelt_out(mixed()) == spelt_out(looped())
        if event == "p":
            mixed = pickle.loads(pickle.dumps(mixed))
        elif event == "s":
            state, mixed = mixed.state_dict(), build("auto")
            json.dumps(state["rests"])
            mixed.load_state_dict(state)


@pytest.mark.parametrize("build", [ngym.Dataset, ngym.TrialDataset])
def test_on_a_newer_python_a_dataset_warns_once_and_gives_the_same_trials(build, monkeypatch):
    def draw(**arguments):
        data = build("GoNogo-v0", batch_size=2, seed=0, **arguments)
        return [
            (batch[0] if build is ngym.Dataset else batch.ob).tobytes() for batch in (data(), data())
        ], data

    wanted, _ = draw()
    monkeypatch.setattr(decoder, "PYTHON", (3, 99))
    with pytest.warns(UserWarning, match=r"slower.*CPython 3\.11 to 3\.\d+ only.*Python 3\.99") as caught:
        found, data = draw()
    assert len(caught) == 1 and found == wanted and "Python 3.99" in data.engine_reason
    assert draw(engine="eager")[0] == wanted
