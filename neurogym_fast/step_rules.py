"""Compiled step rules. A task names one as `step_rule = ...` in place of writing `_step`."""

from neurogym_fast._engine.rules import FixateThenChoose, StepRule

__all__ = ["FixateThenChoose", "StepRule"]
