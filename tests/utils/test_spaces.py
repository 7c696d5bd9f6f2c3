import pickle

import pytest

from neurogym_fast import spaces

NAMES = {"fixation": 0, "choice": [1, 2]}


@pytest.mark.parametrize("space", [spaces.Box(0, 1, NAMES, shape=(3,)), spaces.Discrete(3, NAMES)])
def test_names_survive_a_pickle(space):
    loaded = pickle.loads(pickle.dumps(space))
    assert (loaded, loaded.name) == (space, NAMES)


def test_discrete_keeps_its_start():
    assert [n for n in range(10) if n in spaces.Discrete(3, start=5)] == [5, 6, 7]


def test_names_must_be_a_dict():
    with pytest.raises(TypeError, match="name must be a dict"):
        spaces.Box(0, 1, (3,))
