"""Shared by the tests of datasets."""

import numpy as np

import neurogym_fast as ngym
from neurogym_fast.utils.scheduler import RandomSchedule
from neurogym_fast.wrappers import ScheduleEnvs

P = "PerceptualDecisionMaking-v0"


def yang19(**kwargs):
    envs = [ngym.make(task, **kwargs) for task in ngym.get_collection("yang19")]
    return ScheduleEnvs(envs, RandomSchedule(len(envs)), env_input=True)


def dataset(env=P, env_kwargs=None, **kwargs):
    return ngym.Dataset(env, env_kwargs, **{"batch_size": 8, "seq_len": 50, "seed": 0} | kwargs)


def run(data, count=3, **keywords):
    """Return `count` time-major batches end to end."""
    return tuple(map(np.concatenate, zip(*(data(**keywords) for _ in range(count)), strict=True)))


def assert_same(first, second):
    for a, b in zip(first, second, strict=True):
        np.testing.assert_array_equal(a, b, strict=True)
