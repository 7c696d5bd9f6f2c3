"""What `Monitor` gives for a vector env."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import gymnasium as gym
import numpy as np

from neurogym_fast._runtime.trial_log import TrialLog
from neurogym_fast.utils import _monitor_files as files
from neurogym_fast.wrappers._monitor_folder import RunFolder

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from neurogym_fast.config import Config

_VectorWrapper: Any = getattr(gym.vector, "VectorWrapper", None) or gym.vector.VectorEnvWrapper  # type: ignore[attr-defined]


class VectorMonitor(_VectorWrapper):
    """Saves a row for each trial that ends in any env. A file has `interval` trials or steps of each.

    Attributes:
        num_tr: The number of trials recorded, in all envs together.
    """

    def __init__(self, env: Any, config: Config) -> None:
        super().__init__(env)
        self.config, self._folder = config, RunFolder(config)
        config.monitor.save_dir = config.monitor.save_dir or self.save_dir
        self._log, self._saved, self._steps = TrialLog(env.num_envs), 0, 0
        by_steps = config.monitor.trigger == "step"
        self._most_steps = config.monitor.interval if by_steps else np.inf
        self._most_rows = np.inf if by_steps else config.monitor.interval * env.num_envs

    def __getattr__(self, name: str) -> Any:
        if name == "env" or name.startswith("_"):
            raise AttributeError(f"{type(self).__name__} has no attribute {name!r}")
        if name in ("state_dict", "load_state_dict"):
            return getattr(self.env, name) if name == "state_dict" else self._load_state_dict
        return getattr(self.env, name)

    def __reduce__(self) -> Any:
        raise TypeError(
            "A Monitor around a vector env cannot be copied. Copy its `env`, or use state_dict()."
        )

    def _load_state_dict(self, state: dict[str, Any]) -> None:
        self.env.load_state_dict(state)
        self._log.drop_trials(...)

    @property
    def save_dir(self) -> Path:
        """The folder that this run's files are in."""
        return self._folder.path

    @property
    def num_tr(self) -> int:
        return self._saved + self._log.rows

    @property
    def data(self) -> dict[str, np.ndarray]:
        """The trials not yet saved, as the next file will have them."""
        return {name: column.copy() for name, column in self._columns().items()}

    def _columns(self) -> dict[str, np.ndarray]:
        columns = self._log.parts().items()
        rows = self._log.rows
        return {str(name): _joined(parts, rows) for name, parts in columns if any(p[2].any() for p in parts)}

    def reset(self, *, seed: Any = None, options: dict[str, Any] | None = None) -> Any:
        """Reset the envs. The trials under way are dropped, and the finished ones are kept."""
        which = (options or {}).get("reset_mask", ...)
        result = self.env.reset(seed=seed, options=options)
        self._log.drop_trials(which)
        return result

    def step(self, actions: Any) -> Any:
        """Take a step in each env, and save a file if that completes an interval."""
        result = _, reward, terminated, truncated, info = self.env.step(actions)
        if "new_trial" in info:
            self._log.add(actions, reward, terminated, truncated, info)
        self._steps += 1
        if self._log.rows >= self._most_rows or self._steps >= self._most_steps:
            self._save()
        return result

    def close(self, **kwargs: Any) -> None:
        """Save the trials of the unfinished interval, and close the envs."""
        try:
            self._save()
        finally:
            self.env.close(**kwargs)

    def _save(self) -> None:
        if data := self._columns():
            self._folder.save_trials(data, self.num_tr, self.config.monitor.verbose)
            self._saved, self._steps = self.num_tr, 0
            self._log.clear()

    def plot_training_history(
        self, figsize: tuple[float, float] = (12, 6), save_fig: bool = True, plot_performance: bool = True
    ) -> Figure | None:
        """As for a single env."""
        return self._folder.plot_history(self.config.env.name, figsize, save_fig, plot_performance)


def _joined(parts: list[tuple[int, np.ndarray, np.ndarray]], rows: int) -> np.ndarray:
    """Return a column. Trials that lack a value have NaN among numbers, and else None."""
    values = [values if valid.all() else values[valid] for _, values, valid in parts]
    are_numbers = all(each.dtype.kind in "biuf" and each.shape[1:] == values[0].shape[1:] for each in values)
    if are_numbers and sum(map(len, values)) == rows:
        return values[0] if len(values) == 1 else np.concatenate(values)
    places = np.concatenate([first + np.flatnonzero(valid) for first, _, valid in parts])
    if are_numbers:
        column = np.full((rows, *values[0].shape[1:]), np.nan)
        column[places] = np.concatenate(values)
        return column
    found = dict(zip(places.tolist(), (row for each in values for row in each), strict=True))
    return files.as_column([found.get(row) for row in range(rows)])
