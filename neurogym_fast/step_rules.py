"""Compiled step rules. A task names one as `step_rule = ...` in place of writing `_step`."""

from neurogym_fast._task.rules import (
    ChooseAtEnd,
    ChooseByValue,
    ChooseOrOptOut,
    ChooseTwice,
    DeclareThenChoose,
    FixateThenChoose,
    GoWithValue,
    IgnoreActions,
    RespondOnTime,
    RespondThroughout,
    Steer,
    StepRule,
)

__all__ = [
    "ChooseAtEnd",
    "ChooseByValue",
    "ChooseOrOptOut",
    "ChooseTwice",
    "DeclareThenChoose",
    "FixateThenChoose",
    "GoWithValue",
    "IgnoreActions",
    "RespondOnTime",
    "RespondThroughout",
    "Steer",
    "StepRule",
]
