"""Watching a task's helpers for what they round away: whole periods, and the fractions of labels."""

from collections.abc import Callable
from typing import Any

import numpy as np

from neurogym_fast._base.layers import tasks_in
from neurogym_fast._check.report import brief
from neurogym_fast._task import helpers
from neurogym_fast._template.template import Copy
from neurogym_fast.core import TrialEnv

Fault = tuple[str, Any, str]  # its kind, what sets it apart from others of that kind, and the message


class RoundingWatch:
    """Stands between the tasks of an env and their helpers. The trials stay the same."""

    def __init__(self, env: Any) -> None:
        self._scheduled = {id(task) for task in tasks_in(env)}
        self._found: list[tuple[Any, Fault]] = []
        for task in Copy.of(env).layers:
            if isinstance(task, TrialEnv):
                for watch in (self._sample_time, self._add_period, self._set_groundtruth):
                    name = watch.__name__[1:]
                    vars(task)[name] = watch(task, getattr(task, name))

    def take(self, current: Any) -> list[Fault]:
        """Return the faults since the last call. Trials that a reset draws of other tasks do not count."""
        found, self._found = self._found, []
        return [fault for task, fault in found if task is current or id(task) not in self._scheduled]

    def _empty(self, task: Any, period: str, duration: Any) -> None:
        message = (
            f"Period {period!r} should last {brief(duration)} ms, but has no steps at "
            f"dt={brief(task.dt)}, so its inputs and labels never appear. Lower dt, or lengthen it."
        )
        self._found.append((task, ("empty-period", period, message)))

    def _sample_time(self, task: Any, original: Callable[..., Any]) -> Callable[..., Any]:
        def sample_time(period: Any) -> Any:
            wanted = timing = task.timing.get(period)

            def draw() -> Any:
                nonlocal wanted
                return (wanted := helpers._draw_duration(task, period, timing))

            if (
                timing is None
                or isinstance(timing, helpers.NUMBER)
                or type(task).sample_time is not TrialEnv.sample_time
            ):
                duration = original(period)
            else:
                task.timing[period] = draw
                try:
                    duration = original(period)
                finally:
                    task.timing[period] = timing
            if isinstance(wanted, helpers.NUMBER) and wanted > 0 and duration == 0:
                self._empty(task, period, wanted)
            return duration

        return sample_time

    def _add_period(self, task: Any, original: Callable[..., Any]) -> Callable[..., Any]:
        def add_period(period: Any, *args: Any, **kwargs: Any) -> Any:
            result = original(period, *args, **kwargs)  # which calls this again for each of a list
            is_empty = isinstance(period, str) and task.start_ind.get(period, 0) == task.end_ind.get(period)
            if is_empty and task._duration.get(period, 0) > 0:
                self._empty(task, period, task._duration[period])
            return result

        return add_period

    def _set_groundtruth(self, task: Any, original: Callable[..., Any]) -> Callable[..., Any]:
        def set_groundtruth(value: Any, *args: Any, **kwargs: Any) -> Any:
            result, given = original(value, *args, **kwargs), np.asarray(value)
            if given.dtype.kind == "f" and task.gt.dtype.kind in "iu" and np.any(given % 1 != 0):
                message = (
                    f"The label {brief(value)} is cut to a whole number, since the actions are "
                    f"{task.action_space}. Give it a Box of actions, or whole labels."
                )
                self._found.append((task, ("bad-label", "cut", message)))
            return result

        return set_groundtruth
