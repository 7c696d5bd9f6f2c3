"""The outermost layer of an env whose steps are compiled. Its methods are the entries of the program."""

from typing import Any

import gymnasium as gym
import numpy as np

from neurogym_fast._compiler.stepping.calls import TrialCall, apply_waiting
from neurogym_fast._compiler.stepping.decoding import Clock
from neurogym_fast._task.hidden_step import resetting
from neurogym_fast._task.old_gym_results import as_pair
from neurogym_fast._template.template import Copy
from neurogym_fast.core import TrialEnv
from neurogym_fast.vector._details import first_info
from neurogym_fast.vector._episode_ends import as_truncated, recording_wrappers
from neurogym_fast.vector._layers import first_ob, has_plain_reset, move_to_next_trial


class Driver(gym.Wrapper):
    """Takes over an env, which must not be used elsewhere.

    Attributes:
        calls: What stands in for `new_trial` in each layer from which tasks take their trials.
        carries_on: Whether an episode that a limit has ended is followed by the next trial, without a reset.
        waiting: Settings of wrappers, which take effect once the step that ends the present trial is over.
    """

    env: Any
    clock: Clock

    def __init__(self, env: Any, max_steps: int | None, max_trials: int | None) -> None:
        super().__init__(env)
        self.has_trials, self.carries_on = isinstance(env.unwrapped, TrialEnv), has_plain_reset(env)
        tops = {id(top): top for each in Copy.of(env).layers if (top := vars(each).get("_top")) is not None}
        self.calls = tuple(TrialCall(top, entry) for entry, top in enumerate(tops.values()))
        for call in self.calls:
            call.layer.__dict__["new_trial"] = call
        self.waiting: Any = None
        self.max_steps, self.max_trials = max_steps or np.inf, max_trials or np.inf
        self.steps = self.trials = 0
        wrappers = recording_wrappers(env) if (max_steps or max_trials) and not self.carries_on else []
        self.reports = tuple(_ReportingLimits(wrapper.env, self) for wrapper in wrappers)

    def _holders(self) -> tuple[Any, ...]:
        return self, *self.calls

    def set_clock(self, clock: Clock) -> None:
        for holder in self._holders():
            holder.clock = clock

    def step(self, action: Any) -> Any:
        result = self._counted_step(action) if self.reports else self.env.step(action)
        if self.waiting is not None and result[4].get("new_trial"):
            apply_waiting(self)
        return result

    def _counted_step(self, action: Any) -> Any:
        for report in self.reports:
            report.calls = 0
        result = self.env.step(action)
        for report in self.reports:
            report.calls = None
        self.steps += 1
        self.trials += bool(result[4].get("new_trial"))
        return result

    def begin(self, options: dict[str, Any] | None = None) -> Any:
        """Reset the env, without the step that NeuroGym takes there."""
        for holder in self._holders():
            if holder.waiting is not None:
                apply_waiting(holder)
        self.steps = self.trials = 0
        options = (options or {}) | ({"no_step": True} if self.has_trials else {})
        ob, info = as_pair(self.reset_inside(options))
        return ob, info | first_info(self.env)

    def reset_inside(self, options: dict[str, Any]) -> Any:
        with resetting(self, options):
            return self.env.reset(seed=None, options=options or None)

    def carry_on(self) -> Any:
        """Begin an episode with the next trial."""
        if move_to_next_trial(self.env) and self.waiting is not None:
            apply_waiting(self)
        return first_ob(self.env), first_info(self.env)


class _ReportingLimits:
    """Stands in for the `step` of an env directly inside a wrapper, as `_episode_ends` describes."""

    def __init__(self, env: Any, driver: Driver) -> None:
        self.env, self.driver, self.replaced = env, driver, vars(env).get("step")
        self.calls: int | None = None  # in this step of the vector env
        self.repeats = 1
        vars(env)["step"] = self

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        env, driver = self.env, self.driver
        result = (
            type(env).step(env, *args, **kwargs) if self.replaced is None else self.replaced(*args, **kwargs)
        )
        if self.calls is None:
            return result
        self.calls += 1
        self.repeats = max(self.repeats, self.calls)
        if (self.calls == self.repeats and driver.steps + 1 >= driver.max_steps) or (
            driver.trials + 1 >= driver.max_trials and result[-1].get("new_trial")
        ):
            return as_truncated(result)
        return result
