"""Keywords for `new_trial`: one value for all trials, or one for each."""

import copy
from typing import Any

import numpy as np

from neurogym_fast._batch.full_trials import value_at
from neurogym_fast._compiler.kept import is_constant
from neurogym_fast._compiler.tracer.symbols import is_numeric

_MOST_LISTED = 256  # different values, each of which has a path


def _are_few_constants(values: Any) -> bool:
    items = [value_at(values, i) for i in range(len(values))]
    return all(map(is_constant, items)) and len(set(items)) <= _MOST_LISTED


class Conditions:
    """The keywords of `count` trials. A list, a range or an array has one value for each.

    Attributes:
        first: All keywords of the first trial.
        varying: The values of those that differ between trials.
        listed: The names of those that are text, None or tuples, and not numbers.
        can_plan: Whether a plan can take all of them.
    """

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Earlier releases have noted other things of the same values."""
        vars(self).update(
            vars(Conditions(state["given"], state["count"])) if "listed" not in state else state
        )

    def __init__(self, given: dict[str, Any], count: int) -> None:
        self.given, self.count, self.can_plan = given, count, True
        self.listed: frozenset[str] = frozenset()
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
            self.varying[name] = values = self._column(name, value)
            self.first[name] = value_at(values, 0)

    def _column(self, name: str, values: Any) -> Any:
        if isinstance(values, np.ndarray) or all(
            np.isscalar(value) and is_numeric(value) for value in values
        ):
            values = np.asarray(values)
            if values.ndim == 1 and is_numeric(values):
                return values
        if _are_few_constants(values):
            self.listed |= {name}
        else:
            self.can_plan = False
        return copy.deepcopy(values)
