"""The per-trial loop: the reference for every plan, and the way for tasks that have none."""

import random
from typing import Any

import numpy as np

from neurogym_fast._batch.generator import Generators
from neurogym_fast._batch.template import Copy
from neurogym_fast._engine.layers import first_with


def run_trial(
    copy: Copy,
    generators: Generators,
    key: tuple[int, ...],
    column: int,
    trial: int,
    keywords: dict[str, Any],
) -> tuple[np.ndarray, np.ndarray]:
    """Run one trial in Python, and return its `ob` and `gt`. Call this inside `diverting_global`."""
    generators.start(key, column, trial)
    first_with(copy.env, "new_trial").new_trial(**keywords)
    return arrays_of(copy.env.unwrapped)


def arrays_of(task: Any) -> tuple[np.ndarray, np.ndarray]:
    """Return the `ob` and `gt` of a task's current trial, or raise an error that says what is wrong."""
    name, own = type(task).__name__, task.__dict__
    ob, gt = own.get("ob"), own.get("gt")
    if ob is None or gt is None:
        ob, gt = getattr(task, "ob", None), getattr(task, "gt", None)
    if ob is None or gt is None:
        raise TypeError(
            f"{name} builds no `{'ob' if ob is None else 'gt'}` in `_new_trial`, so it has no inputs and targets "
            "for a Dataset. Tasks that depend on the agent's actions are played with step(), or in a vector env."
        )
    if task._gt_built:
        own["_last_built_gt"] = gt
    elif own.get("_last_built_gt") is gt:
        task._notices.warn(
            f"Some trials of {name} never call set_groundtruth, so `gt` still holds an earlier trial's labels. "
            "The Dataset gives them zeros."
        )
        gt = np.zeros((len(ob), *gt.shape[1:]), gt.dtype)
    if len(ob) == 0:
        raise ValueError(
            f"A trial of {name} has zero steps at dt={task.dt}. Lengthen its periods, or lower dt."
        )
    if len(gt) < len(ob):
        raise ValueError(
            f"A trial of {name} has {len(ob)} steps of ob but {len(gt)} of gt. Add all periods before "
            "set_groundtruth."
        )
    return ob, gt


class OutsideDraws:
    """Notices draws that cannot follow a Dataset's seed: from Python's `random`, or a global generator."""

    def __init__(self, namespaces: list[dict[str, Any]]) -> None:
        kinds = (np.random.RandomState, np.random.Generator, random.Random)
        found = {
            name: item
            for space in namespaces
            for name, item in list(space.items())
            if isinstance(item, kinds)
        }
        self._sources: dict[str, Any] = {f"the generator {name!r}": item for name, item in found.items()}
        self._sources["Python's random module"] = random
        self._before = self._states()

    def _states(self) -> list[Any]:
        return [
            source.getstate() if hasattr(source, "getstate") else _plain(_bit_generator(source).state)
            for source in self._sources.values()
        ]

    def used(self) -> str | None:
        """Name a source that has been drawn from since this object was made."""
        pairs = zip(self._sources, self._before, self._states(), strict=True)
        return next((name for name, before, after in pairs if before != after), None)


def _bit_generator(source: Any) -> Any:
    return source._bit_generator


def _plain(state: Any) -> Any:
    if isinstance(state, dict):
        return [_plain(item) for item in state.values()]
    return state.tobytes() if isinstance(state, np.ndarray) else state
