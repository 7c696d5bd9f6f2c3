"""Wrappers that choose the task or the conditions of each trial."""

from neurogym_fast.wrappers._multitask import MultiEnvs, ScheduleEnvs

__all__ = ["MultiEnvs", "ScheduleEnvs"]
