"""How much tracing a task may take before the Python loop is the better way.

Work is counted from what a trace makes, not by the clock, so a task compiles on all machines or on none.
"""

from __future__ import annotations

from collections import Counter
from typing import TYPE_CHECKING

from neurogym_fast._compiler.tracer.graph import Unplannable

if TYPE_CHECKING:
    from neurogym_fast._compiler.plan import Plan
    from neurogym_fast._compiler.tracer.trace import Trace

MAX_PATHS = 4096  # of one task
# In about the microseconds that they take:
_TRACE, _NODE, _INSTRUCTION = 1000, 30, 3
_FREE, _MOST = 300_000, 4_000_000
_PYTHON_SHARE = 50  # tracing a trial takes about so many times as long as running it


class OverBudget(Unplannable):
    pass


class Budget:
    """That of one plan. Each task in it has its own."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._work: Counter[int] = Counter()
        self._paths: Counter[int] = Counter()
        self._first_trial: int | None = None

    def spend(self, t: Trace, trial: int) -> None:
        """Count a new path. Raise if all that are still to be expected would cost too much."""
        plan, unit = self._plan, t.unit
        self._first_trial = trial if self._first_trial is None else self._first_trial
        self._work[unit] += _TRACE + _NODE * t.graph.size + _INSTRUCTION * t.instructions
        self._paths[unit] += 1
        work, paths = self._work[unit], self._paths[unit]
        if work <= _FREE or paths == 1:
            return
        taken = zip(plan.leaves, plan.code.times_taken(), plan.checks.counts, strict=True)
        counts = Counter(times - checks for leaf, times, checks in taken if leaf.unit == unit)
        expected = paths + counts[1] * (counts[1] - 1) / (2 * counts[2] + 2)  # Chao (1984)
        trials = max(trial - self._first_trial, 0) * (len(plan.state.values) - 1) / len(self._paths)
        if paths > MAX_PATHS or (expected - trials / _PYTHON_SHARE) * work / paths > _MOST:
            t.where = t.branches.busiest
            raise OverBudget(
                "its branches on draws combine into thousands of paths. Use array operations there, "
                "such as np.where"
            )
