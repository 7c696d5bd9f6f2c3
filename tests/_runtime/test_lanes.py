"""Envs that run side by side in the registers get what each gets alone, in Python."""

import numpy as np
import pytest
from stepping import check_steps
from user_steps import ENVS, Arms, box

import neurogym_fast as ngym
from neurogym_fast._random import keyed_stream


class Drawing(Arms):
    """Few and many envs take each branch, and come to a draw at any word of their streams."""

    def __init__(self):
        super().__init__()
        self.observation_space = box(9)

    def _step(self, action):
        rng, ob = self.rng, np.zeros(9)
        ob[0] = rng.randint(5)
        if rng.rand() < 0.05:
            ob[1] = rng.randn() + rng.randint(3) + rng.rand(20).sum()
        elif action:
            ob[2] = rng.poisson(2) + rng.rand() + np.random.randn()
        ob[3:6] = rng.randn(3)
        ob[6] = rng.choice(3, p=[0.2, 0.3, 0.5]) + rng.rand() + np.random.randn()
        ob[7], ob[8] = rng.randn(70)[-1] + rng.randn(), np.maximum(ob[3:6], 0).max()
        return ob.astype(np.float32), rng.rand(), False, False, {"new_trial": True}


@pytest.fixture(params=keyed_stream.available_kernels())
def kernels(request):
    keyed_stream.use_kernels(request.param)
    yield
    keyed_stream.use_kernels(keyed_stream.available_kernels()[-1])


@pytest.mark.usefixtures("kernels")
@pytest.mark.parametrize("count", [1, 300])
def test_each_lane_draws_its_own_numbers(count):
    assert check_steps(Drawing, count, 5).engine == "compiled"


@pytest.mark.parametrize("name", ["Shaping", "Masked", "Lives", "Reversal", "Reach", "Repeat"])
def test_blocks_that_part_and_stop_leave_each_env_right(name):
    assert check_steps(ENVS[name], 270, 15).engine == "compiled"


def test_a_value_that_all_envs_shared_is_read_anew_once_one_differs():
    class Paying(Arms):
        pay = 1.0

        def _step(self, action):
            reward = self.pay
            if action:
                self.pay = 2.0
            return self.ob_now, reward, False, False, {"new_trial": True}

    vector, actions = ngym.make_vec(Paying, 600, threads=2), np.zeros(600, int)
    for seed in range(6):  # until no step is left to Python
        vector.reset(seed=seed)
        for _ in range(3):
            assert (vector.step(actions)[1] == 1).all()
        vector.step((np.arange(600) == 599).astype(int))
        assert vector.step(actions)[1].tolist() == [1] * 599 + [2]


def test_a_program_with_large_arrays_gets_fewer_lanes():
    class Wide(Arms):
        def _step(self, action):
            return self.ob_now, (self.rng.rand(20_000) * action).max(), False, False, {"new_trial": True}

    assert check_steps(Wide, 70, 2).engine == "compiled"
