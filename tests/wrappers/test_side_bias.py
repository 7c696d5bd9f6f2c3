import copy
import itertools

import numpy as np
import pytest
from wrapper_cases import TASK

import neurogym_fast as ngym
from neurogym_fast.wrappers import SideBias

ONE_SIDED = [[1, 0], [0, 1]]


def block_lengths(block_dur, trials):
    env = SideBias(ngym.make(TASK), ONE_SIDED, block_dur)
    env.seed(0)
    truths = [env.new_trial()["ground_truth"] for _ in range(trials)]
    return [len(list(block)) for _, block in itertools.groupby(truths)][:-1]


@pytest.mark.parametrize("block_dur", [4, np.int64(4)])
def test_blocks_have_the_given_length_after_a_first_that_is_one_short(block_dur):
    assert block_lengths(block_dur, 16) == [3, 4, 4, 4]


@pytest.mark.parametrize("block_dur", [(2, 4), [2, 4]])
def test_range_of_lengths_includes_both_ends(block_dur):
    assert set(block_lengths(block_dur, 200)[1:]) == {2, 3, 4}


def test_chance_of_a_switch_sets_the_mean_length():
    assert np.mean(block_lengths(0.25, 2000)) == pytest.approx(4, abs=0.5)


def test_first_block_varies_with_the_seed():
    env = SideBias(ngym.make(TASK), np.eye(2))
    firsts = []
    for seed in [*range(10)] * 2:
        env.seed(seed)
        firsts.append(env.new_trial()["ground_truth"])
    assert firsts[:10] == firsts[10:]
    assert set(firsts) == {0, 1}


def test_each_column_of_a_batch_draws_its_own_first_block():
    env = SideBias(ngym.make(TASK), ONE_SIDED, 5)
    env.reset(seed=0)
    env._for_batches()
    starts = set()
    for seed in range(10):
        column = copy.deepcopy(env)
        column.task.seed(seed)
        starts.add(tuple(column.new_trial()["ground_truth"] for _ in range(6)))
    assert starts == {(0, 0, 0, 0, 0, 1), (1, 1, 1, 1, 1, 0)}


@pytest.mark.parametrize(
    ("probs", "error"),
    [
        (None, TypeError),
        ([0.5, 0.5], TypeError),
        ([["a", "b"]], TypeError),
        ([[0.5, 0.5], [1]], ValueError),
        ([[0.2, 0.3, 0.5]], ValueError),
        ([[0.5, 0.500001]], ValueError),
        ([[-0.5, 1.5]], ValueError),
    ],
)
def test_impossible_probs_are_refused(probs, error):
    with pytest.raises(error, match="probs must"):
        SideBias(ngym.make(TASK), probs)


@pytest.mark.parametrize(
    ("block_dur", "error"),
    [
        *((value, ValueError) for value in (0, 1.0, 200.0, np.nan, (0, 3), (5, 3), (1, 2, 3))),
        *((value, TypeError) for value in ("20", None, (1.5, 3))),
    ],
)
def test_impossible_block_dur_is_refused(block_dur, error):
    with pytest.raises(error, match="block_dur"):
        SideBias(ngym.make(TASK), ONE_SIDED, block_dur)
