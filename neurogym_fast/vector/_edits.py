"""What a call has done to a Python env, found by comparing it before and after."""

from typing import Any

import gymnasium as gym
import numpy as np

from neurogym_fast._base.layers import is_built_in
from neurogym_fast._random.stand_ins import stand_in_of
from neurogym_fast._template.fingerprints import Fingerprint
from neurogym_fast._template.template import Copy, Path
from neurogym_fast.vector._attributes import RUNNING
from neurogym_fast.vector._layers import scratch_copy
from neurogym_fast.vector._singles import seed_generators

Marks = dict[Path, Any]

_BOOKKEEPING = frozenset({"spec", "_cached_spec", "_notices", "clock", "calls", "new_trial", "step", "reset"})
_SEEDS, _MOST_TRIES = 3, 64  # several, since a draw may leave an attribute as it was


def marks_of(copy: Copy) -> Marks:
    """Return something to compare for each attribute, and for each item of one that is a dict."""
    marks: Marks = {}
    for number, layer in enumerate(copy.layers):
        for name, value in vars(layer).items():
            if name not in _BOOKKEEPING:
                marks[number, name] = dict if type(value) is dict else _mark(value)
                for key, item in value.items() if type(value) is dict else ():
                    marks[number, name, key] = _mark(item)
    return marks


def _mark(value: Any) -> Any:
    if value is None or isinstance(value, int | float | str | np.generic):
        return type(value), repr(value)
    if isinstance(value, gym.Env):
        return id(value)
    if (rng := stand_in_of(value)) is not None:
        return id(rng), rng._is_seeded()
    return Fingerprint(value).digest


def changes(before: Marks, after: Marks) -> list[Path]:
    """Return the paths at which marks differ, without the items of a dict that has come or gone."""
    paths = [path for path in before | after if before.get(path) != after.get(path)]
    return [path for path in paths if len(path) == 2 or path[:2] not in paths]


def set_only_when_seeded(env: Any) -> str | None:
    """Return an attribute that a user's `reset` or `seed` sets only if there is a seed."""
    own = {
        number
        for number, layer in enumerate(Copy.of(env).layers)
        if not all(is_built_in(getattr(type(layer), name, gym.Env)) for name in ("reset", "seed"))
    }
    names = set().union(*(_set_by_reset(env, own, seed) for seed in range(_SEEDS if own else 0)))
    for _ in range(_MOST_TRIES):
        names -= _set_by_reset(env, own, None) if names else set()
    return min(names, default=None)


def _set_by_reset(env: Any, layers: set[int], seed: int | None) -> set[str]:
    with scratch_copy(env) as scratch:
        copy, rng = Copy.of(scratch), np.random.default_rng()
        seed_generators(copy, int(rng.integers(2**32)))
        np.random.seed(rng.integers(2**32))
        before = marks_of(copy)
        scratch.reset(**{} if seed is None else {"seed": seed})
        paths = [path for path in changes(before, marks_of(copy)) if path[0] in layers]
        names = {path[1] for path in paths if not Fingerprint(copy.get(path)).generators}
    return {name for name in names - RUNNING if "seed" not in name and not name.endswith("_space")}
