"""Conditions that follow a schedule."""

from collections.abc import Mapping, Sequence
from typing import Any

from neurogym_fast._base.layers import tasks_in
from neurogym_fast._task.uneven_info import note_uneven
from neurogym_fast.wrappers._base import ConditionWrapper


class ScheduleAttr(ConditionWrapper):
    """Starts each trial with the keywords that a schedule picks.

    Args:
        env: The task.
        schedule: A schedule over `len(attr_list)` conditions, such as `RandomBlockSchedule`.
        attr_list: For each condition, a dict of keywords for `new_trial`.
    """

    _just_seeded = False

    def __init__(self, env: Any, schedule: Any, attr_list: Sequence[Mapping[str, Any]]) -> None:
        if not callable(schedule):
            raise TypeError(f"schedule must be one such as RandomSchedule(2), not {schedule!r}.")
        conditions = attr_list.values() if isinstance(attr_list, Mapping) else attr_list
        if not hasattr(attr_list, "__len__") or not all(isinstance(item, Mapping) for item in conditions):
            raise TypeError(f"attr_list must be a list of dicts such as [{{'coh': 0}}], not {attr_list!r}.")
        if (needed := getattr(schedule, "n", 1)) > len(attr_list):
            raise ValueError(f"The schedule has {needed} conditions, but attr_list has {len(attr_list)}.")
        super().__init__(env)
        self.schedule = schedule
        self.attr_list = attr_list

    def seed(self, seed: int | None = None) -> None:
        """Give the schedule and the task this seed. As in NeuroGym, the schedule stays where it is."""
        self._seed_inside(seed)
        if hasattr(self.schedule, "seed"):
            self.schedule.seed(seed)
        self._just_seeded = True

    def reset(
        self, seed: int | None = None, options: dict[str, Any] | None = None, **more: Any
    ) -> tuple[Any, dict[str, Any]]:
        """Reset the task. A `seed` also rewinds the schedule; without one, blocks outlast episodes."""
        # A wrapper further out, such as ScheduleEnvs, may turn reset(seed=s) into seed(s) and reset().
        if seed is not None or (self._just_seeded and self.task._top is not self):
            self._start_over()
        result = super().reset(seed, options, **more)
        conditions = self.attr_list.values() if isinstance(self.attr_list, Mapping) else self.attr_list
        note_uneven(tasks_in(self), [self.task.trial, *conditions])
        return result

    def new_trial(self, **kwargs: Any) -> Any:
        """Start a trial of the next condition."""
        self._just_seeded = False
        return self._start_trial(self.attr_list[self.schedule()], kwargs)

    def _start_over(self) -> None:
        # An unused schedule keeps the starting point that its owner may have set.
        if hasattr(self.schedule, "reset") and getattr(self.schedule, "total_count", None) != 0:
            self.schedule.reset()

    @property
    def _block_state(self) -> tuple[tuple[str, ...], ...]:
        return getattr(self.schedule, "_block_state", ())

    def _for_batches(self) -> None:
        self._start_over()
