"""Small tools for writing tasks."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from neurogym_fast._engine.errors import check_count, check_number, suggestion, warn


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
            warn(
                f"Unknown key {key!r} in {name}; this task has {', '.join(defaults)}.{suggestion(key, defaults)}"
            )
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
