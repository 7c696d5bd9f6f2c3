import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from trial_cases import PDM, Probe, described

from neurogym_fast._batch import full_trials
from neurogym_fast._datasets.packed import PackedTrials
from neurogym_fast._datasets.trial_source import TrialSource

TRIALS = TrialSource(Probe()).packed(0, 0, 30)


@settings(derandomize=True, deadline=None, max_examples=30)
@given(st.permutations(range(30)), st.integers(0, 30))
def test_taking_apart_and_joining_loses_nothing(order, cut):
    order = np.array(order)
    joined = PackedTrials.concatenate([TRIALS.take(order[:cut]), TRIALS.take(order[cut:])])
    assert np.array_equal(joined.padded().ob, TRIALS.padded().ob[:, order])
    assert described(joined.take(np.argsort(order))) == described(TRIALS)


def test_what_one_set_lacks_is_missing_in_its_trials():
    parts = [TrialSource(task).packed(0, 0, 2) for task in (PDM, "GoNogo-v0")]
    joined = PackedTrials.concatenate(parts)
    assert joined.info["coh"].mask.tolist() == [False, False, True, True]
    assert joined.starts["stimulus"].min() >= 0


def test_padding_never_cuts_a_trial():
    assert TRIALS.padded(True, 20).ob.shape == (30, 20, 5)
    with pytest.raises(ValueError, match="length=5, and trials are never cut"):
        TRIALS.padded(length=5)


def test_packed_trials_of_slightly_different_sizes_come_from_one_pool_of_memory():
    source = TrialSource("yang19.dm1-v0", threads=2)
    sizes, pools = set(), set()
    for stream in range(8):
        sizes.add(len(source.packed(0, stream, 2000).ob))
        pools.add(full_trials._local.buffers[0])
    assert len(sizes) > 1
    assert len(pools) == 1
