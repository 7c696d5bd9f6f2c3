"""Compares a planned trial with the same trial from the Python loop. `check_schedule` says which ones."""

from typing import Any

import numpy as np

from neurogym_fast._base.errors import warn
from neurogym_fast._batch.column_state import ColumnState
from neurogym_fast._batch.outputs import Describer
from neurogym_fast._batch.plan_cache import Spaces
from neurogym_fast._compiler.kept import CONTAINERS
from neurogym_fast._compiler.plan import NeedsLoop, Plan
from neurogym_fast._compiler.state import ORIGINAL, decode
from neurogym_fast._runtime import threads
from neurogym_fast._runtime.columns import CHECKED
from neurogym_fast._runtime.interpreter import Status


def verify(plan: Plan, state: ColumnState, row: int, spaces: Spaces, describer: Describer, plans: int) -> int:
    """Check a row's current trial, without moving the row. So many `plans` share the columns.

    Returns the machine's Status, and raises NeedsLoop if the two trials differ.
    """
    alone, position = state.alone(row), state.position(row)
    status, number, ob, gt = threads.local.machine.whole_trial(plan.code, alone, 0, spaces, True)
    if status != Status.DONE:
        return status
    about, leaf, slots = describer.of_planned(plan, number, len(ob)), plan.leaves[number], state.slots
    # Earlier checks may have replaced what this row still has from the template.
    is_original = any(slots.read(slots.slots[path], row)[0] == ORIGINAL for path in leaf.loaded)
    checker = plan.template.clone() if is_original else plan.template.checker
    stored = [decode(*slots.slots[path].read(alone.state[0]), checker) for path in leaf.stored]

    name = type(plan.template.layers[leaf.unit]).__name__
    slots.put(row, checker, leaf.loaded)
    describer.prepare(checker)
    try:
        with plan.generators.diverting_global():
            looped = describer.run_trial(checker, plan.generators, *position, state.keywords_in(row, checker))
    except Exception as error:
        raise NeedsLoop(leaf.unit, f"{name} raised {type(error).__name__} in the per-trial loop.") from error

    if not all(map(_agree, [ob, gt, *stored], [*looped[:2], *map(checker.get, leaf.stored)])):
        raise _mismatch(leaf.unit, f"A planned trial of {name} differed from the per-trial loop's.")
    if not describer.agree(about, looped[2]):
        raise _mismatch(0, f"The planned {describer.subject} of {name} differed from the per-trial loop's.")
    plan.checks.passed(number, position.trial, state.count, plans)
    state.cursors[row, CHECKED] = position.trial + 1
    return status


def _agree(planned: Any, looped: Any) -> bool:
    """Whether an array or a number from the plan is the loop's, bit for bit."""
    if isinstance(planned, np.ndarray):
        looped = np.asarray(looped).astype(planned.dtype, copy=False)
        return planned.shape == looped.shape and (
            planned.tobytes() == looped.tobytes() or np.array_equal(planned, looped, equal_nan=True)
        )
    if planned is looped or type(planned) is not type(looped):
        return planned is looped
    if type(planned) in CONTAINERS:
        planned, looped = (each.items() if type(each) is dict else each for each in (planned, looped))
        return len(planned) == len(looped) and all(map(_agree, planned, looped))
    return bool(planned == looped or (planned != planned and looped != looped))


def _mismatch(unit: int, reason: str) -> NeedsLoop:
    """Warn of a difference, and return what ends the plan."""
    warn(
        f"{reason} The task runs in Python from here on, but earlier batches may hold wrong trials. "
        "engine='eager' gives the right ones. Unless the task has hidden state, please report this."
    )
    return NeedsLoop(unit, reason)
