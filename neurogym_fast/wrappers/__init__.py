"""Wrappers that change a task, or combine several."""

from neurogym_fast.wrappers.block import ScheduleEnvs

__all__ = ["ScheduleEnvs"]
