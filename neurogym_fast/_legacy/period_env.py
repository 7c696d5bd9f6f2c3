"""The base class of the earliest tasks."""

import functools
from collections.abc import Callable
from typing import Any

from neurogym_fast.core import TrialEnv


class PeriodEnv(TrialEnv):
    """A `TrialEnv` whose subclass describes a trial in `new_trial` itself, and need not return it.

    Args:
        dt: Milliseconds per step.
        timing: Changes to the durations in `metadata["timing"]`.
        **kwargs: As for `TrialEnv`.
    """

    def __init__(self, dt: float = 100, timing: dict[str, Any] | None = None, **kwargs: Any) -> None:
        super().__init__(dt=dt, **kwargs)
        self.timing = {**(self.metadata.get("timing") or {}), **(timing or {})}

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if "new_trial" in vars(cls) and "_new_trial" not in vars(cls):
            _split(cls, vars(cls)["new_trial"])


def _split(cls: Any, describe: Callable[..., Any]) -> None:
    """Move a task's `new_trial` to `_new_trial`, so that the bookkeeping of `TrialEnv` surrounds it."""

    def _new_trial(self: Any, **kwargs: Any) -> Any:
        trial = describe(self, **kwargs)
        return self.trial if trial is None else trial

    @functools.wraps(describe)
    def new_trial(self: Any, **kwargs: Any) -> Any:
        if type(self).new_trial is new_trial:
            return TrialEnv.new_trial(self, **kwargs)
        return describe(self, **kwargs)  # called through super(), in the middle of a trial

    cls._new_trial, cls.new_trial = _new_trial, new_trial
