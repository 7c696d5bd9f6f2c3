import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from neurogym_fast.utils.scheduler import (
    RandomBlockSchedule,
    RandomSchedule,
    SequentialBlockSchedule,
    SequentialSchedule,
)

seeded = settings(derandomize=True, deadline=None, max_examples=30)


def calls(schedule, count):
    return [schedule() for _ in range(count)]


def test_sequential_schedule_starts_at_one():
    assert calls(SequentialSchedule(3), 5) == [1, 2, 0, 1, 2]


def test_sequential_blocks_take_turns_and_reset_starts_again():
    schedule = SequentialBlockSchedule(2, [2, 3])
    assert calls(schedule, 8) == [0, 0, 1, 1, 1, 0, 0, 1]
    assert (schedule.count, schedule.total_count) == (1, 8)
    schedule.reset()
    assert calls(schedule, 3) == [0, 0, 1]


@seeded
@given(st.integers(2, 20), st.integers(0, 2**32 - 1))
def test_random_schedule_is_numpys_choice_among_the_other_conditions(n, seed):
    schedule, rng, expected = RandomSchedule(n), np.random.RandomState(seed), [0]
    schedule.seed(seed)
    for _ in range(20):
        expected.append(rng.choice(np.delete(np.arange(n), expected[-1])))
    assert calls(schedule, 20) == expected[1:]


@seeded
@given(st.lists(st.integers(1, 5), min_size=2, max_size=5), st.integers(0, 100))
def test_each_random_block_has_the_length_of_its_condition(lengths, seed):
    schedule = RandomBlockSchedule(len(lengths), lengths)
    schedule.seed(seed)
    blocks = [(i, len(list(block))) for i, block in itertools.groupby(calls(schedule, 60))][:-1]
    assert blocks == [(i, lengths[i]) for i, _ in blocks]


def test_single_condition_repeats():
    assert calls(RandomSchedule(1), 3) == calls(RandomBlockSchedule(1, [1]), 3) == [0, 0, 0]


@pytest.mark.parametrize("n", [0, -1, 2.5])
def test_number_of_conditions_must_be_a_count(n):
    with pytest.raises(ValueError, match="n must"):
        RandomSchedule(n)


@pytest.mark.parametrize("block_lens", [5, [5], [5, -1], [5, np.nan]])
def test_each_condition_needs_a_length(block_lens):
    with pytest.raises(ValueError, match="block_lens"):
        RandomBlockSchedule(2, block_lens)


def test_blocks_of_one_condition_follow_each_other_only_if_repeats_are_allowed():
    def longest_run(**options):
        schedule = RandomBlockSchedule(2, [2, 2], **options)
        schedule.seed(0)
        return max(map(len, "".join(str(schedule()) for _ in range(100)).split("0")))

    assert longest_run() == 2 < longest_run(allow_repeats=True)
