"""Wrappers that choose the task or the conditions of each trial."""

from neurogym_fast.wrappers._multitask import MultiEnvs, ScheduleEnvs
from neurogym_fast.wrappers._random_ground_truth import RandomGroundTruth
from neurogym_fast.wrappers._schedule_attr import ScheduleAttr
from neurogym_fast.wrappers._trial_history import TrialHistoryV2

__all__ = ["MultiEnvs", "RandomGroundTruth", "ScheduleAttr", "ScheduleEnvs", "TrialHistoryV2"]
