"""Wrappers that hold several tasks and run one at a time."""

import sys
from collections.abc import Mapping, Sequence
from types import FrameType
from typing import Any

import gymnasium as gym
import numpy as np

from neurogym_fast._base.layers import first_with, is_built_in, layers_in, tasks_in
from neurogym_fast._task.hidden_step import resetting
from neurogym_fast._task.old_gym_adapters import adapt
from neurogym_fast._task.stepping import pass_step
from neurogym_fast._task.uneven_info import note_uneven
from neurogym_fast.core import TrialEnv, TrialWrapper
from neurogym_fast.utils import spaces
from neurogym_fast.utils.scheduler import RandomBlockSchedule, RandomSchedule, _bounds_of
from neurogym_fast.wrappers._settings import TaskSettings
from neurogym_fast.wrappers._task_numbers import name_of, numbers_by_name, task_number

_STARTS_TRIALS = (TrialWrapper, TrialEnv)  # Gymnasium's own wrappers hide `new_trial`


class MultiEnvs(TaskSettings, TrialWrapper):
    """Holds several tasks, and runs the one chosen with `set_i`.

    Args:
        envs: The tasks.
        env_input: Append one input for each task, which is 1 during that task's trials.
    """

    step = pass_step

    def __init__(self, envs: Sequence[Any], env_input: bool = False) -> None:
        if isinstance(envs, gym.Env) or len(envs) == 0:
            raise ValueError(f"{type(self).__name__} needs a list of one or more tasks, not {envs!r}.")
        for env in envs:
            if not isinstance(getattr(env, "unwrapped", None), TrialEnv):
                raise TypeError(f"{type(self).__name__} holds tasks built by make(), not {env!r}.")
        super().__init__(envs[0])
        self.envs = envs
        self.i_env = 0
        self.env_input = env_input
        for task in tasks_in(self):
            task.set_top(self)
        adapt(layers_in(self))
        if env_input:
            width = _common_width(envs) + len(envs)
            dtype = envs[0].observation_space.dtype
            self.observation_space = spaces.Box(-np.inf, np.inf, shape=(width,), dtype=dtype)

    def seed(self, seed: int | None = None) -> None:
        """Give every task this seed."""
        for env in self.envs:
            first_with(env, "seed").seed(seed)

    def set_i(self, i: int) -> None:
        """Make task number `i` the current one."""
        self.env = self.envs[i]
        self.i_env = i

    def new_trial(self, **kwargs: Any) -> Any:
        """Start a trial of the current task."""
        trial = first_with(self.env, "new_trial").new_trial(**kwargs)
        if self.env_input:
            self._show_task()
        return trial

    def _show_task(self) -> None:
        layer = self.env
        while isinstance(layer, gym.Wrapper):  # batches show a wrapper's own `ob`
            if vars(layer).get("ob") is not None:
                self._add_task_input(layer)
            layer = layer.env
        self._add_task_input(layer)

    def _add_task_input(self, holder: Any) -> None:
        steps, width = holder.ob.shape
        ob = np.zeros((steps, width + len(self.envs)), holder.ob.dtype)
        ob[:, :width] = holder.ob
        ob[:, width + self.i_env % len(self.envs)] = 1
        holder.ob = ob

    def __str__(self) -> str:
        lines = [line for env in self.envs for line in str(env).splitlines()]
        return "\n\t".join([f"<{type(self).__name__}", *lines]) + "\n>"


class ScheduleEnvs(MultiEnvs):
    """Runs the task that a schedule picks for each trial, or the one that the keyword `task_index` names.

    Args:
        envs: The tasks.
        schedule: A schedule over `len(envs)` conditions, such as `RandomSchedule`.
        env_input: Append one input for each task, which is 1 during that task's trials.
    """

    _stays = False  # with the current task, whatever the schedule says
    _numbers: dict[str, int] | None = None  # of the tasks, by their names

    def __init__(self, envs: Sequence[Any], schedule: Any, env_input: bool = False) -> None:
        super().__init__(envs, env_input)
        if not callable(schedule):
            raise TypeError(f"schedule must be one such as RandomSchedule({len(envs)}), not {schedule!r}.")
        if getattr(schedule, "n", 0) > len(envs):
            raise ValueError(f"The schedule has {schedule.n} conditions, but there are {len(envs)} tasks.")
        self.schedule = schedule
        self.next_i_env = 0
        self._numbers = numbers_by_name(envs)

    @property
    def task_names(self) -> list[str]:
        """The id of each task, or else the name of its class, in the order of `task_index`."""
        return vars(self).get("task_names", [name_of(env) for env in self.envs])

    @task_names.setter
    def task_names(self, names: Any) -> None:
        vars(self)["task_names"] = names

    @property
    def task_weights(self) -> np.ndarray | None:
        """The probability of each task, or None if the schedule has no weights.

        Assign a number for each task, in any scale, or a dict by name or number in which those left out get
        zero. That holds from the next trial on.
        """
        if "task_weights" in vars(self):
            return vars(self)["task_weights"]
        bounds = getattr(self.schedule, "_bounds", None)
        return None if bounds is None else np.diff(bounds)

    @task_weights.setter
    def task_weights(self, weights: Any) -> None:
        if "task_weights" in vars(self) or _is_being_built(self):  # a subclass keeps its own under this name
            vars(self)["task_weights"] = weights
        else:
            self.schedule._bounds = self._bounds_for(weights)

    def _set_bounds(self, bounds: list[float] | None) -> None:
        self.schedule._bounds = bounds

    _next_bounds = property(fset=_set_bounds)  # for compiled steps, which leave the checks to Python

    def _bounds_for(self, weights: Any) -> list[float] | None:
        """Return what the schedule keeps of these weights."""
        is_random = isinstance(self.schedule, RandomSchedule | RandomBlockSchedule)
        if not is_random or not is_built_in(type(self.schedule).__call__):
            raise TypeError(
                "task_weights needs a RandomSchedule or a RandomBlockSchedule, "
                f"not {type(self.schedule).__name__}."
            )
        if isinstance(weights, Mapping):
            given = {self._number(task, "task_weights"): weight for task, weight in weights.items()}
            if len(given) < len(weights):
                raise ValueError(f"task_weights names a task twice: {weights!r}.")
            weights = [given.get(i, 0) for i in range(max(self.schedule.n - 1, *given, 0) + 1)]
        return None if weights is None else _bounds_of("task_weights", weights, self.schedule.n)

    def _number(self, task: Any, caller: str) -> int:
        return task_number(task, self.envs, self._numbers, caller)

    @property
    def _draws_ahead(self) -> bool:
        """With weights, a task is drawn when its trial begins, so that new weights hold at once."""
        return getattr(self.schedule, "_bounds", None) is None

    def seed(self, seed: int | None = None) -> None:
        """Give every task and the schedule this same seed, as NeuroGym does."""
        super().seed(seed)
        self.schedule.seed(seed)

    def set_i(self, i: int) -> None:
        """Make task number `i` the current one. As in NeuroGym, the next trial's is already drawn."""
        super().set_i(i)
        self.schedule.i = i

    def reset(
        self, seed: int | None = None, options: dict[str, Any] | None = None, **more: Any
    ) -> tuple[Any, dict[str, Any]]:
        """Reset the schedule and every task, and start a trial of the task that the schedule picks."""
        if seed is not None:
            self.seed(seed)
        self.schedule.reset()
        first = self.schedule()
        with resetting(self, {}):
            for i in [*(i for i in range(len(self.envs)) if i != first), first]:
                result = self._reset_one(i, options=options, **more)
        if seed is not None:
            for task in tasks_in(self):
                gym.Env.reset(task, seed=int(seed))
        tasks = tasks_in(self)
        note_uneven(tasks, [task.trial for task in tasks])
        return result

    def _reset_one(self, i: int, **arguments: Any) -> tuple[Any, dict[str, Any]]:
        self.set_i(i)
        self.next_i_env = i
        if len(tasks_in(self.env)) == 1 and self._draws_ahead:
            return super().reset(**arguments)
        # A schedule inside this one asks for a trial of each of its tasks. All of them must reach it.
        self._stays = True
        try:
            return super().reset(**arguments)
        finally:
            self._stays = False
            if self._draws_ahead:
                self.next_i_env = self.schedule()

    def new_trial(self, **kwargs: Any) -> Any:
        """Start a trial of the scheduled task. With `task_index`, the schedule stays where it is."""
        is_scheduled, draws_ahead = not self._stays, getattr(self.schedule, "_bounds", None) is None
        if "task_index" in kwargs:
            i, is_scheduled = self._number(kwargs.pop("task_index"), "task_index"), False
        else:
            i = self.schedule() if is_scheduled and not draws_ahead else self.next_i_env
        self.i_env = i
        self.env = env = self.envs[i]
        if not isinstance(env, _STARTS_TRIALS):
            env = first_with(env, "new_trial")
        trial = env.new_trial(**kwargs)
        if self.env_input:
            self._show_task()
        if is_scheduled and draws_ahead:
            self.next_i_env = self.schedule()
        return trial

    @property
    def _block_state(self) -> tuple[tuple[str, ...], ...]:
        own = getattr(self.schedule, "_block_state", ())
        return own and (*own, ("next_i_env",))

    def _for_batches(self) -> None:
        if self._block_state:
            self.schedule.reset()
            if self._draws_ahead:
                self.next_i_env = self.schedule()


def _is_being_built(env: Any) -> bool:
    """Whether one of the `__init__` methods of a user's subclass is running for this env."""
    frame: FrameType | None = None if is_built_in(type(env)) else sys._getframe(1)
    while frame is not None and not (
        frame.f_code.co_name == "__init__" and frame.f_locals.get("self") is env
    ):
        frame = frame.f_back
    return frame is not None


def _common_width(envs: Sequence[Any]) -> int:
    """Return the number of inputs, which all tasks must share, like their actions."""

    def sizes(env: Any) -> tuple[Any, Any]:
        return env.observation_space.shape, getattr(env.action_space, "n", env.action_space.shape)

    shape, actions = sizes(envs[0])
    if len(shape) != 1:
        raise ValueError(f"env_input needs observations that are vectors, but they have shape {shape}.")
    for i, env in enumerate(envs):
        if sizes(env) != (shape, actions):
            raise ValueError(
                f"With env_input, all tasks need the same spaces. Task 0 has observations of shape {shape} "
                f"and {actions} actions, but task {i} has {sizes(env)[0]} and {sizes(env)[1]}."
            )
    return shape[0]
