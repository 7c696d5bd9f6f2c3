"""Finding a setting among the layers of an env, and reading the value that `set_attr` is given for it."""

import copy
import numbers
from inspect import getattr_static
from typing import Any, Literal, NamedTuple

import gymnasium as gym
import numpy as np

from neurogym_fast._base.errors import Notices, suggestion, warn
from neurogym_fast._base.layers import first_with, has_own, layers_in, tasks_in
from neurogym_fast._batch.editing import takers_of
from neurogym_fast._batch.task_weights import TASK_WEIGHTS, weights_holder
from neurogym_fast._task.rules import StepRule
from neurogym_fast._template.inspection import same
from neurogym_fast._template.template import PERIOD_TABLES, TRIAL_OUTPUTS
from neurogym_fast.core import TrialEnv
from neurogym_fast.vector._layers import memory_of, scratch_copy
from neurogym_fast.wrappers.noise import Noise

# What trials and steps change in every task. These are no settings.
RUNNING = TRIAL_OUTPUTS | PERIOD_TABLES | {"t", "t_ind", "num_tr", "performance", "gt_now", "rng", "tr_dur"}
MASKS = "action_masks"  # a method that, by its contract, only reads
_LIBRARIES = ("gymnasium.", "stable_baselines3.", "sb3_contrib.")


def is_running(env: Any, name: str) -> bool:
    """Whether this is what trials and steps change in any task, or what a task's rule remembers."""
    ruled = [task for task in tasks_in(env) if isinstance(getattr(task, "step_rule", None), StepRule)]
    return name in RUNNING.union(*(memory_of(task).values() for task in ruled))


def holder_of(env: Any, name: str) -> Any:
    """Return the outermost layer that has this attribute itself, or else the task."""
    while isinstance(env, gym.Wrapper) and (not has_own(env, name) or _only_shares_name(env, name)):
        env = env.env
    return env


def holders_of(env: Any, name: str) -> list[Any]:
    """Return the wrappers and tasks whose setting this is, or raise an error if it cannot be set."""
    layers = layers_in(env)
    if is_weights(env, name):
        return [weights_holder(env)]
    holders = (
        [each for each in layers if name in vars(each) and not _only_shares_name(each, name)]
        or [task for task in tasks_in(env) if has_own(task, name) or hasattr(task, name)]
        or [each for each in layers if has_own(each, name)]
    )
    if not holders:
        known = {key for layer in layers for key in vars(layer)}
        raise AttributeError(
            f"{type(env.unwrapped).__name__} has no setting {name!r}.{suggestion(name, known)}"
        )
    for holder in holders:
        if isinstance(found := getattr_static(holder, name, None), property) and found.fset is None:
            raise AttributeError(f"{type(holder).__name__}.{name} is a property that cannot be set.")
    return holders


def is_weights(env: Any, name: str) -> bool:
    """Whether this is the weights of a schedule's tasks, and no attribute of a user's with that name."""
    if name != TASK_WEIGHTS or weights_holder(env) is None:
        return False
    return not any(name in vars(layer) for layer in layers_in(env))


class PerHolder(NamedTuple):
    """A setting that has a value of its own in each of `holders_of`."""

    values: list[Any]


def as_one(values: list[Any]) -> Any:
    """Return what sets each of a setting's holders to its item of `values`."""
    return values[0] if all(same(values[0], other) for other in values[1:]) else PerHolder(values)


def assignments(env: Any, name: str, value: Any) -> list[tuple[Any, Any]]:
    """Return each holder of a setting, with its value."""
    holders = holders_of(env, name)
    return list(
        zip(holders, value.values if type(value) is PerHolder else [value] * len(holders), strict=True)
    )


def merged(name: str, present: list[Any], given: Any, notices: Notices) -> Any:
    """Return the value for `set_attr` that adds a dict to those that a setting's holders have now."""
    if not isinstance(given, dict) or not all(isinstance(each, dict) for each in present):
        return given
    tables = list(map(copy.copy, present))
    for key, item in given.items():
        for i in takers_of(key, name, present, notices):
            tables[i][key] = item
    return as_one(tables)


def _only_shares_name(layer: Any, name: str) -> bool:
    """Whether a library's wrapper keeps its books under a setting's name, as a Monitor does in `rewards`."""
    is_library = isinstance(layer, gym.Wrapper) and type(layer).__module__.startswith(_LIBRARIES)
    return is_library and name in vars(layer) and not name.startswith("_") and name in vars(layer.unwrapped)


def values_for(env: Any, name: str, given: Any, count: int, *, lists_split: bool) -> list[Any]:
    """Return a value for each of `count` envs that are like `env`.

    An array is split if its items fit what the setting is now. What a list or tuple means is the library's
    choice: Gymnasium splits it, and Stable-Baselines3 does not.
    """
    is_list = isinstance(given, list | tuple)
    if lists_split:
        each, whole = f"set_attr({name!r}, list(values))", f"set_attr({name!r}, [values] * {count})"
    else:
        each, whole = f"set_attr({name!r}, values[i], indices=i)", f"set_attr({name!r}, list(values))"
    ways = f"For one value for each env, call {each}. To give every env all of them, call {whole}."
    if is_list and lists_split and len(given) != count:
        raise ValueError(
            f"{name!r} needs one value for each of the {count} envs, not {len(given)}. "
            f"For one list, pass [values] * {count}."
        )
    if not is_list and not _is_array(given):
        return [given] * count

    holder = holders_of(env, name)[0]
    now = getattr(holder, name, None)
    if len(given) != count:
        if not is_list and _rank(now) == 0 and not _fits_inputs(holder, name, given):
            _try_whole(env, name, given, count)
        return [given] * count
    meant = _meaning(holder, name, now, given)
    if is_list:
        if meant == ("whole" if lists_split else "each"):
            effect = "each env gets one item of this list" if lists_split else "each env gets this whole list"
            warn(f"{name!r} is now {now!r}, but {effect}. {ways}")
        return list(given) if lists_split else [given] * count
    if meant is None:
        raise ValueError(
            f"These {count} values for {name!r} could be one for each env, or all for each. {ways}"
        )
    if meant == "whole":
        return [given] * count
    return np.asarray(given).tolist() if np.ndim(given) == 1 else list(np.asarray(given))


def _is_array(value: Any) -> bool:
    return (isinstance(value, range) or hasattr(value, "__array__")) and np.ndim(value) > 0


def _rank(value: Any) -> int | None:
    """Return how deeply a value nests numbers or text. None if it does not, or not evenly."""
    if isinstance(value, numbers.Number | str | np.generic):
        return 0
    if isinstance(value, list | tuple | range):
        ranks = set(map(_rank, value))
        inner = ranks.pop() if len(ranks) == 1 else None
        return None if inner is None else inner + 1
    if not hasattr(value, "__array__"):
        return None
    return _rank(value.tolist()) if getattr(value, "dtype", None) == np.dtype(object) else np.ndim(value)


def _meaning(holder: Any, name: str, now: Any, given: Any) -> Literal["each", "whole"] | None:
    """Return what as many values as there are envs stand for, or None if both could be meant."""
    ours, theirs = _rank(now), _rank(given)
    if ours is None or theirs is None:
        return None
    if isinstance(holder, Noise) and name == "std_noise":  # one number, or one for each input
        if len(given) == 1 or not _fits_inputs(holder, name, given):
            return "each"
        return "whole" if ours == theirs else None
    return "whole" if theirs <= ours else "each"


def _fits_inputs(holder: Any, name: str, given: Any) -> bool:
    if not isinstance(holder, Noise) or name != "std_noise":
        return False
    try:
        np.broadcast_to(given, holder.observation_space.shape or ())
    except ValueError:
        return False
    return True


def _try_whole(env: Any, name: str, given: Any, count: int) -> None:
    """Raise unless a trial can be drawn with an array in the place of a single value."""
    env = first_with(env, "new_trial")
    if not isinstance(env.unwrapped, TrialEnv) or not any(name in vars(layer) for layer in layers_in(env)):
        return
    try:
        with scratch_copy(env) as copy:
            copy.new_trial()  # any settings that wait for a trial come first
            for holder in holders_of(copy, name):
                setattr(holder, name, given)
            copy.new_trial()
    except (TypeError, ValueError, IndexError) as error:
        raise ValueError(
            f"{name!r} is a single value, so it needs one for each of the {count} envs, not {len(given)}. "
            f"With the whole array, a trial raises {type(error).__name__}: {error}"
        ) from error


class Pending:
    """Settings of a single env that wait for its next trial.

    Until then this stands in for `new_trial` in each layer. The layers that make or show a trial get their
    settings just before it. Other wrappers get theirs once the step that ends the present trial is over.
    """

    def __init__(self, env: Any) -> None:
        self._edits: list[tuple[Any, str, Any]] = []
        self._hooks = [_NewTrial(self, each) for each in layers_in(env) if hasattr(type(each), "new_trial")]

    @property
    def is_due(self) -> bool:
        """Whether the next trial has begun."""
        return not self._hooks

    def add(self, holder: Any, name: str, value: Any) -> None:
        self._edits = [edit for edit in self._edits if edit[0] is not holder or edit[1] != name]
        self._edits.append((holder, name, value))

    def values_of(self, name: str) -> list[Any]:
        """Return the values that wait for this attribute, one for each layer that has it."""
        return [value for _, key, value in self._edits if key == name]

    def apply(self, *, to_all: bool) -> None:
        while self._hooks:
            self._hooks.pop().remove()
        for edit in list(self._edits):
            holder = edit[0]
            if to_all or hasattr(type(holder), "new_trial") or isinstance(holder, gym.ObservationWrapper):
                self._edits = [each for each in self._edits if each is not edit]
                setattr(*edit)


class _NewTrial:
    def __init__(self, pending: Pending, layer: Any) -> None:
        self.pending, self.layer, self.replaced = pending, layer, vars(layer).get("new_trial")
        vars(layer)["new_trial"] = self

    def remove(self) -> None:
        if self.replaced is None:
            vars(self.layer).pop("new_trial", None)
        else:
            vars(self.layer)["new_trial"] = self.replaced

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        self.pending.apply(to_all=False)
        return self.layer.new_trial(*args, **kwargs)
