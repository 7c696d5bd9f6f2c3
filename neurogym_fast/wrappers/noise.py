"""Noise on the observations."""

from collections import deque
from typing import Any

import numpy as np

from neurogym_fast._base.errors import check_count, check_number
from neurogym_fast._base.layers import first_with, tasks_in
from neurogym_fast.utils import spaces
from neurogym_fast.wrappers._base import StepWrapper, described

__all__ = ["Noise"]


class Noise(StepWrapper):
    """Adds normal noise to each observation that `step` returns, and to those of a `Dataset`.

    The task's own `ob` stays as it is.

    Args:
        env: The task.
        std_noise: The standard deviation at each step, whatever `dt` is: one number, or one per input.
        perf_th: If given, `std_noise` adapts after each trial to hold the mean performance at this level,
            and `info` reports "std_noise" and "perf_mean". Seeding starts the adaptation again.
        w: The number of trials in that mean. Adaptation begins once there are as many.
        step_noise: How far `std_noise` moves after a trial.
    """

    metadata = described("Adds normal noise to the observations.")
    _per_trial = False

    def __init__(
        self,
        env: Any,
        std_noise: Any = 0.1,
        perf_th: float | None = None,
        w: int = 100,
        step_noise: float = 0.001,
    ) -> None:
        super().__init__(env)
        self.observation_space = space = _unbounded(env.observation_space)
        for value in np.ravel(std_noise).tolist():
            check_number("std_noise", value, allow_zero=True)
        try:
            np.broadcast_to(std_noise, space.shape)
        except ValueError:
            raise ValueError(
                f"std_noise must be one number or fit observations of shape {space.shape}, not {std_noise!r}."
            ) from None
        if perf_th is not None:
            check_number("perf_th", perf_th, allow_zero=True)
            if perf_th > 1:
                raise ValueError(f"perf_th must be a performance between 0 and 1, not {perf_th!r}.")
        check_number("step_noise", step_noise)
        self.std_noise = self._first_std = np.array(std_noise) if np.ndim(std_noise) else std_noise
        self.perf_th = perf_th
        self.w = check_count("w", w)
        self.step_noise = step_noise
        self._scores: deque[float] = deque(maxlen=self.w)

    def seed(self, seed: int | None = None) -> Any:
        """Seed the task, whose generator also draws the noise."""
        self._start_over()
        return first_with(self.env, "seed").seed(seed)

    def reset(
        self, seed: Any = None, options: dict[str, Any] | None = None, **more: Any
    ) -> tuple[Any, dict[str, Any]]:
        """Reset the task. A dict in first place is `options`, the only argument that NeuroGym takes here."""
        if isinstance(seed, dict):
            seed, options = None, seed
        return super().reset(seed, options, **more)

    def _start_over(self) -> None:
        if self.perf_th is not None:
            self.std_noise = self._first_std
            self._scores.clear()

    def new_trial(self, **kwargs: Any) -> Any:
        """Start a trial of the task."""
        trial = first_with(self.env, "new_trial").new_trial(**kwargs)
        if self._per_trial:
            task: Any = self.unwrapped
            if not task._ob_built:  # the task assigned `ob` itself, and add_randn would start from zeros
                task.ob = task.ob.copy()
                task._ob_built = True
            task.add_randn(0, self.std_noise)
        return trial

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        """Take a step, and add noise to its observation."""
        ob, reward, terminated, truncated, info = self.env.step(action)
        if self.perf_th is not None and info.get("new_trial"):
            self._adapt(self.perf_th, info)
        return self._noisy(ob), reward, terminated, truncated, info

    def _noisy(self, ob: Any) -> np.ndarray:
        task = self.unwrapped
        rng = getattr(task, "rng", None) or task.np_random
        noisy = ob + rng.normal(0, self.std_noise, np.shape(ob))
        return np.asarray(noisy, self.observation_space.dtype)

    _before_any_step = _noisy

    def _adapt(self, target: float, info: dict[str, Any]) -> None:
        self._scores.append(info["performance"])
        mean = sum(self._scores) / len(self._scores)
        if len(self._scores) == self._scores.maxlen:
            self.std_noise = np.maximum(self.std_noise + np.sign(mean - target) * self.step_noise, 0.0)
        info["perf_mean"], info["std_noise"] = mean, self.std_noise + 0.0

    def _arguments(self) -> dict[str, Any]:
        std = self.std_noise if self.perf_th is None else self._first_std
        return {"std_noise": std, "perf_th": self.perf_th, "w": self.w, "step_noise": self.step_noise}

    def _for_batches(self) -> None:
        if self.perf_th is not None:
            raise TypeError(
                f"Noise(perf_th={self.perf_th}) adapts to the agent's performance, and a Dataset takes no "
                "actions. Leave out perf_th, or step the env."
            )
        for task in tasks_in(self):
            space = task.observation_space
            if space.dtype.kind != "f":
                raise TypeError(
                    f"In a Dataset, Noise is added to the task's own `ob`, but that of {type(task).__name__} "
                    f"holds {space.dtype}. Give the task a float observation_space."
                )
        self._per_trial = True


def _unbounded(space: Any) -> Any:
    """Return a space that holds noisy observations from `space`."""
    if space.shape is None:
        raise ValueError(f"Noise needs observations that are arrays, not those of {space}.")
    is_float = space.dtype.kind == "f"
    if is_float and not (space.bounded_below.any() or space.bounded_above.any()):
        return space
    dtype = space.dtype if is_float else np.float32
    return spaces.Box(-np.inf, np.inf, getattr(space, "name", None), shape=space.shape, dtype=dtype)
