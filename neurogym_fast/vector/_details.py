"""What `make_vec(details=True)` adds to `info`. It is an ordinary wrapper, which each engine steps."""

from typing import Any

import numpy as np

from neurogym_fast._base.layers import first_with
from neurogym_fast._batch.describing import schedule_of
from neurogym_fast._batch.metadata import TASK_INDEX
from neurogym_fast.core import TrialEnv, TrialWrapper


class Details(TrialWrapper):
    """Reports the "period" that the env is in, and the "conditions" of a trial that has just ended."""

    def __init__(self, env: Any) -> None:
        if not isinstance(env.unwrapped, TrialEnv):
            raise TypeError(f"details=True needs a task with trials, not {type(env.unwrapped).__name__}.")
        super().__init__(env)
        self._finished: Any = None
        self._reported: Any = None  # what `new_trial` has returned, if that is not the task's own dict

    def new_trial(self, **kwargs: Any) -> Any:
        task: Any = self.unwrapped
        trial = task.trial if self._reported is None else self._reported
        self._finished = {}
        for key, value in trial.items() if isinstance(trial, dict) else ():
            self._finished[key] = value.copy() if isinstance(value, (np.ndarray, list)) else value
        if (schedule := schedule_of(self.env)) is not None:
            self._finished[TASK_INDEX] = schedule.i_env % len(schedule.envs)
        task._duration = {}  # unlike `start_t`, it then has only the periods of the task's next trial
        trial = first_with(self.env, "new_trial").new_trial(**kwargs)
        task = self.unwrapped
        self._reported = None if trial is task.trial else trial
        return trial

    def step(self, action: Any) -> tuple[Any, ...]:
        ob, reward, terminated, truncated, info = self.env.step(action)
        info = {**info, "period": self._period()}
        if info.get("new_trial"):
            info["conditions"] = self._finished
        return ob, reward, terminated, truncated, info

    def _period(self) -> str:
        """Of periods that overlap, the one that was added last counts."""
        task: Any = self.unwrapped
        for name in reversed(list(task._duration)):
            if task.start_t[name] <= task.t < task.end_t[name]:
                return name
        return ""


def first_info(env: Any) -> dict[str, Any]:
    """Return what a vector env adds to the info at the start of an episode."""
    return {"period": env._period()} if isinstance(env, Details) else {}
