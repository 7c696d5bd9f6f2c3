"""What an executor is given, so that it can serve batches of steps, whole trials or a vector env."""

from typing import Any, Protocol

import numpy as np

from neurogym_fast._batch.loop import run_trial
from neurogym_fast._batch.plan_cache import Group
from neurogym_fast._compiler.lowering.outputs import Request
from neurogym_fast._compiler.plan import Plan
from neurogym_fast._template.template import Copy


class Job(Protocol):
    """One call's work, such as filling a batch. The executor chooses between the machine and Python."""

    def begin(self) -> None:
        """Prepare for the machine, also after an undo. Save the state unless the machine does that."""

    def on_machine(self, plan: Plan, rows: np.ndarray) -> int:
        """Take these rows as far as the plan goes. Return how many have stopped, as their cursors say."""

    def in_python(self, group: Group, row: int) -> None:
        """Do all of one row's work, trial by trial."""


class Describer:
    """Says what else is wanted of each trial besides `ob` and `gt`. This base class wants nothing.

    Attributes:
        request: How a plan computes that.
        subject: What it is called in a warning.
        mixes: Whether some tasks of a schedule may stay planned while others run in Python.
    """

    request: Request | None = None
    subject = ""
    mixes = True

    run_trial = staticmethod(run_trial)

    def prepare(self, copy: Copy) -> None:
        """Make a copy fit for `run_trial`, after anything else has changed it."""

    def of_planned(self, plan: Plan, leaf: int, length: int) -> Any:
        """Describe the trial that this thread's machine has just rendered, as `run_trial` would."""

    def agree(self, planned: Any, looped: Any) -> bool:
        return True
