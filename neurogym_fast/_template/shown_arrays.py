"""The `ob` and `gt` that an env shows: the outermost wrapper's that has its own, and else the task's."""

from typing import Any

import gymnasium as gym
import numpy as np


def _holder(env: Any, name: str) -> Any:
    while isinstance(env, gym.Wrapper) and vars(env).get(name) is None and name not in _defined(type(env)):
        env = env.env
    return env


_DEFINED: dict[type, frozenset[str]] = {}


def _defined(cls: type) -> frozenset[str]:
    """Return which of the two names a class has, as properties. A failing `hasattr` is slow."""
    if cls not in _DEFINED:
        _DEFINED[cls] = frozenset(name for name in ("ob", "gt") if getattr(cls, name, None) is not None)
    return _DEFINED[cls]


def shown_array(env: Any, name: str) -> Any:
    """Return "ob" or "gt" of the current trial, or None."""
    return getattr(_holder(env, name), name, None)


def wrappers_arrays(env: Any, ob: Any, gt: Any) -> tuple[Any, Any]:
    """Return what a wrapped task shows of the trial that it has just built, given the task's own arrays."""
    layer = env
    while isinstance(layer, gym.Wrapper):
        if "ob" in (own := vars(layer)) or "gt" in own or _defined(type(layer)):
            return _shown(env, "ob", ob), _shown(env, "gt", gt)
        layer = layer.env
    return ob, gt


def _shown(env: Any, name: str, of_task: Any) -> Any:
    holder = _holder(env, name)
    if holder is env.unwrapped:
        return of_task
    array = getattr(holder, name)
    earlier, contents, earlier_of_task = vars(holder).get(f"_last_{name}", (None, None, None))
    if array is earlier and np.array_equal(array, contents) and not np.array_equal(of_task, earlier_of_task):
        holder.unwrapped._notices.warn(
            f"{type(holder).__name__}.{name} still holds an earlier trial's values, although the task's have "
            f"changed, and batches show the wrapper's. Assign self.{name} in every trial."
        )
    vars(holder)[f"_last_{name}"] = array, np.array(array), of_task
    return array
