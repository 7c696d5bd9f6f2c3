"""The action that a task wants at its present step."""

from typing import Any

import gymnasium as gym
import numpy as np

from neurogym_fast._task.rules import ChooseByValue, Steer


def labels_are_actions(task: Any) -> bool:
    """False for a task whose ground truth is a target to steer to, although its actions are discrete."""
    return not (getattr(task, "_float_gt", False) and task.gt.dtype.kind == "f")


def correct_action(env: Any) -> Any:
    """Return the ground truth, or what the step rule pays best where that is no action. None if unknown."""
    task = env.unwrapped
    rule = getattr(task, "step_rule", None)
    if isinstance(rule, ChooseByValue):
        answers = not any(map(task.in_period, _listed(rule.hold))) and (
            rule.respond is None or any(map(task.in_period, _listed(rule.respond)))
        )
        return max(task.payoffs, key=task.payoffs.get) if answers else 0
    if getattr(task, "gt", None) is None or not hasattr(type(task), "gt_now"):
        return None
    label = task.gt_now
    if isinstance(rule, Steer):
        apart = (label - task.state + np.pi) % (2 * np.pi) - np.pi
        return 0 if abs(apart) <= rule.turn / 2 else 1 if apart > 0 else 2
    if not labels_are_actions(task) or np.shape(label) != env.action_space.shape:
        return None
    if isinstance(env.action_space, gym.spaces.Discrete):
        return int(label) if label % 1 == 0 and env.action_space.contains(int(label)) else None
    return np.array(label)


def _listed(periods: Any) -> list[str]:
    return [] if periods is None else [periods] if isinstance(periods, str) else list(periods)
