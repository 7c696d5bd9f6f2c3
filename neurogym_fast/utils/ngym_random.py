"""Distributions for the durations of periods."""

from collections.abc import Callable
from typing import Any

import numpy as np

from neurogym_fast._base.errors import check_number, suggestion
from neurogym_fast._random.random_state import FastRandomState, truncated_exponential
from neurogym_fast._task.helpers import trunc_exp

__all__ = ["TruncExp", "random_number_fn", "random_number_name", "trunc_exp"]

_DISTRIBUTIONS = ("uniform", "choice", "truncated_exponential", "constant")


class TruncExp:
    """An exponential distribution of mean `vmean`, cut to [vmin, vmax). Calling it draws a value.

    In a task's `timing` it follows the task's seed.

    Args:
        vmean: The mean before truncation.
        vmin: The smallest value.
        vmax: The bound from above. It is also the only value when `vmin >= vmax`.
        rng: The generator to draw from. By default it has its own.
    """

    def __init__(self, vmean: float, vmin: float = 0, vmax: float = np.inf, rng: Any = None) -> None:
        check_number("vmean", vmean)
        if np.isnan(vmin) or not vmax >= 0:
            raise ValueError(f"TruncExp needs a number as vmin and vmax >= 0, not {vmin!r} and {vmax!r}.")
        self.vmean, self.vmin, self.vmax = vmean, vmin, vmax
        self.rng = FastRandomState() if rng is None else rng

    def __repr__(self) -> str:
        return f"TruncExp({self.vmean}, {self.vmin}, {self.vmax})"

    def seed(self, seed: int | None = None) -> None:
        """Draw from a new generator with this seed."""
        self.rng = FastRandomState(seed)

    def __call__(self, *args: Any, **kwargs: Any) -> float:
        return truncated_exponential(self.rng, self.vmean, self.vmin, self.vmax)


def _check_distribution(dist: str) -> None:
    if dist not in _DISTRIBUTIONS:
        raise ValueError(
            f"Unknown distribution {dist!r}; there are {', '.join(_DISTRIBUTIONS)}."
            + suggestion(dist, _DISTRIBUTIONS)
        )


def random_number_fn(dist: str, args: Any, rng: Any) -> Callable[[], Any]:
    """Return a function that draws from the named distribution, with these arguments, using `rng`."""
    _check_distribution(dist)
    return {
        "uniform": lambda: rng.uniform(*args),
        "choice": lambda: rng.choice(args),
        "truncated_exponential": lambda: trunc_exp(rng, *args),
        "constant": lambda: args,
    }[dist]


def random_number_name(dist: str, args: Any) -> str:
    """Describe the named distribution in words."""
    _check_distribution(dist)
    if dist == "truncated_exponential":
        parts = zip(("truncated exponential with mean", "min", "max"), args, strict=False)
        return ", ".join(f"{label} {value}" for label, value in parts)
    if dist == "uniform":
        return f"uniform between {args[0]} and {args[1]}"
    return f"choice within {args}" if dist == "choice" else f"constant {args}"
