"""Telling the wrappers inside a vector env that one of its limits has ended an episode.

A wrapper that records episodes, such as Stable-Baselines3's Monitor, waits for `truncated` from the env that
it wraps. So that env's `step` reports it, as it would under Gymnasium's TimeLimit.
"""

from collections import Counter
from typing import Any

import gymnasium as gym
import numpy as np

from neurogym_fast._base.layers import layers_in
from neurogym_fast._task.old_gym_results import EitherLength


def recording_wrappers(env: Any) -> list[Any]:
    """Return the wrappers that could care where an episode ends."""
    return [
        layer
        for layer in layers_in(env)
        if isinstance(layer, gym.Wrapper)
        and not str(type(layer).step.__module__).startswith(("neurogym_fast.", "gymnasium.core"))
    ]


def as_truncated(result: Any) -> Any:
    """Return a step's result with the end of its episode, for a wrapper of either Gym."""
    return (
        EitherLength((*result[:3], True, result[4])) if len(result) == 5 else (*result[:2], True, result[3])
    )


class EpisodeEnds:
    """The limits of all envs. `steps` and `trials` are the vector env's own counts, which it keeps up.

    Attributes:
        calls: While the envs are stepped, how often each has been. None at other times, as in a reset.
    """

    def __init__(self, max_steps: int | None, max_trials: int | None, steps: Any, trials: Any) -> None:
        self.max_steps, self.max_trials = max_steps or np.inf, max_trials or np.inf
        self.steps, self.trials = steps, trials
        self.calls: Counter[_TruncatingStep] | None = None

    def report_in(self, env: Any, number: int) -> bool:
        """Let the wrappers of one env see the limits. Return whether it has any that could care."""
        wrappers = recording_wrappers(env)
        for wrapper in wrappers:
            vars(wrapper.env)["step"] = _TruncatingStep(wrapper.env, self, number)
        return bool(wrappers)


class _TruncatingStep:
    """Stands in for the `step` of an env directly inside a wrapper."""

    def __init__(self, env: Any, ends: EpisodeEnds, number: int) -> None:
        self.env, self.ends, self.number = env, ends, number
        self.replaced = vars(env).get("step")
        self.repeats = 1  # a wrapper that skips frames takes several steps for one of the vector env

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        env, ends = self.env, self.ends
        result = self.replaced(*args, **kwargs) if self.replaced else type(env).step(env, *args, **kwargs)
        if ends.calls is None:
            return result
        ends.calls[self] = call = ends.calls[self] + 1
        self.repeats = max(self.repeats, call)
        if (call == self.repeats and ends.steps[self.number] + 1 >= ends.max_steps) or (
            ends.trials[self.number] + 1 >= ends.max_trials and result[-1].get("new_trial")
        ):
            return as_truncated(result)
        return result
