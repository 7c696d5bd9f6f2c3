import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from trial_cases import Probe

import neurogym_fast as ngym

BATCHES = [ngym.sample_trials(Probe(), 12, seed=0, batch_first=first) for first in (False, True)]
INDICES = (
    st.slices(12)
    | st.integers(-12, 11)
    | st.lists(st.integers(-12, 11))
    | st.lists(st.booleans(), min_size=12, max_size=12).map(np.array)
)


@given(st.sampled_from(BATCHES), INDICES)
def test_indexing_gives_a_batch_of_those_trials_with_as_many_steps(batch, index):
    chosen, axis = np.atleast_1d(np.arange(12)[index]), int(not batch.batch_first)
    part = batch[index]
    for name in ("ob", "gt", "mask"):
        assert np.array_equal(getattr(part, name), getattr(batch, name).take(chosen, axis))
    assert np.array_equal(part.period_mask("probe"), batch.period_mask("probe").take(chosen, axis))
    assert part.info["extra"].tolist() == batch.info["extra"][chosen].tolist()
    assert not np.shares_memory(part.ob, batch.ob)
    assert (len(part), part.dt, part._channels) == (len(chosen), batch.dt, batch._channels)


def test_a_test_of_a_missing_value_selects_no_trial():
    batch = BATCHES[0]
    extra = batch.info["extra"]
    assert len(batch[extra > 2]) + len(batch[~(extra > 2)]) == extra.count() < len(batch)
    assert not np.ma.isMA(batch[extra > 0].info["extra"])


@pytest.mark.parametrize("index", [12, [0, -13], np.ones(5, bool), 1.5, "ob", (0, 1), None, BATCHES[0].mask])
def test_a_bad_index_is_refused(index):
    with pytest.raises(IndexError, match="12"):
        BATCHES[0][index]


def test_a_tensor_can_be_the_index():
    torch = pytest.importorskip("torch")
    assert BATCHES[0][torch.arange(12) > 8].info["count"].tolist() == BATCHES[0].info["count"][9:].tolist()


@pytest.mark.parametrize("batch", BATCHES)
def test_accuracy_by_several_keys_is_that_of_each_selection(batch):
    outputs = np.random.default_rng(0).integers(3, size=batch.gt.shape)
    found = batch.accuracy(outputs, by=["side", "extra"])
    pairs = zip(batch.info["side"].tolist(), batch.info["extra"].tolist(), strict=True)
    assert list(found) == sorted({pair for pair in pairs if pair[1] is not None})
    for (side, extra), share in found.items():
        chosen = np.flatnonzero((batch.info["side"] == side) & (batch.info["extra"] == extra).filled(False))
        assert share == pytest.approx(
            batch[chosen].accuracy(outputs.take(chosen, int(not batch.batch_first)))
        )
    assert batch.accuracy(batch.gt, by={"high": batch.info["level"] > 0.5}) == {(False,): 1, (True,): 1}


def test_nan_and_none_make_no_group():
    batch = BATCHES[0][:4]
    assert batch.accuracy(batch.gt, by={"x": [np.nan, 1, np.nan, 1]}) == {(1,): 1}
    assert list(batch.accuracy(batch.gt, by={"x": np.array(["b", None, 3, "b"], object)})) == [("b",), (3,)]


@pytest.mark.parametrize(
    ("by", "error", "message"),
    [
        (["side", "levl"], KeyError, "info has count, extra, level, side"),
        ([], ValueError, "one or more"),
        (np.arange(12), TypeError, "a name"),
        ({"x": [1, 2]}, ValueError, "each of 12 trials"),
    ],
)
def test_bad_keys_are_named(by, error, message):
    with pytest.raises(error, match=message):
        BATCHES[0].accuracy(BATCHES[0].gt, by=by)


@pytest.mark.parametrize("batch_first", [False, True])
def test_details_count_each_trial_once_by_its_visible_steps(batch_first):
    dataset = ngym.Dataset(Probe(), batch_size=3, seq_len=40, seed=0, details=True, batch_first=batch_first)
    _, target, details = dataset()
    outputs = np.random.default_rng(0).integers(3, size=target.shape)
    column = np.indices(target.shape)[int(not batch_first)]
    shares = {}
    for place in zip(*np.nonzero(details.period_mask("decision")), strict=True):
        trial = details.info["side"][place], column[place], details.info["count"][place]
        shares.setdefault(trial, []).append(outputs[place] == target[place])
    expected = {
        side: pytest.approx(np.mean([np.mean(steps) for trial, steps in shares.items() if trial[0] == side]))
        for side in ("left", "right")
    }
    details = pickle.loads(pickle.dumps(details))
    assert details.accuracy(np.eye(3)[outputs], by="side") == expected
    by_array = details.accuracy(outputs, by={"side": details.info["side"]}, target=target)
    assert by_array == {(side,): share for side, share in expected.items()}
    with pytest.raises(ValueError, match="target must have the shape"):
        details.accuracy(outputs, target=target.T)
