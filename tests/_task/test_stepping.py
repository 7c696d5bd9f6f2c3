import numpy as np
import pytest
from gymnasium import spaces
from hypothesis import given
from hypothesis import strategies as st

import neurogym_fast as ngym
from neurogym_fast._task.helpers import snap
from neurogym_fast._task.stepping import read_action
from neurogym_fast.step_rules import FixateThenChoose, GoWithValue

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


class Counter(ngym.TrialEnv):
    """Shows the number of each step. Python stores the attributes of small and large objects differently."""

    step_rule = FixateThenChoose(hold=None, respond="all")

    def __init__(self, attributes):
        super().__init__(dt=10)
        self.timing, self.rewards = {"all": 10_000}, {"abort": 0, "correct": 1, "fail": 0}
        self.observation_space, self.action_space = (
            ngym.spaces.Box(0, 1e4, shape=(1,)),
            ngym.spaces.Discrete(3),
        )
        for number in range(attributes):
            setattr(self, f"spare{number}", number)

    def _new_trial(self, **kwargs):
        self.add_period("all")
        self.view_ob()[:, 0] = range(1000)
        self.set_groundtruth(1)
        return {}


@pytest.mark.parametrize("attributes", [0, 50])
def test_each_edit_between_steps_applies_to_the_next(attributes):
    env = Counter(attributes)
    env.reset()
    for turn in range(300):  # enough for Python to specialise these assignments
        env.step(0)
        env.t, env.t_ind = 10 * turn, turn
        assert (env.step(0)[0][0], env.t) == (turn + 1, 10 * turn + 10)
        env.ob = -env.ob
        assert env.step(0)[0][0] == -turn - 2
        env.gt = np.full(1000, 2)
        assert env.step(0)[4]["gt"] == 2
        env.dt = 20
        assert (env.step(0)[0][0], env.t) == (-turn - 4, 10 * turn + 50)
        env.dt = 10
        assert not env.step(0)[4]["new_trial"]
        env.tmax = env.t
        assert env.step(0)[4]["new_trial"]


@given(st.floats(0.01, 99).filter(lambda dt: dt % 1), st.sampled_from([0, 0, 0.3]))
def test_a_fractional_clock_has_the_times_of_the_general_path(dt, shift):
    env = Counter(0)
    env.reset()
    env.dt, env.t = dt, shift
    for _ in range(50):
        expected = snap(env.t + dt, dt)
        env.step(0)
        assert repr(env.t) == repr(expected)


@pytest.mark.parametrize("space", [spaces.Discrete(3), spaces.Box(-1, 1, (1,))])
@pytest.mark.parametrize("action", [0, 0.0, np.zeros(1)])
def test_a_rule_that_reads_more_numbers_than_the_action_has_says_so(action, space):
    env = Counter(0)
    env.reset()
    env.action_space, env.step_rule = space, GoWithValue(hold=None, respond="all")
    with pytest.raises(IndexError, match="GoWithValue needs an action of at least 2 numbers"):
        env.step(action)
