"""The names of the tasks in a schedule, and the numbers that they stand for."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from neurogym_fast._base.errors import UnknownNameError, suggestion
from neurogym_fast._base.layers import tasks_in

_SEVERAL = -1


def name_of(env: Any) -> str:
    """Return the id with which a task was made, or else the name of its class."""
    tasks = tasks_in(env)
    ids = [task.spec.id.removeprefix("neurogym_fast/") for task in tasks if task.spec is not None]
    return ids[0] if ids else type(tasks[0]).__name__


def numbers_by_name(envs: Sequence[Any]) -> dict[str, int]:
    """A task such as "yang19.go-v0" also goes by its name without the collection, the version or both."""
    numbers: dict[str, int] = {}
    for number, name in enumerate(map(name_of, envs)):
        bare = name.rpartition("-v")[0] or name
        for form in dict.fromkeys([name, bare, name.rpartition(".")[2], bare.rpartition(".")[2]]):
            numbers[form] = _SEVERAL if form in numbers else number
    return numbers


def task_number(task: Any, envs: Sequence[Any], numbers: dict[str, int] | None, caller: str) -> int:
    """Return the position of a task that is given by that or by a name. Plans run this in each trial."""
    if isinstance(task, str):
        numbers = numbers or numbers_by_name(envs)
        if task not in numbers:
            raise UnknownNameError(
                f"Unknown task {task!r} in {caller}; the schedule has {_listed(envs)}."
                + suggestion(task, numbers)
            )
        if numbers[task] == _SEVERAL:
            raise ValueError(f"Several tasks are called {task!r}. In {caller}, give the number of one.")
        return numbers[task]
    if isinstance(task, bool) or not isinstance(task, (int, np.integer)):
        raise TypeError(f"In {caller}, a task is a name or a whole number, not {task!r}.")
    if not 0 <= task < len(envs):
        raise ValueError(f"There is no task {task} for {caller}; the schedule has {_listed(envs)}.")
    return int(task)


def _listed(envs: Sequence[Any]) -> str:
    return ", ".join(f"{name_of(env)} ({i})" for i, env in enumerate(envs))
