"""Pieces that many built-in tasks share."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from neurogym_fast._base.errors import check_number
from neurogym_fast._task.helpers import NUMBER, SLACK, count_steps
from neurogym_fast._task.stepping import read_action
from neurogym_fast.core import Trial, TrialEnv
from neurogym_fast.utils import spaces


def _size(name: dict[str, Any]) -> int:
    return 1 + max(int(np.max(places)) for places in name.values())


def inputs(**name: Any) -> spaces.Box:
    """Return an unbounded observation space with exactly the channels that are named."""
    return spaces.Box(-np.inf, np.inf, shape=(_size(name),), name=name)


def unnamed_inputs(size: int) -> spaces.Box:
    """Return an unbounded observation space of `size` channels."""
    return spaces.Box(-np.inf, np.inf, shape=(size,))


def actions(**name: Any) -> spaces.Discrete:
    """Return a discrete action space with exactly the actions that are named."""
    return spaces.Discrete(_size(name), name=name)


def action_index(action: Any, space: Any) -> int:
    """Return an action of a discrete space as an int, or raise an error that says why it is none."""
    if type(action) is int and 0 <= action < int(space.n):
        return action
    value = action if isinstance(action, (int, np.integer)) else read_action(action, space)
    if not 0 <= value < space.n or value % 1:
        raise ValueError(f"The action must be a whole number from 0 to {space.n - 1}, not {action!r}.")
    return int(value)


def check_probabilities(name: str, values: Any) -> None:
    """Raise unless `values` is a probability or a list of them."""
    array = np.asarray(values)
    if array.dtype.kind not in "biuf" or not np.all((array >= 0) & (array <= 1)):
        raise ValueError(f"{name} takes probabilities from 0 to 1, not {values!r}.")


def on_grid(keywords: dict[str, Any], dt: float, *durations: str) -> dict[str, Any]:
    """Round the `durations` among `keywords` down to whole steps, as drawn durations are."""
    for name in durations:
        if name in keywords:
            check_number(name, keywords[name], allow_zero=True)
            keywords[name] = count_steps(keywords[name], dt) * dt
    return keywords


def durations(task: TrialEnv, periods: Sequence[str], trial: Trial, but: Sequence[str] = ()) -> Any:
    """Return the `duration` for `add_period`: the milliseconds that keywords have put in `trial`, or None.

    They are rounded down to whole steps, in `trial` too. `but` names periods whose key means something else.
    """
    for name in periods:  # wrappers pass keywords in every trial, and this is the quickest way to none
        if name in trial:
            break
    else:
        return None
    given = [name for name in periods if name not in but and isinstance(trial.get(name), NUMBER)]
    for name in given:
        if 0 < trial[name] < task.dt * (1 - SLACK):
            task._notices.warn(f"The keyword {name} is less than dt={task.dt}, so its period has zero steps.")
    on_grid(trial, task.dt, *given)
    return [trial[name] if name in given else None for name in periods]


def settle(task: TrialEnv, trial: Trial, given: Trial, name: str, value: Any) -> None:
    """Record a value that follows from other keywords, and warn if it was given as another."""
    if name in given and not np.array_equal(given[name], value):
        task._notices.warn(f"The keyword {name} contradicts the other keywords, which win. Leave it out.")
    trial[name] = value


class TimedTask(TrialEnv):
    """A task whose answer is a moment in time, for the step rule `RespondOnTime`."""

    def __init__(self, dt: float, prod_margin: float) -> None:
        super().__init__(dt=dt)
        check_number("prod_margin", prod_margin, allow_zero=True)
        self.prod_margin = prod_margin
        self.abort = False
        self.target_time = self.tolerance = 0.0

    def _expect_response(self, interval: float, after: str) -> None:
        """Put the target `interval` milliseconds after the end of a period, rounded down to a step."""
        self.target_time = self.end_t[after] + count_steps(interval, self.dt) * self.dt
        self.tolerance = self.prod_margin * interval + 25

    def _add_production(self, interval: float) -> None:
        """Follow "set" by a period of twice `interval`, with the target and the label in its middle."""
        if 2 * interval < self.dt:
            raise ValueError(f"The interval to produce, {interval} ms, is too short for dt={self.dt}.")
        self.add_period("production", duration=2 * interval, after="set")
        self._expect_response(interval, after="set")
        self.view_groundtruth("production")[count_steps(interval, self.dt)] = 1
