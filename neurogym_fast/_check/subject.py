"""The task under check, and copies of it that leave the user's own as it is."""

from types import MethodType
from typing import Any

import gymnasium as gym

from neurogym_fast._base.errors import Notices
from neurogym_fast._base.layers import inner_envs, tasks_in
from neurogym_fast._datasets.resolver import as_env
from neurogym_fast._template.template import Copy
from neurogym_fast.core import TrialEnv
from neurogym_fast.utils._collection_names import task_titles
from neurogym_fast.wrappers.monitor import Monitor


class Subject:
    """A task as the user has given it.

    Attributes:
        can_rebuild: Whether its `__init__` can run again, because it was given by a name or a class.
        titles: The names of the tasks, if it is a collection.
        steps: Whether it has a `_step` or a step rule. A task for supervised learning needs neither.
    """

    def __init__(self, task: Any, env_kwargs: dict[str, Any] | None, seed: int) -> None:
        self._task, self._env_kwargs, self.seed = task, env_kwargs, seed
        env = as_env(task, env_kwargs)
        if not isinstance(env, gym.Env):
            raise TypeError(
                f"task must be an id, a collection's name, a list, a class or an env, not {task!r}."
            )
        self._env = env
        parts = task if isinstance(task, list | tuple) else [task]
        self.can_rebuild = not any(isinstance(part, gym.Env) for part in parts)
        self.titles = task_titles(env)
        self.steps = all(map(_can_step, tasks_in(env)))
        while len(inner := inner_envs(env)) == 1:
            env = inner[0]
        self.name = task if isinstance(task, str) else type(env).__name__

    def copy(self) -> Any:
        return copy_of(self._env)

    def rebuild(self) -> Any:
        return copy_of(as_env(self._task, self._env_kwargs))


def copy_of(env: Any) -> Any:
    copy = Copy.of(env).clone()
    for layer in copy.layers:
        if "_notices" in vars(layer):  # which copies share, so that the user's env would never warn
            layer._notices = Notices()
        if isinstance(layer, Monitor):  # it would write these trials into the user's folder
            layer._for_batches()
            vars(layer)["step"] = MethodType(gym.Wrapper.step, layer)
    return copy.env


def _can_step(task: Any) -> bool:
    if not isinstance(task, TrialEnv) or task.step_rule is not None or "_step" in vars(task):
        return True
    return type(task)._step is not TrialEnv._step or type(task).step is not TrialEnv.step
