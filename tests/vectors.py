"""What the tests of vector envs share."""

import gymnasium as gym
import numpy as np
import pytest

P = "PerceptualDecisionMaking-v0"
SHORT = {"timing": {"stimulus": 200}}  # four steps
IS_OLD = gym.__version__.startswith("0.")
both_engines = pytest.mark.parametrize("engine", ["compiled", "eager"])


def wait(vector):
    return vector.step(np.zeros(vector.num_envs, int))


def watch(vector, steps):
    """Return the observations of the next steps, by step and env."""
    return np.array([wait(vector)[0] for _ in range(steps)])


def run(vector, steps, **reset):
    """Reset, and return the first observation and those of the next steps."""
    return np.array([vector.reset(**reset)[0], *watch(vector, steps)])


def trial_ends(vector, steps):
    """Return, for each env, after how many of the next steps a trial ends."""
    ends = np.array([wait(vector)[4]["new_trial"] for _ in range(steps)])
    return [(np.flatnonzero(column) + 1).tolist() for column in ends.T]
