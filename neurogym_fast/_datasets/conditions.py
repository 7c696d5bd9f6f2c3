"""Keywords for `new_trial`: one value for all trials, or one for each."""

import copy
from typing import Any

import numpy as np

from neurogym_fast._batch.full_trials import value_at
from neurogym_fast._compiler.tracer.symbols import is_numeric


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
