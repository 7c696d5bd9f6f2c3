"""Tasks that hold `itertools` objects, which Python itself cannot copy from 3.14 on."""

import copy
import itertools
import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from planning import task_from

import neurogym_fast as ngym

pytestmark = pytest.mark.filterwarnings("ignore:Pickle, copy, and deepcopy support:DeprecationWarning")

ITERATORS = [
    "cycle([1, 2, 3])",
    "cycle(product([1, 2], [3, 4, 5]))",
    "cycle(permutations(range(3)))",
    "count()",
    "count(0.5, 2)",
    "count(2**70)",
    "repeat(4)",
    "repeat(4, 7)",
    "chain(repeat(0, 3), cycle([1, 2]))",
    "chain.from_iterable([[1, 2], [], [3, 4, 5]])",
    "islice(cycle([1, 2, 3]), 2, None, 2)",
    "starmap(pow, cycle([(2, 3), (3, 2)]))",
    "combinations(range(5), 2)",
    "combinations_with_replacement(range(3), 2)",
]


@pytest.mark.parametrize("source", ITERATORS)
@settings(derandomize=True, deadline=None, max_examples=20)
@given(steps=st.lists(st.integers(0, 8), min_size=1, max_size=4), by_pickle=st.booleans())
def test_copies_of_copies_go_on_where_the_iterator_stands(source, steps, by_pickle):
    iterator, reference = (eval(source, vars(itertools).copy()) for _ in range(2))
    for count in steps:
        original, iterator = (
            iterator,
            pickle.loads(pickle.dumps(iterator)) if by_pickle else copy.deepcopy(iterator),
        )
        wanted = list(itertools.islice(reference, count))
        assert list(itertools.islice(iterator, count)) == wanted == list(itertools.islice(original, count))


def test_each_column_of_a_dataset_has_its_own_cycle():
    env = task_from("self.show(next(self.sides))", "self.sides = itertools.cycle([1, 2, 3])")
    data = ngym.Dataset(env, batch_size=3, seq_len=20, seed=0, restart="never")
    shown = np.concatenate([data()[0], data()[0]])[::4, :, 0]
    assert (shown == shown[:, :1]).all() and (np.diff(shown, axis=0) % 3 == 1).all()
    assert next(env.sides) == 1
