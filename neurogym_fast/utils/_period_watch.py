"""Which periods a task is in, as it is played."""

from collections import ChainMap
from collections.abc import Callable
from typing import Any

from neurogym_fast._base.layers import tasks_in


class PeriodWatch:
    """Knows the periods of the current trial.

    A task's `start_t` and `end_t` still hold periods that only earlier trials had, so the watch notes
    which ones each new trial adds.
    """

    def __init__(self, env: Any) -> None:
        self.env = env
        self.tasks = [task for task in tasks_in(env) if hasattr(task, "_duration")]
        self.added: list[str] | None = None  # None until a trial has started under the watch

    def during(self, call: Callable[..., Any], *args: Any) -> Any:
        """Return `call(*args)`, which steps or resets the env."""
        views = [ChainMap({}, task._duration) for task in self.tasks]  # writes land in the empty dict
        for task, view in zip(self.tasks, views, strict=True):
            task._duration = view
        try:
            return call(*args)
        finally:
            for task, view in zip(self.tasks, views, strict=True):
                written, durations = view.maps
                durations.update(written)
                if task._duration is view:
                    task._duration = durations
                if written and task is self.env.unwrapped:
                    # A period added in mid-trial joins the others. The first step may be reset's.
                    self.added = [*(self.added or () if task.t_ind > 1 else ()), *written]

    def now(self) -> tuple[str, ...]:
        """Return the periods that the next step lies in."""
        task = self.env.unwrapped if self.tasks else None
        if task is None or not hasattr(task, "start_t"):
            return ()
        return tuple(
            name
            for name, start in task.start_t.items()
            if start <= task.t < task.end_t.get(name, start) and (self.added is None or name in self.added)
        )
