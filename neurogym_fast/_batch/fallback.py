"""The Python fall-back: each row's own copy of the task, and the move of state from the machine to it."""

from functools import partial
from typing import Any

from neurogym_fast._batch.column_state import ColumnState, Trial
from neurogym_fast._batch.keeping import begin_keeping, take_reset
from neurogym_fast._batch.loop import run_trial
from neurogym_fast._batch.outputs import Describer
from neurogym_fast._batch.plan_cache import Group, PlanCache, Spaces
from neurogym_fast._compiler.frontend.decoder import unsupported_python
from neurogym_fast._compiler.plan import NeedsKeeping, NeedsLoop, keyword_path
from neurogym_fast._compiler.state import encode
from neurogym_fast._compiler.tracer.graph import Unplannable
from neurogym_fast._random.stand_ins import Generators
from neurogym_fast._runtime.machine import DTYPES
from neurogym_fast._template.template import PERIOD_TABLES, Copy, items_of


def _own_reset(owner: str) -> str:
    return f"{owner}.reset draws from a generator that it makes or seeds. Draw from self.rng."


def why_never_planned(groups: list[Group], generators: Generators, spaces: Spaces) -> str | None:
    """Return why no trial can be planned, whatever `new_trial` does, or None."""
    if reason := unsupported_python():
        return f"Tasks run in the per-trial loop: {reason}."
    for group in groups:
        if (reset := group.template.drawing_reset(generators)) and not reset.is_on_stream:
            return _own_reset(reset.owner)
    if any(dtype not in DTYPES for _, dtype in spaces):
        return "The renderer writes only float32, float64, int32 and int64. Use such spaces."
    return None


class Fallback:
    """Runs trials in Python. Call `copy_of` and `run_trial` inside the generators' `diverting_global`."""

    def __init__(
        self, state: ColumnState, plans: PlanCache, generators: Generators, describer: Describer
    ) -> None:
        self._state, self._plans, self._generators, self._describer = state, plans, generators, describer
        for copy in state.copies.values():
            describer.prepare(copy)

    def copy_of(self, group: Group, row: int) -> Copy:
        """Return a row's own task."""
        state = self._state
        if row not in state.copies:
            self._describer.prepare(state.copies.setdefault(row, self._new_copy(group, row)))
        return state.copies[row]

    def _new_copy(self, group: Group, row: int) -> Copy:
        slots, copy = self._state.slots, group.template.clone()
        slots.put(row, copy, slots.slots, slots.initial[row] if group.template.resets_columns else None)
        group.template.start_column(copy, self._generators, *self._state.position(row)[:2])
        return copy

    def reset_columns(self, group: Group) -> None:
        """Run a `reset` that draws for each column, and leave the state as that does."""
        with self._generators.diverting_global():
            for row in group.rows.tolist():
                if not take_reset(
                    self._state.slots, self._plans, group.template, row, self._new_copy(group, row)
                ):
                    self._state.slots.values[:] = self._state.slots.initial
                    reset = group.template.drawing_reset(self._generators)
                    return self.use_for({0}, [_own_reset(reset.owner if reset else "")])
        return None

    def run_trial(self, group: Group, row: int) -> Trial:
        """Run a row's current trial. While other tasks are planned, schedules' state goes there and back."""
        state, copy = self._state, self.copy_of(group, row)
        if 0 in state.looped:
            return self._describer.run_trial(copy, self._generators, *state.position(row), state.keywords)
        outer = [(*at, key) for at in group.template.schedules for key, _ in items_of(copy.get(at))]
        state.slots.put(row, copy, [path for path in outer if path in state.slots.slots])
        before = [copy.get(path) for path in outer]
        trial = self._describer.run_trial(copy, self._generators, *state.position(row), state.keywords)
        for path, old in zip(outer, before, strict=True):
            if (value := copy.get(path)) is not old:
                self._plans.assign(path, row, *encode(value, copy), for_good=False)
        if self._plans.of(group).guards.has_changed():
            self.take_over(NeedsLoop(0, "One task changes a global or a class attribute that another reads."))
        return trial

    def take_over(self, failure: NeedsLoop) -> None:
        """Run a unit in Python from now on, with the state that the machine has brought each row to.

        If the plan only needs an array or a container to be kept, try that first.
        """
        if isinstance(failure, NeedsKeeping):
            try:
                return self._keep(failure)
            except Unplannable as obstacle:
                failure = NeedsLoop(failure.unit, f"{failure}, and a plan cannot keep {obstacle}.")
        state, groups = self._state, self._plans.groups_and_probe()
        template = groups[0].template
        mixes = self._describer.mixes and all(group.template.units == template.units for group in groups)
        units = template.entangled(failure.unit) if mixes else {0}
        skip = self._looped_layers()
        with self._generators.diverting_global():
            for group in groups:
                for row in group.rows.tolist():
                    copy = self.copy_of(group, row)
                    state.slots.restore(row, copy, skip, partial(self._run_again, copy, row))
                    self._describer.prepare(copy)
        self.use_for(state.looped | units, [*state.reasons, str(failure)])
        return None

    def _looped_layers(self) -> set[int]:
        return {layer for unit in self._state.looped for layer in self._plans.groups[0].template.units[unit]}

    def _keep(self, need: NeedsKeeping) -> None:
        slots = self._state.slots

        def restored(group: Group, row: int) -> Copy:
            copy = self._new_copy(group, row)
            slots.restore(row, copy, self._looped_layers(), partial(self._run_again, copy, row))
            return copy

        if need.path in slots.slots and slots.slots[need.path].runs:
            raise Unplannable(
                "what it holds: only numbers, text, and arrays, lists, deques and dicts of those"
            )
        if need.path[1] in PERIOD_TABLES | {"ob", "gt"}:
            raise Unplannable("that. Keep a copy of the part that you need")
        with self._generators.diverting_global():
            begin_keeping(need, slots, self._plans, restored)

    def use_for(self, units: set[int], reasons: list[str]) -> None:
        """Say which units run in Python. All plans have assumed the former ones."""
        self._state.reasons = reasons
        self._state.looped.intersection_update(units)  # in place, since plans hold this set
        self._state.looped.update(units)
        self._plans.clear()

    def _run_again(self, copy: Copy, row: int, trial: int, numbers: dict[str, Any]) -> None:
        others = {key: value for key, value in self._state.keywords.items() if not keyword_path(key, value)}
        run_trial(copy, self._generators, *self._state.position(row)[:2], trial, others | numbers)
