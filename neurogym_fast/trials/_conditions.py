"""Keywords for `new_trial`: one value for all trials, or one for each."""

import copy
from collections.abc import Iterable
from typing import Any

import numpy as np

from neurogym_fast._batch.inspection import running_methods
from neurogym_fast._batch.template import Copy
from neurogym_fast._batch.trace.symbols import is_numeric
from neurogym_fast._batch.whole import value_at
from neurogym_fast._engine.errors import suggestion, warn


class Conditions:
    """The keywords of `count` trials. A list, a range or an array has one value for each.

    Attributes:
        first: All keywords of the first trial.
        varying: The values of those that differ between trials.
        are_numbers: Whether a plan can take all of those.
    """

    def __init__(self, given: dict[str, Any], count: int) -> None:
        self.given, self.count, self.are_numbers = given, count, True
        self.first: dict[str, Any] = {}
        self.varying: dict[str, Any] = {}
        for name, value in given.items():
            if isinstance(value, np.ma.MaskedArray) and np.ma.is_masked(value):
                raise ValueError(f"{name} is missing for some trials. Fill those in, as with .filled(0).")
            if hasattr(value, "__array__") and not isinstance(value, np.generic):
                value = np.array(value)
                value = value if value.ndim else value.item()
            if not isinstance(value, list | range | np.ndarray):
                self.first[name] = copy.deepcopy(value)
                continue
            if len(value) != count:
                raise ValueError(
                    f"{name} has {len(value)} values, but there are {count} trials. Give one for each, as "
                    "with np.repeat, or a single one. A tuple counts as a single value."
                )
            self.varying[name] = values = self._column(value)
            self.first[name] = value_at(values, 0)

    def _column(self, values: Any) -> Any:
        if isinstance(values, np.ndarray) or all(
            np.isscalar(value) and is_numeric(value) for value in values
        ):
            values = np.asarray(values)
            if values.ndim == 1 and is_numeric(values):
                return values
        self.are_numbers = False
        return copy.deepcopy(values)


def check_names(names: Iterable[str], env: Copy, keys: set[Any]) -> set[str]:
    """Return the keywords that a task's code mentions, and warn of the others. Most tasks accept any.

    `keys` are the other conditions that its trials have.
    """
    classes: set[Any] = {type(layer) for layer in env.layers}
    codes = [method.__code__ for cls in classes for method in running_methods(cls)]
    known = {text for code in codes for text in _texts(code.co_consts)}
    known |= {
        name for code in codes for name in code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
    }
    for name in sorted(set(names) - known):
        warn(
            f"The task has no condition {name!r}, so it probably has no effect; it has "
            f"{', '.join(sorted(map(str, keys))) or 'none'}.{suggestion(name, keys)} Settings of the task, "
            "such as dt, go in env_kwargs."
        )
    return known.intersection(names)


def _texts(constants: tuple[Any, ...]) -> list[str]:
    inner = [getattr(item, "co_consts", item) for item in constants]
    nested = [text for item in inner if isinstance(item, tuple) for text in _texts(item)]
    return nested + [item for item in constants if isinstance(item, str)]
