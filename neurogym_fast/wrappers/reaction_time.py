"""Responses during the stimulus."""

import math
import numbers
from typing import Any

from neurogym_fast._base.errors import UnknownNameError
from neurogym_fast._task.helpers import snap
from neurogym_fast.core import TrialEnv
from neurogym_fast.wrappers._base import StepWrapper, described
from neurogym_fast.wrappers.combine import Combine

__all__ = ["ReactionTime"]


class ReactionTime(StepWrapper):
    """Lets the agent respond from the second step of the stimulus on.

    On a trial's first step, the "decision" period is stretched back and the stimulus steps get its label.
    When a trial ends, `info["tr_dur"]` is the index of its last step. `new_trial` alone, and therefore a
    `Dataset`, gives the task's usual trials.

    Args:
        env: A task with the periods "stimulus" and "decision".
        urgency: Added to the reward at every step. Make it negative to favour quick responses.
        end_on_stimulus: End the trial with the stimulus. Otherwise it keeps its length.
    """

    metadata = described("Lets the agent respond while the stimulus is still on.")

    urgency: float
    end_on_stimulus: bool
    tr_dur: int

    def __init__(self, env: Any, urgency: float = 0.0, end_on_stimulus: bool = True) -> None:
        super().__init__(env)
        if not isinstance(self.unwrapped, TrialEnv):
            raise TypeError(f"ReactionTime wraps a TrialEnv, not {env!r}.")
        if not isinstance(urgency, numbers.Real) or not math.isfinite(urgency):
            error = ValueError if isinstance(urgency, numbers.Real) else TypeError
            raise error(f"urgency must be a finite number such as -0.01, not {urgency!r}.")
        self.urgency = urgency
        self.end_on_stimulus = end_on_stimulus
        self.tr_dur = 0

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        """Take a step of the task, in which an early response counts."""
        env = self.env
        outer = env.unwrapped
        task = outer._main_task() if isinstance(outer, Combine) else outer
        index = outer.t_ind
        # A wrapper inside may have taken the trial's first step unseen.
        is_new = task.t_ind == 0 or index != self.tr_dur or not _is_open(task)
        if is_new and (task.num_tr or task.trial is not None):
            self._open_early(task)
        ob, reward, terminated, truncated, info = env.step(action)
        if info.get("new_trial"):
            info["tr_dur"], self.tr_dur = index, 0
        else:
            self.tr_dur = outer.t_ind
        return ob, reward + self.urgency, terminated, truncated, info

    def _open_early(self, task: Any) -> None:
        name = type(task).__name__
        if "stimulus" not in task.start_t or "decision" not in task.start_t:
            raise _MissingPeriodError(
                f"ReactionTime needs the periods 'stimulus' and 'decision', but {name} has "
                f"{', '.join(task.start_t) or 'none'}."
            )
        if task.start_ind["decision"] >= len(getattr(task, "gt", ())):
            raise _MissingPeriodError(
                f"ReactionTime needs a label in the period 'decision', but {name} has none at dt={task.dt}. "
                "Set the ground truth there, and make the period last at least one step."
            )
        label = task.gt[task.start_ind["decision"]]
        task.gt[task.start_ind["stimulus"] + 1 : task.end_ind["stimulus"]] = label
        task.start_t["decision"] = _opening(task)
        if self.end_on_stimulus:
            task.tmax = task.end_t["stimulus"]


def _opening(task: Any) -> Any:
    return snap(task.start_t["stimulus"] + task.dt, task.dt)


def _is_open(task: Any) -> bool:
    return "stimulus" in task.start_t and task.start_t.get("decision") == _opening(task)


class _MissingPeriodError(UnknownNameError, AttributeError):
    """NeuroGym raises KeyError or AttributeError for a task that does not fit, so this is both."""
