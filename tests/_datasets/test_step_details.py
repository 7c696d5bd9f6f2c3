import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from trial_cases import Hoarder, LateReader, Probe

import neurogym_fast as ngym

pytestmark = pytest.mark.filterwarnings("ignore:Some trials are longer", "ignore:An edit to dataset.env")


@settings(derandomize=True, deadline=None, max_examples=25)
@given(
    task=st.sampled_from([Probe, Probe, Hoarder, LateReader]),
    seq_len=st.sampled_from([1, 3, 10, 120]),
    restart=st.sampled_from(["never", "batch"]),
    batch_first=st.booleans(),
    events=st.lists(st.sampled_from(["none", "pickle", "edit", "keyword"]), min_size=4, max_size=4),
)
def test_details_describe_the_steps_of_the_same_batches(task, seq_len, restart, batch_first, events):
    arguments = {"batch_size": 3, "seq_len": seq_len, "restart": restart, "batch_first": batch_first}
    pair = [ngym.Dataset(task(), seed=0, details=details, **arguments) for details in (True, False)]
    for event in events:
        if event == "pickle":
            pair = pickle.loads(pickle.dumps(pair[0])), pair[1]
        for dataset in pair if event == "edit" else ():
            dataset.envs[1].timing["wait"] = [100, 500]
        keywords = {"level": 0.5} if event == "keyword" else {}
        (ob, gt, details), plain = (dataset(**keywords) for dataset in pair)
        assert np.array_equal(ob, plain[0]) and np.array_equal(gt, plain[1])
        for channel, period in enumerate(["wait", "probe", "decision"]):
            assert np.array_equal(details.period_mask(period), ob[..., channel] == 1)
        assert np.array_equal(details.info["count"], ob[..., 4])
        assert np.array_equal(details.step >= details.lengths - 3, gt > 0)
        assert np.array_equal(details.info["side"][gt > 0] == "left", gt[gt > 0] == 1)
        late = details.step >= details.lengths - 2
        assert np.array_equal(
            details.loss_weights({"decision": 2}, default=0, grace={"decision": 100}), 2 * late
        )


@pytest.mark.parametrize("engine", ["auto", "eager"])
def test_a_collections_name_gives_the_multitask_env(engine):
    ob, _, details = ngym.Dataset("yang19", {"dt": 50}, 4, 100, seed=0, details=True, engine=engine)()
    assert np.array_equal(details.info["task_index"], ob[..., -20:].argmax(2))
    assert details.dt == 50 and not details.step[0].any()


def test_dt_follows_an_update():
    data = ngym.Dataset("GoNogo-v0", batch_size=2, seq_len=50, details=True)
    data.update(dt=50)
    assert data()[2].dt == 50
