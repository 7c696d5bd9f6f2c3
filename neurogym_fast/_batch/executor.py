"""Runs the trials of many columns: on the machine where there is a plan, and else in the Python loop.

Both ways give the same trials, so a column can change from one to the other between any two. While
everything is planned, columns run in any order, on any threads. Once some task runs in Python, its side
effects could matter, so columns run one after the other, as in the loop alone.
"""

import itertools
import sys
import time
from collections.abc import Iterator
from typing import Any

import numpy as np

from neurogym_fast._base.errors import trial_too_large, warn
from neurogym_fast._batch.column_state import ColumnState, Trial
from neurogym_fast._batch.fallback import Fallback, why_never_planned
from neurogym_fast._batch.outputs import Describer, Job
from neurogym_fast._batch.plan_cache import Group, PlanCache, Spaces
from neurogym_fast._batch.verifier import verify
from neurogym_fast._compiler.plan import NeedsLoop, Plan
from neurogym_fast._random.stand_ins import Generators
from neurogym_fast._runtime import threads
from neurogym_fast._runtime.columns import LONGEST, OFFSET, STOPPED, TRIAL, Key
from neurogym_fast._runtime.interpreter import Status

WARM_UP_TRIALS = 2  # all columns start from one template; these trials make their random state differ
PATIENCE = 3.0  # seconds in the Python loop, after which the user is told why
_PROBE_TRIALS = 8, 128


class _StartOver(Exception):
    """The plans have changed in a way that trials already run in this job must see."""


class Executor:
    """Owns the state of all columns, their plans and their fall-back, and carries out jobs on them.

    Args:
        generators: What all the templates draw from. A deep copy must meet this first.
        may_plan: False runs every trial in Python.
        state: Where to go on from. Without it, call `start` next.
    """

    def __init__(
        self,
        generators: Generators,
        groups: list[Group],
        spaces: Spaces,
        describer: Describer,
        may_plan: bool = True,
        state: ColumnState | None = None,
    ) -> None:
        self.generators, self.groups, self.spaces, self.describer = generators, groups, spaces, describer
        self.state = state or ColumnState(sum(len(group.rows) for group in groups))
        self.plans = PlanCache(groups, self.state, generators, spaces, describer.request)
        self.fallback = Fallback(self.state, self.plans, generators, describer)
        self._was_tried, self._python_seconds = False, 0.0
        for group in groups if not generators.outside.places else ():
            group.template.divert_outside(generators)
        if state is None and not may_plan:
            self.fallback.use_for({0}, [])
        elif state is None and (reason := why_never_planned(groups, generators, spaces)):
            self.fallback.use_for({0}, [reason])

    def __reduce__(self) -> Any:
        self._settle()  # a later plan might read other globals
        return Executor, (self.generators, self.groups, self.spaces, self.describer, True, self.state)

    @property
    def reason(self) -> str | None:
        """Why trials run in Python. None when all are planned."""
        state = self.state
        return "\n".join(state.reasons) or ('engine="eager" was asked for.' if state.looped else None)

    def start(self, key: Key, first_trial: int = 0) -> None:
        """Put all columns at the beginning of the streams of a seed."""
        state = self.state
        self._renumber(key, first_trial)
        state.slots.values[:] = state.slots.initial
        state.copies.clear()
        state.rests.clear()
        self.plans.store_keywords()
        for group in self.groups:
            if group.template.resets_columns and 0 not in state.looped:
                self.fallback.reset_columns(group)
        self.run(_Advance(self, state.cursors[:, TRIAL] + WARM_UP_TRIALS))
        for group in self.groups:
            if group.template.first_block:
                self.rewind_blocks(group, group.rows.tolist())

    def rewind_blocks(self, group: Group, rows: list[int]) -> None:
        """Give the first block back the trials that warming up has taken."""
        paths, slots, copies = group.template.first_block, self.state.slots, self.state.copies
        kept = [path for path in paths if path in slots.slots]
        for slot in map(slots.slots.__getitem__, kept):
            for place in {slot.place, slot.tag_place} - {None}:
                slots.values[rows, place] = slots.initial[rows, place]
        for row in copies.keys() & rows:
            for path in paths:
                copies[row].set(path, group.template.get(path))
            slots.put(row, copies[row], kept)

    def change_key(self, key: Key) -> None:
        """Go on with the first trials of another seed. What the task keeps between trials stays."""
        self.restart()
        if self.state.cursors.item(0, TRIAL) == WARM_UP_TRIALS:  # it has only warmed up, under the old key
            self.start(key)
        else:
            self._renumber(key, WARM_UP_TRIALS)

    def _renumber(self, key: Key, trial: int) -> None:
        state = self.state
        for group in self.groups:
            for plan in group.plans:  # its age goes on
                plan.code.birth += trial - state.cursors.item(group.rows[0], TRIAL)
        state.key, state.streams = key, None
        state.cursors[:] = 0
        state.cursors[:, TRIAL] = trial

    def restart(self, rows: Any = slice(None)) -> None:
        """Drop the rest of the trials that these columns are in."""
        state = self.state
        chosen = np.zeros(len(state.cursors), bool)
        chosen[rows] = True
        state.rests = {row: rest for row, rest in state.rests.items() if not chosen[row]}
        if np.count_nonzero(within := np.logical_and(chosen, state.cursors[:, OFFSET])):
            self.run(_Advance(self, state.cursors[:, TRIAL] + within))

    def longest_trial(self, like: int, enough: int) -> int:
        """Return the most steps among some trials like those of a column. Stops once one exceeds `enough`."""
        state, row, streams = self.state, self.state.count, self.state.streams
        model = next(group for group in self.groups if like in group.rows)
        state.cursors[row], state.slots.values[row] = 0, state.slots.values[like]
        for record in state.slots.records.values():
            state.slots.values[row, record.trial_place] = -1
        try:
            if like in state.copies:
                state.copies[row] = state.copies[like].clone()
            state.separate_streams()
            probe = self.plans.probe = Group(model.template, [row])
            probe.plans = model.plans
            for goal in _PROBE_TRIALS:
                if state.cursors[row, LONGEST] <= enough:
                    self.run(_Advance(self, np.full(len(state.cursors), goal)), [probe])
        finally:
            state.streams, self.plans.probe = streams, None
            state.copies.pop(row, None)
        return int(state.cursors[row, LONGEST])

    def try_out(self) -> None:
        """Run some trials beside the columns, once, so that the generators see what the task uses."""
        if not self._was_tried:
            self._was_tried = True
            self.longest_trial(0, sys.maxsize)

    def refresh(self) -> None:
        """Drop the plans that have read a global or a class attribute which has changed since."""
        for group in self.groups:
            if group.plans and group.plans[0].guards.has_changed():
                self._settle()
                group.plans[0].clear()

    def _settle(self) -> None:
        """Turn the trials that columns are in the middle of into arrays, which need no plan."""
        with self.generators.diverting_global():
            for group in self.groups:
                for row in group.rows[self.state.cursors[group.rows, OFFSET] > 0].tolist():
                    self.state.rests[row] = self.next_trial(group, row, trusting=True)

    def run(self, job: Job, groups: list[Group] | None = None, *, has_begun: bool = False) -> bool:
        """Carry out a job for the columns of `groups`, or for all. Return whether the machine did it alone.

        With `has_begun`, the machine has been through the one group, and some columns have stopped.
        """
        state, groups = self.state, groups or self.groups
        was_planned = not state.looped
        try:
            while not state.looped:
                if self._try_machine(job, groups, has_begun):
                    return True
                has_begun = False
            self._run_in_python(job, groups, was_planned)
            return False
        finally:
            state.end()

    def _try_machine(self, job: Job, groups: list[Group], has_begun: bool) -> bool:
        """Do the whole job on the machine, or else undo it and return False."""
        state = self.state
        if not has_begun:
            state.begin()
            job.begin()
        try:
            for group in groups:
                plan = self.plans.of(group)
                if has_begun or job.on_machine(plan, group.rows):
                    self._finish_stopped(job, plan, group.rows)
            return True
        except _StartOver:
            state.roll_back()
        except NeedsLoop as failure:
            state.roll_back()
            state.save_all()  # Python changes rows without saving them
            self.fallback.take_over(failure)
        except BaseException:
            state.roll_back()
            raise
        return False

    def _run_in_python(self, job: Job, groups: list[Group], was_planned: bool) -> None:
        began = time.perf_counter()
        try:
            with self.generators.diverting_global():
                for row, group in sorted((row, each) for each in groups for row in each.rows.tolist()):
                    job.in_python(group, row)
        except Exception:
            if was_planned:  # the fault was in the task or its keywords, so plans may work once it is mended
                self.state.roll_back()
                self.state.copies.clear()
                self.fallback.use_for(set(), [])
            raise
        before, self._python_seconds = (
            self._python_seconds,
            self._python_seconds + time.perf_counter() - began,
        )
        if before <= PATIENCE < self._python_seconds and any(self.state.reasons):
            warn(
                f"These trials take far longer than compiled ones would. {self.reason} engine='eager' "
                "turns this warning off."
            )

    def _finish_stopped(self, job: Job, plan: Plan, rows: np.ndarray) -> None:
        """See the first stopped column to its end, and let the machine try the others again, until done."""
        cursors, self.plans.has_dropped = self.state.cursors, False
        while len(rows := rows[cursors[rows, STOPPED] != Status.DONE]):
            if cursors[rows[0], STOPPED] != Status.PAUSED:
                first, rows = rows[:1], rows[1:]
                with self.generators.diverting_global():
                    while status := cursors.item(first[0], STOPPED):
                        self.resolve(plan, int(first[0]), status)
                        if self.plans.has_dropped:
                            raise _StartOver
                        job.on_machine(plan, first)
            if len(rows):
                job.on_machine(plan, rows)

    def resolve(self, plan: Plan, row: int, status: int) -> None:
        """Deal with what made the machine stop at a row's current trial, or raise NeedsLoop."""
        if status == Status.UNCHECKED:
            status = verify(plan, self.state, row, self.spaces, self.describer, len(self.groups))
        if status == Status.UNKNOWN_PATH:
            plan.extend(row, *self.state.position(row))
        elif status == Status.NO_MEMORY:
            raise trial_too_large()
        elif status not in (Status.DONE, Status.PAUSED):
            plan.explain_fault(row, *self.state.position(row))

    def next_trial(self, group: Group, row: int, trusting: bool = False) -> Trial:
        """Return what is left of a row's current trial, and move past it. `trusting` skips a due check."""
        state, machine = self.state, threads.local.machine
        cursor = state.cursors[row]
        offset = cursor[OFFSET]
        while 0 not in state.looped:
            plan = self.plans.of(group)
            status, leaf, ob, gt = machine.whole_trial(plan.code, state, row, self.spaces, trusting)
            if status == Status.DONE:
                return ob[offset:], gt[offset:], self.describer.of_planned(plan, leaf, len(ob))
            if status == Status.NEEDS_LOOP:
                break
            try:
                self.resolve(plan, row, status)
            except NeedsLoop as failure:
                self.fallback.take_over(failure)
        ob, gt, about = self.fallback.run_trial(group, row)
        cursor[TRIAL], cursor[OFFSET] = cursor[TRIAL] + 1, 0
        return (ob[offset:], gt[offset:], about) if offset else (ob, gt, about)

    def trials(self, group: Group, row: int) -> Iterator[Trial]:
        """Yield a row's trials as they are asked for, beginning with the rest of its current one."""
        state = self.state
        if row in state.rests:
            yield state.rests.pop(row)
        while 0 not in state.looped or state.cursors.item(row, OFFSET):
            yield self.next_trial(group, row)
        copy, run_trial = state.copies.get(row) or self.fallback.copy_of(group, row), self.describer.run_trial
        key, column, first = state.position(row)
        for number in itertools.count(first):
            trial = run_trial(copy, self.generators, key, column, number, state.keywords)
            state.cursors[row, TRIAL] = number + 1
            yield trial


class _Advance:
    """The job of moving each row on to the trial that `goals` gives for it."""

    def __init__(self, executor: Executor, goals: np.ndarray) -> None:
        self.executor, self.state, self.goals = executor, executor.state, goals

    def begin(self) -> None:
        self.state.save_all()

    def on_machine(self, plan: Plan, rows: np.ndarray) -> int:
        return threads.local.machine.skip(plan.code, self.state, rows, self.goals)

    def in_python(self, group: Group, row: int) -> None:
        cursor = self.state.cursors[row]
        while cursor[TRIAL] < self.goals[row]:
            length = cursor[OFFSET] + len(self.executor.next_trial(group, row)[0])
            cursor[LONGEST] = max(cursor[LONGEST], length)
