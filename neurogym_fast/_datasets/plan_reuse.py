"""The sources of recent calls of `sample_trials`, whose plans can serve later ones.

A plan's guards cover what trials read. What `__init__` and `reset` read is dealt with here: users' code runs
again in each call, and a source is reused if the outcome is the same. Our own code has guards instead.
"""

import copy
import operator
import sys
import threading
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from neurogym_fast._base.layers import tasks_in
from neurogym_fast._compiler.code_guards import guard_reachable
from neurogym_fast._compiler.guards import Guards
from neurogym_fast._datasets.resolver import as_env, is_collection
from neurogym_fast._datasets.trial_source import TrialSource
from neurogym_fast._random.seeding import seeding_of
from neurogym_fast._template.likeness import are_alike
from neurogym_fast._template.template import Copy
from neurogym_fast.envs import registration
from neurogym_fast.envs.collections import get_collection

_SOURCES_KEPT = 8
_PLAIN = (type(None), bool, int, float, str)


class Recipe(NamedTuple):
    """How a built-in task, or a collection of them, was asked for."""

    name: str
    keywords: Any
    specs: list[Any]

    def is_same(self, other: "Recipe | None") -> bool:
        if other is None or self.name != other.name or len(self.specs) != len(other.specs):
            return False
        return all(map(operator.is_, self.specs, other.specs)) and are_alike(self.keywords, other.keywords)


class Kept(NamedTuple):
    """A source, with `guards` on the code that has built it if all of that is ours."""

    source: TrialSource
    recipe: Recipe | None
    guards: Guards | None


class _Recent(threading.local):
    def __init__(self) -> None:
        self.kept: list[Kept] = []


_recent = _Recent()


def keep(kept: Kept) -> None:
    _recent.kept = [kept, *_recent.kept[: _SOURCES_KEPT - 1]]


def take_source(env: Any, env_kwargs: dict[str, Any] | None) -> Kept:
    """Take out a kept source that gives the trials that a new one would, or else make one."""
    recipe, is_named = _recipe(env, env_kwargs), isinstance(env, str)
    if recipe is None:
        env, env_kwargs = as_env(env, env_kwargs), None
    for i, kept in enumerate(_recent.kept):
        if kept.guards is None:
            continue
        if recipe.is_same(kept.recipe) if recipe else _is_same_env(env, kept.source, is_named):
            del _recent.kept[i]
            if not kept.guards.has_changed():
                return kept
            break

    source = TrialSource(env, env_kwargs)
    if (guards := _guards_on(source.original, recipe)) is not None:
        return Kept(source, recipe and recipe._replace(keywords=copy.deepcopy(recipe.keywords)), guards)
    for i, kept in enumerate(_recent.kept):
        if kept.guards is None and are_alike(_outcome(source, is_named), _outcome(kept.source, is_named)):
            return _recent.kept.pop(i)
    return Kept(source, None, None)


def _recipe(env: Any, env_kwargs: Any) -> Recipe | None:
    if not isinstance(env, str) or not _is_plain(env_kwargs):
        return None
    specs = [registration._find(name) for name in (get_collection(env) if is_collection(env) else [env])]
    if all(
        str(spec.entry_point).startswith("neurogym_fast.") and spec.namespace == "neurogym_fast"
        for spec in specs
    ):
        return Recipe(env, env_kwargs, specs)
    return None


def _is_plain(value: Any) -> bool:
    if type(value) in (dict, list, tuple):
        return all(map(_is_plain, value.items() if type(value) is dict else value))
    return type(value) in _PLAIN or type(value) is np.float64


def _is_same_env(env: Any, source: TrialSource, is_named: bool) -> bool:
    own = source.original.env
    return are_alike(env, own) and (not is_named or _seeds(env) == _seeds(own))


def _seeds(env: gym.Env) -> list[Any]:
    """Return the seeds that a call without one takes from a task that it has built itself."""
    return [getattr(seeding_of(task), "seed", None) for task in tasks_in(env)]


def _outcome(source: TrialSource, is_named: bool) -> list[Any]:
    """Return all that `__init__` and `reset` have left for trials to read."""
    template = source.executor.groups[0].template
    seeds = _seeds(source.original.env) if is_named else None
    return [
        template.layers,
        template.drawing_reset(source.executor.generators),
        seeds,
        source.spaces,
        source.dt,
    ]


def _guards_on(original: Copy, recipe: Recipe | None) -> Guards | None:
    guards, roots = Guards(), []
    for _, item in original.walk():
        is_code = callable(item) and not type(item).__module__.startswith("neurogym_fast.")
        roots.append(item if is_code else type(item))
    for spec in recipe.specs if recipe else ():
        module, _, name = spec.entry_point.partition(":")
        guards.add_entry(vars(sys.modules[module]), name)
        guards.add(vars(spec))
        guards.add(spec.kwargs)
        roots += [getattr(sys.modules[module], name), spec.additional_wrappers, *spec.kwargs.values()]
    return guards if guard_reachable(guards, roots, only_ours=True) else None
