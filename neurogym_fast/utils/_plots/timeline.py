"""What a plot of steps shows, as plain arrays. Anything that can fill a Timeline can be drawn."""

import numbers
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import numpy as np


@dataclass
class Timeline:
    """Consecutive steps. Row i of every array belongs to step i.

    Attributes:
        ob: What the agent saw: (steps, channels), or images.
        actions: Its answer to that row of `ob`. Like `gt`, it becomes (steps, components), or None.
        performance: NaN, or -1, except where a trial ends.
        activity: A model's state, (steps, units).
        trial_starts: The rows, counted from 0, at which a trial begins.
        periods: For each step, the names of the periods that it lies in.
        env: Where the names of channels, actions and rewards come from: anything with spaces.
        channels: A name for each input, which serves if there is no env.
        tasks: In a collection, the name of each step's task.
        dt: Milliseconds per step, for an axis of time. With None, step i is drawn at x = i + 1.
        skipped: The steps that have passed before the first row. An axis of time counts them.
    """

    ob: Any
    actions: Any = None
    gt: Any = None
    rewards: Any = None
    performance: Any = None
    activity: Any = None
    trial_starts: Iterable[int] = ()
    periods: Sequence[tuple[str, ...]] = field(default_factory=list)
    env: Any = None
    channels: Sequence[str] = ()
    tasks: Sequence[str] = ()
    dt: float | None = None
    skipped: int = 0

    def __post_init__(self) -> None:
        self.ob = as_observations(self.ob)
        for name in ("actions", "gt", "rewards", "performance", "activity"):
            if (values := getattr(self, name)) is not None:
                setattr(self, name, _as_rows(name, values, len(self.ob)))
        if self.gt is not None and np.isnan(self.gt).all():
            self.gt = None
        self.trial_starts = sorted({int(row) for row in self.trial_starts if 0 < row < len(self.ob)})

    def x(self, row: Any) -> Any:
        """Return where a row begins on the horizontal axis. Add 0.5 to the row for its middle."""
        return row + 0.5 if self.dt is None else (row + self.skipped) * self.dt

    def trials(self) -> list[tuple[int, int]]:
        """Return the first row of each trial, and the row after its last."""
        return list(pairwise([0, *self.trial_starts, len(self.ob)]))

    def spans(self) -> list[tuple[str, int, int]]:
        """Return each stretch of a period as (name, first row, row after the last), in order of time."""
        spans: list[tuple[str, int, int]] = []
        running: dict[str, int] = {}  # places in `spans`
        starts = set(self.trial_starts)
        for row, names in enumerate(self.periods):
            running = {name: running[name] for name in names if name in running and row not in starts}
            for name in names:
                if name not in running:
                    running[name] = len(spans)
                    spans.append((name, row, row))
                spans[running[name]] = (name, spans[running[name]][1], row + 1)
        return spans

    def action_names(self) -> dict[str, list[int]]:
        """Return the named actions of the env."""
        named = getattr(getattr(self.env, "action_space", None), "name", None)
        if not isinstance(named, Mapping):
            return {}
        indices = {
            str(name): np.arange(self.env.action_space.n)[where]
            if isinstance(where, slice)
            else np.ravel(where)
            for name, where in named.items()
        }
        return {name: where.tolist() for name, where in indices.items() if where.dtype.kind in "iu"}

    def reward_names(self) -> dict[float, str]:
        """Return the name of each value in the env's `rewards`."""
        rewards = getattr(getattr(self.env, "unwrapped", None), "rewards", None)
        names: dict[float, str] = {}
        for name, value in rewards.items() if isinstance(rewards, Mapping) else ():
            if isinstance(value, numbers.Real):
                names.setdefault(float(value), str(name))
        return names


def as_observations(ob: Any) -> np.ndarray:
    """Return `ob` as a numeric array of one or more steps, with at least one more axis."""
    wanted = "ob must be numbers with shape (steps, channels) or (steps, height, width[, colours])"
    try:
        array = np.asarray(ob)
    except ValueError:
        raise ValueError(f"{wanted}, but its steps differ in shape.") from None
    if array.dtype.kind not in "biuf" or not 1 <= array.ndim <= 4 or array.size == 0:
        raise ValueError(f"{wanted}, not {array.dtype} with shape {array.shape}.")
    return array[:, None] if array.ndim == 1 else array


def _as_rows(name: str, values: Any, steps: int) -> np.ndarray:
    """Return floats of shape (steps, components), with NaN where a step has fewer or none."""
    try:
        rows = [np.asarray(np.nan if row is None else row, float).ravel() for row in values]
    except (TypeError, ValueError):
        raise ValueError(f"{name} must hold a number, or an array of numbers, for each step.") from None
    if len(rows) != steps:
        raise ValueError(f"{name} has {len(rows)} steps, but ob has {steps}.")
    table = np.full((steps, max(1, *map(len, rows))), np.nan)
    for target, row in zip(table, rows, strict=True):
        target[: len(row)] = row
    return table
