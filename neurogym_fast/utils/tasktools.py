"""Small tools for writing tasks."""

from collections import OrderedDict
from collections.abc import Mapping
from typing import Any

import numpy as np

from neurogym_fast._base.errors import check_count, check_number, suggestion, unknown_name, warn
from neurogym_fast._base.lazy import lazy_names as _lazy_names
from neurogym_fast._task.helpers import count_steps
from neurogym_fast.utils.ngym_random import _check_distribution


def with_defaults(name: str, given: Mapping[str, Any] | None, /, **defaults: Any) -> dict[str, Any]:
    """Return `defaults` updated by `given`, with a warning for each key that the task does not use.

    Args:
        name: What the argument is called, such as "timing" or "rewards".
        given: The user's entries, or None.
        **defaults: The task's own entries.
    """
    if not given:
        return defaults
    if not isinstance(given, Mapping):
        raise TypeError(f"{name} must be a dict with keys among {', '.join(defaults)}, not {given!r}.")
    for key in given:
        if key not in defaults:
            known = ", ".join(defaults)
            warn(f"Unknown key {key!r} in {name}; this task has {known}.{suggestion(key, defaults)}")
    return {**defaults, **given}


def noise_per_step(sigma: Any, dt: float) -> Any:
    """Turn noise per square-root millisecond into the standard deviation at each step of `dt`."""
    for value in np.ravel(sigma).tolist():
        check_number("sigma", value, allow_zero=True)
    return sigma / np.sqrt(dt)


def ring(dim_ring: int) -> np.ndarray:
    """Return `dim_ring` angles, evenly spaced around the circle from 0."""
    return np.linspace(0, 2 * np.pi, check_count("dim_ring", dim_ring), endpoint=False)


def circular_dist(original_dist: Any) -> Any:
    """Return the distance around the circle for a difference of angles between -2π and 2π."""
    direct = abs(original_dist)
    return np.minimum(direct, 2 * np.pi - direct)


def to_map(*args: Any) -> OrderedDict[Any, int]:
    """Number some names from 0. They come as separate arguments or as one list."""
    names = args[0] if args and isinstance(args[0], list) else args
    return OrderedDict((name, position) for position, name in enumerate(names))


def get_idx(t: Any, start_end: Any) -> list[Any]:
    """Return the positions of the times in `t` that lie in [start, end)."""
    times = np.asarray(t)
    return list(np.flatnonzero((times >= start_end[0]) & (times < start_end[1])))


def get_periods_idx(dt: float, periods: Mapping[str, Any]) -> tuple[np.ndarray, dict[str, list[Any]]]:
    """Return the times from 0 to `periods["tmax"]`, and the positions in each other (start, end) entry."""
    check_number("dt", dt)
    if "tmax" not in periods:
        raise unknown_name("key", "tmax", "get_periods_idx", "periods", periods)
    times = np.linspace(0, periods["tmax"], count_steps(periods["tmax"], dt) + 1)
    return times, {name: get_idx(times, span) for name, span in periods.items() if name != "tmax"}


def minmax_number(dist: str, args: Any) -> tuple[Any, Any]:
    """Return the bounds of the distribution that `random_number_fn` makes from these arguments."""
    _check_distribution(dist)
    if dist == "truncated_exponential":
        bounds = [*args[1:3], *(0, np.inf)[len(args) - 1 :]]
    elif dist == "choice":
        bounds = [np.min(args), np.max(args)]
    else:
        bounds = args if dist == "uniform" else [args, args]
    return bounds[0], bounds[1]


def divide(x: Any, y: Any) -> Any:
    """Return x / y, or 0 where `y` is 0 or the result is NaN."""
    if y == 0:
        return 0
    ratio = x / y
    return 0 if np.isnan(ratio) else ratio


def correct_2AFC(perf: Any) -> tuple[Any, Any]:
    """Return the share of trials with a decision, and the share of decisions that were correct.

    Args:
        perf: An object with the counts `n_trials`, `n_decision` and `n_correct`.
    """
    return divide(perf.n_decision, perf.n_trials), divide(perf.n_correct, perf.n_decision)


def compute_perf(perf: float, reward: float, num_tr_perf: int, tr_perf: bool) -> tuple[float, int]:
    """If `tr_perf`, add `reward` to `perf`, a mean over `num_tr_perf` trials. Return mean and count."""
    if not tr_perf:
        return perf, num_tr_perf
    count = num_tr_perf + 1
    return perf + (reward - perf) / count, count


__getattr__, __dir__ = _lazy_names(
    __name__,
    {},
    older={
        name: f"utils.ngym_random:{name}" for name in ("random_number_fn", "random_number_name", "trunc_exp")
    },
)
