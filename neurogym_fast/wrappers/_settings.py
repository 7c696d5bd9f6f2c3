"""Assignments to a built-in wrapper that are meant for the task inside."""

from typing import Any

from neurogym_fast._base.layers import tasks_in
from neurogym_fast._task.stepping import assign


class _TaskSetting:
    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __get__(self, wrapper: Any, owner: type | None = None) -> Any:
        return self if wrapper is None else getattr(wrapper.unwrapped, self.name)

    def __set__(self, wrapper: Any, value: Any) -> None:
        for task in tasks_in(wrapper):
            setattr(task, self.name, value)


class TaskSettings:
    """Makes `wrapper.timing = ...` and the like change every task inside, where it takes effect."""

    __setattr__ = assign

    # These hold in a subclass, too, and for tasks that lack them so far.
    timing: Any = _TaskSetting()
    rewards: Any = _TaskSetting()
    sigma: Any = _TaskSetting()
    cohs: Any = _TaskSetting()
    abort: Any = _TaskSetting()
    hold_fixation: Any = _TaskSetting()
