"""Trials for every combination of some conditions."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from neurogym_fast._base.errors import check_count, check_fits
from neurogym_fast._datasets.resolver import EnvSource
from neurogym_fast._datasets.sampling import sample_trials
from neurogym_fast._datasets.trial_batch import TrialBatch
from neurogym_fast._task.helpers import NUMBER
from neurogym_fast.analysis._noise import noise_free_trials


def sample_grid(
    env: EnvSource,
    grid: Mapping[str, Any],
    repeats: int = 1,
    *,
    noise: bool = True,
    seed: int | None = None,
    env_kwargs: dict[str, Any] | None = None,
    threads: int | None = None,
    batch_first: bool = False,
) -> TrialBatch:
    """Draw `repeats` trials for each combination of levels. Other arguments follow `sample_trials`.

    The last key changes fastest, and the repeats of a combination are neighbours. So the axis of trials can
    be reshaped to (levels of the first key, ..., levels of the last, repeats).

    Args:
        grid: For some keywords of `new_trial`, a list, a range or an array of levels. Any other value, a
            tuple too, holds for all trials. The task draws the other conditions as usual.
        repeats: The trials for each combination.
        noise: False gives the same trials without their noise, as `noise_free_trials` does.
    """
    if not isinstance(grid, Mapping):
        raise TypeError(f"grid must be a dict of levels, such as {{'coh': [0, 10, 20]}}, not {grid!r}.")
    axes = {name: levels for name, levels in grid.items() if _has_levels(levels)}
    if empty := [name for name, levels in axes.items() if not len(levels)]:
        raise ValueError(f"grid[{empty[0]!r}] has no levels.")
    count = run = check_count("repeats", repeats) * math.prod(map(len, axes.values()))
    check_fits(16 * count * (len(axes) + 1), f"A grid of {count:,} trials", "Use fewer levels or repeats.")
    conditions = dict(grid)
    for name, levels in axes.items():
        run //= len(levels)
        places = np.arange(count) // run % len(levels)
        levels = np.asanyarray(levels) if hasattr(levels, "__array__") else levels
        if isinstance(levels, np.ndarray) or all(isinstance(each, NUMBER) for each in levels):
            conditions[name] = np.asanyarray(levels)[places]
        else:
            conditions[name] = [levels[i] for i in places.tolist()]
    draw = sample_trials if noise else noise_free_trials
    return draw(
        env, count, seed=seed, env_kwargs=env_kwargs, threads=threads, batch_first=batch_first, **conditions
    )


def _has_levels(value: Any) -> bool:
    return isinstance(value, list | range) or (hasattr(value, "__array__") and np.ndim(value) > 0)
