import numpy as np
import pytest
from gymnasium import spaces
from hypothesis import given
from hypothesis import strategies as st

from neurogym_fast._engine.stepping import read_action

FORMS = [list, np.float32, np.float64, np.int32, lambda v: np.array(v, ">f4"), lambda v: np.repeat(v, 2)[::2]]


@given(st.lists(st.floats(-9, 9), min_size=1, max_size=4), st.sampled_from(FORMS), st.integers(1, 4))
def test_an_action_is_read_as_numpy_would_read_it_or_refused_for_its_size(values, form, size):
    action, space = form(values), spaces.Box(-9, 9, (size,))
    if size != len(values):
        with pytest.raises(ValueError, match=rf"shape \({size},\)"):
            read_action(action, space)
    else:
        read = read_action(action, space)
        np.testing.assert_array_equal(read, np.array(action, float), strict=True)
        assert not np.shares_memory(read, action)


@pytest.mark.parametrize("action", [2, 2.0, np.int64(2), np.uint8(2), np.array(2), [2]])
def test_a_discrete_action_is_read_as_one_number(action):
    np.testing.assert_array_equal(read_action(action, spaces.Discrete(3)), np.array(2.0), strict=True)


def test_nan_in_a_vector_is_refused():
    with pytest.raises(ValueError, match="array of numbers"):
        read_action(np.float32([0, np.nan]), spaces.Box(-1, 1, (2,)))
