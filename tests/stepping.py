"""Plays a vector env on the machine beside a twin that runs the task's own Python, on the same draws."""

import copy

import numpy as np

import neurogym_fast as ngym
from neurogym_fast.vector._traced import TracedEnvs


def assert_same(ours, theirs, where=""):
    """Compare results bit for bit. Of an info, only what its masks call valid counts."""
    if isinstance(ours, dict):
        valid = [{key for key in each if np.any(each.get(f"_{key}", False))} for each in (ours, theirs)]
        assert valid[0] == valid[1], where
        for key in valid[0]:
            mask = ours[f"_{key}"]
            assert np.array_equal(mask, theirs[f"_{key}"]), f"{where} _{key}"
            pair = [each[key] if isinstance(each[key], dict) else each[key][mask] for each in (ours, theirs)]
            assert_same(*pair, f"{where} {key}")
    elif isinstance(ours, tuple | list) or getattr(ours, "dtype", None) == np.dtype(object):
        for i, pair in enumerate(zip(ours, theirs, strict=True)):
            assert_same(*pair, f"{where} [{i}]")
    else:
        assert np.asarray(ours).dtype == np.asarray(theirs).dtype, where
        np.testing.assert_array_equal(ours, theirs, where)


def in_python(vector):
    """Return a copy of a vector env that runs in Python from here on."""
    twin = copy.deepcopy(vector)
    assert isinstance(twin._players, TracedEnvs)
    twin._players.leave_program("It is the reference.")
    return twin


def random_actions(vector, rng, rate=0.3):
    """Mostly zeros, so that trials get beyond their first steps."""
    space = vector.action_space
    if space.dtype.kind == "f":
        return rng.uniform(-1, 1, space.shape).astype(space.dtype)
    drawn = rng.integers(space.nvec) if hasattr(space, "nvec") else rng.integers(space.low, space.high + 1)
    return drawn * (rng.random(space.shape) < rate)


def correct_actions(twin, otherwise):
    """The ground truth of the step that each env takes next, where it has one."""
    actions = otherwise.copy()
    for i, own in enumerate(twin._players.copies):
        task = own.env.unwrapped
        if getattr(task, "_has_gt", False) and np.shape(task.gt[task.t_ind]) == actions[i].shape:
            actions[i] = task.gt[task.t_ind]
            actions[i] = actions[i] if actions[i] in twin.single_action_space else otherwise[i]
    return actions


def check_steps(source, count=8, steps=150, seed=0, **kwargs):
    """Return the vector env, after random and then correct actions have given what Python gives."""
    vector, rng = ngym.make_vec(source, count, **kwargs), np.random.default_rng(seed)
    if vector.engine == "eager":
        return vector
    twin = in_python(vector)
    assert_same(vector.reset(seed=seed), twin.reset(seed=seed), "reset")
    for step in range(2 * steps):
        actions = random_actions(vector, rng)
        actions = actions if step < steps else correct_actions(twin, actions)
        assert_same(vector.step(actions), twin.step(actions), f"step {step}")
    return vector


def play(vector, steps=40, seed=0):
    """Return the results of some random steps."""
    rng = np.random.default_rng(seed)
    return [vector.step(random_actions(vector, rng)) for _ in range(steps)]
