"""Keys of `info["trial"]` whose values differ in type or shape from trial to trial.

The vector envs of Gymnasium 1.x go through the `items()` of that dict, and make an array for each key that
fits the first env's value. A later value of another kind is then cut to an integer, or raises.
"""

import sys
from collections import UserDict
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

Forms = Mapping[Any, type]
"""For each uneven key, the type of an array that holds all its values: `float` or `object`."""


class _Int(int):
    """An int for which Gymnasium makes an array of objects."""


class _Float(float):
    """Likewise."""


class UnevenTrial(dict):
    """A trial's dict that offers Gymnasium's vector envs its uneven values in a form that one array holds."""

    __slots__ = ("forms",)
    forms: Forms

    def __reduce__(self) -> tuple[Any, ...]:
        return UnevenTrial, (self.copy(),), (None, {"forms": getattr(self, "forms", {})})

    def items(self) -> Any:
        if not sys._getframe(1).f_globals.get("__name__", "").startswith("gymnasium.vector"):
            return super().items()
        return [(key, _in_form(value, self.forms.get(key))) for key, value in super().items()]


def with_plain_trial(info: dict[str, Any]) -> dict[str, Any]:
    """Return `info` as it may be stored."""
    return info | {"trial": info["trial"].copy()} if type(info.get("trial")) is UnevenTrial else info


def _in_form(value: Any, form: type | None) -> Any:
    if form is None:
        return value
    if isinstance(value, int | np.integer | np.bool_):
        return float(value) if form is float else _Int(value)
    if isinstance(value, float | np.floating):
        return float(value) if form is float else _Float(value)
    if isinstance(value, np.ndarray):
        return list(value) if value.ndim else _in_form(value.item(), form)
    return UserDict(value) if isinstance(value, dict) else value


def _kind(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return value.shape, value.dtype
    if type(value) in (bool, int, float) or isinstance(value, np.number):
        return np.dtype(type(value)).name
    return dict if isinstance(value, dict) else object


def note_uneven(tasks: Iterable[Any], trials: Iterable[Any]) -> None:
    """Tell `tasks` which keys have values of several kinds among these dicts."""
    kinds: dict[Any, set[Any]] = {}
    for trial in trials:
        for key in trial if isinstance(trial, Mapping) else ():
            kinds.setdefault(key, set()).add(_kind(trial[key]))
    forms = {
        key: float if all(isinstance(kind, str) for kind in found) else object
        for key, found in kinds.items()
        if len(found) > 1
    }
    for task in tasks if forms else ():
        known = task._uneven or {}
        task._uneven = known | forms | {key: form for key, form in known.items() if form is object}
