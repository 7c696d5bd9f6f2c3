"""In a step, many envs go through each distribution and each call of Python together."""

import numpy as np
import pytest
import scipy.stats
from stepping import check_steps
from user_steps import Choice


def caught(rng, action):
    try:
        return [0.5, 2][action] / rng.randint(3)
    except (IndexError, ZeroDivisionError):
        return -1.0


REWARDS = {
    "pairs": lambda rng, action: (
        rng.lognormal() + np.random.randn() + rng.gamma(1 + action) + np.random.randn()
    ),
    "counts": lambda rng, action: rng.poisson([2, 30], (9, 2)).sum() + rng.multinomial(3, [0.5, 0.5])[0],
    "python": lambda rng, action: (
        rng.lognormal() + rng.dirichlet([0.01, 1])[0] + rng.wald(1, 1) + rng.randn()
    ),
    "shapes": lambda rng, action: np.unique(np.round(rng.randn(4))).sum() + scipy.stats.norm.cdf(rng.rand()),
    "caught": caught,
}


@pytest.mark.parametrize("reward", REWARDS.values(), ids=REWARDS)
def test_step_is_compiled_and_equals_python(reward):
    class Paying(Choice):
        def _step(self, action):
            ob, _, *rest = super()._step(action)
            return ob, float(reward(self.rng, action)), *rest

    vector = check_steps(Paying, count=20, steps=20)
    assert vector.engine == "compiled", vector.engine_reason
