"""Masks and loss weights by period, for anything that knows each step's place in its trial."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from neurogym_fast._base.errors import check_number, unknown_name
from neurogym_fast._base.layers import tasks_in
from neurogym_fast._batch.executor import Executor
from neurogym_fast._compiler.state import decode
from neurogym_fast._task.helpers import SLACK

Periods = str | Iterable[str]


def common_dt(*envs: Any) -> float | None:
    """Return the `dt` that all tasks in these envs share, or None."""
    values = {task.dt for env in envs for task in tasks_in(env)}
    return values.pop() if len(values) == 1 else None


def present_dt(executor: Executor) -> float | None:
    """As `common_dt`, for the tasks of all columns. An edited number is in their state, not in a template."""
    slots, values = executor.state.slots, set()
    for group in executor.groups:
        template = group.template
        for task in tasks_in(template.env):
            slot = slots.slots.get((*template.paths[id(task)], "dt"))
            if slot is None:
                values.add(task.dt)
                continue
            _, firsts = np.unique(slots.initial[group.rows, slot.place], return_index=True)
            values |= {decode(*slot.read(slots.initial[row]), template) for row in group.rows[firsts]}
    return values.pop() if len(values) == 1 else None


def timed_periods(env: Any) -> frozenset[str]:
    """Return the names in `timing`, which are no misspelling even where a batch lacks such a period."""
    return frozenset(name for task in tasks_in(env) for name in task.timing or ())


class PeriodMasks:
    dt: float | None
    _known_periods: frozenset[str]

    @property
    def mask(self) -> np.ndarray:
        raise NotImplementedError

    @property
    def _clock(self) -> np.ndarray:
        """Each step's number within its trial. It broadcasts to the shape of `mask`."""
        raise NotImplementedError

    def _per_step(self, values: np.ndarray) -> np.ndarray:
        """Spread a whole number for each trial over its steps, likewise."""
        raise NotImplementedError

    def _edges(self) -> tuple[dict[str, np.ndarray], dict[str, np.ndarray]]:
        """Return the starts and the ends of the periods in each trial."""
        raise NotImplementedError

    def _within(self, name: str, caller: str, most: int | None = None) -> np.ndarray:
        """Return True at the steps of a period, or at no more than its first `most`."""
        starts, ends = self._edges()
        if name not in starts:
            if name in self._known_periods:
                return np.zeros(self.mask.shape, bool)
            known = [*starts, *sorted(self._known_periods - starts.keys(), key=str)]
            raise unknown_name("period", name, caller, "the task", known)
        first = self._per_step(starts[name])
        inside = (self._clock >= first) & (self._clock < self._per_step(ends[name]))
        return inside if most is None else inside & (self._clock < first + most)

    def period_mask(self, period: Periods) -> np.ndarray:
        """Return True at the steps of a period, or of any of several."""
        found = np.zeros(self.mask.shape, bool)
        for name in period if isinstance(period, Iterable) and not isinstance(period, str) else [period]:
            found = found | self._within(name, "period_mask")
        return found

    def loss_weights(
        self,
        weights: Mapping[str, float] | None = None,
        *,
        default: float = 1.0,
        grace: Mapping[str, float] | None = None,
    ) -> np.ndarray:
        """Return a float32 weight for each step, which is 0 in any padding.

        Args:
            weights: The weight of each of some periods. Where they overlap, the last one listed holds.
            default: The weight of all other steps.
            grace: For some periods, the milliseconds after their start in which steps have no weight.
        """
        check_number("default", default, allow_zero=True)
        found = self.mask * np.float32(default)
        where = found.__array_namespace__().where  # JAX's, for a batch that has passed through it
        for name, weight in _by_period("weights", weights).items():
            found = where(self._within(name, "loss_weights"), np.float32(weight), found)
        for name, time in _by_period("grace", grace).items():
            if self.dt is None:
                raise ValueError(
                    "grace is in milliseconds, but these tasks differ in dt. Give them the same."
                )
            steps = min(math.ceil(time / self.dt - SLACK), 1 << 30)
            found = where(self._within(name, "loss_weights", steps), np.float32(0), found)
        return found


def _by_period(argument: str, table: Any) -> Mapping[str, float]:
    if table is not None and not isinstance(table, Mapping):
        raise TypeError(
            f"{argument} must be a dict by period, such as {{'decision': {table!r}}}, not {table!r}."
        )
    for name, value in (table or {}).items():
        check_number(f"{argument}[{name!r}]", value, allow_zero=True)
    return table or {}
