"""The columns of a Dataset: runs their trials on the machine where there is a plan, and else in the loop.

Both ways give the same trials, so a column can change from one to the other between any two. While
everything is planned, columns run in any order, on any threads. Once some task runs in Python, its side
effects could matter, so columns run one after the other, as in the loop alone.
"""

import itertools
import sys
import weakref
from collections.abc import Callable, Iterator
from operator import attrgetter
from typing import Any, Self

import numpy as np

from neurogym_fast._base import forks
from neurogym_fast._batch.groups import Group, Settings, Spaces
from neurogym_fast._batch.loop import run_trial
from neurogym_fast._compiler.check_schedule import agree
from neurogym_fast._compiler.plan import NeedsLoop, Plan, keyword_path, mismatch
from neurogym_fast._compiler.state import decode, encode
from neurogym_fast._random.stand_ins import Generators
from neurogym_fast._runtime import threads
from neurogym_fast._runtime.interpreter import Status
from neurogym_fast._runtime.machine import DTYPES, Field
from neurogym_fast._runtime.render.pasting import fill_column
from neurogym_fast._template.template import Copy, items_of

TRIAL, OFFSET, FILLED, STOPPED, CHECKED, LONGEST, FIELDS = map(int, Field)
COLUMN_BYTES = 2 * 8 * FIELDS + 3 * 8 * 8 + 64  # at least: cursors, state, and indices while a job runs
WARM_UP_TRIALS = 2  # all columns start from one template; these trials make their random state differ
_PROBE_KEY, _PROBE_TRIALS = (1, 2, 3), 128
_engines: "weakref.WeakSet[Engine]" = weakref.WeakSet()


class _StartOver(Exception):
    """The plans have changed in a way that trials already run in this call must see."""


class Engine(Settings):
    """The state of all columns. One more row, the last, serves to probe the length of trials.

    Attributes:
        reasons: Why units run in the per-trial loop.
    """

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        _engines.add(engine := super().__new__(cls))
        return engine

    def __init__(self, groups: list[Group], generators: Generators, spaces: Spaces, plan: bool) -> None:
        super().__init__(groups, generators, spaces)
        self.cursors = np.zeros((self.columns + 1, FIELDS), np.int64)
        self.saved_cursors = self.cursors.copy()  # as `slots.saved`
        self.key: tuple[int, ...] = (0, 0, 0)
        self.reasons: list[str] = []
        self._rests: dict[int, tuple[np.ndarray, np.ndarray]] = {}  # of trials that a batch ended in
        if not plan:
            self.looped.add(0)
        elif drawing := [reset for group in groups if (reset := group.template.drawing_reset(generators))]:
            self.looped.add(0)
            self.reasons.append(
                f"{drawing[0].owner}.reset draws random numbers, so each column needs its own. Draw them in "
                "_new_trial instead, when a counter says so."
            )
        elif any(dtype not in DTYPES for _, dtype in spaces):
            self.looped.add(0)
            self.reasons.append(
                "The renderer writes only float32, float64, int32 and int64. Use such spaces."
            )

    def __getstate__(self) -> dict[str, Any]:
        self._settle()  # a later plan might read other globals
        return {"generators": self.generators} | vars(self)  # first, for the sake of deep copies

    state: Any = property(attrgetter("slots.values"))  # the machine reads it for each batch

    @property
    def reason(self) -> str | None:
        """Why trials run in Python. None when all are planned."""
        return "\n".join(self.reasons) or ('engine="eager" was asked for.' if self.looped else None)

    def start(self, key: tuple[int, ...], first_trial: int = 0) -> None:
        """Put all columns at the beginning of the streams of a seed."""
        self._renumber(key, first_trial)
        self.slots.values[:] = self.slots.initial
        self._copies.clear()
        self._rests.clear()
        self._set_keyword_slots()
        self._advance(self.groups, self.cursors[:, TRIAL] + WARM_UP_TRIALS)
        for group in self.groups:
            if group.template.first_block:
                self._rewind_blocks(group, group.rows.tolist())

    def _rewind_blocks(self, group: Group, rows: list[int]) -> None:
        """Give the first block back the trials that warming up has taken."""
        paths, slots = group.template.first_block, self.slots
        kept = [path for path in paths if path in slots.slots]
        for slot in map(slots.slots.__getitem__, kept):
            for place in {slot.place, slot.tag_place} - {None}:
                slots.values[rows, place] = slots.initial[rows, place]
        for row in self._copies.keys() & rows:
            for path in paths:
                self._copies[row].set(path, group.template.get(path))
            slots.put(row, self._copies[row], kept)

    def change_key(self, key: tuple[int, ...]) -> None:
        """Go on with the first trials of another seed. What the task keeps between trials stays."""
        self.restart()
        if self.cursors.item(0, TRIAL) == WARM_UP_TRIALS:  # it has only warmed up, under the old key
            return self.start(key)
        return self._renumber(key, WARM_UP_TRIALS)

    def _renumber(self, key: tuple[int, ...], trial: int) -> None:
        for group in self.groups:
            for plan in group.plans:  # its age goes on
                plan.code.birth += trial - self.cursors.item(group.rows[0], TRIAL)
        self.key = key
        self.cursors[:] = 0
        self.cursors[:, TRIAL] = trial

    def fill(self, ob: np.ndarray, gt: np.ndarray, cut: bool, thread_count: int) -> None:
        """Write each column's next steps to arrays indexed by step and column. `cut` drops the rest."""
        group = self.groups[0]
        is_usual = thread_count == len(self.groups) == 1 and group.plans and not (self.looped or self._rests)
        if not is_usual:
            return self._fill_with_stops(ob, gt, cut, thread_count, has_begun=False)
        try:
            stopped = threads.local.machine.fill_afresh(
                group.plans[0].unfinished, self, group.rows, ob, gt, cut
            )
        except KeyboardInterrupt:
            self._roll_back()
            raise
        return self._fill_with_stops(ob, gt, cut, 1, has_begun=True) if stopped else None

    def _fill_with_stops(
        self, ob: np.ndarray, gt: np.ndarray, cut: bool, thread_count: int, has_begun: bool
    ) -> None:
        def begin() -> None:
            if self._rests:  # otherwise the machine does this, column by column
                self._save()
                self.cursors[:, FILLED] = 0
                for row in self._rests:
                    self.cursors[row, FILLED] = min(len(self._rests[row][0]), len(ob))

        def on_machine(plan: Plan, rows: np.ndarray) -> int:
            if thread_count > 1 and len(rows) > 1:
                return threads.fill(min(thread_count, len(rows)), plan.unfinished, self, rows, ob, gt, cut)
            return threads.local.machine.fill(plan.unfinished, self, rows, ob, gt, cut)

        def in_python(group: Group, row: int) -> None:
            rest = fill_column(self._trials(group, row), ob, gt, row)
            if rest and not cut:
                self._rests[row] = rest

        if self._run(self.groups, begin, on_machine, in_python, has_begun):
            for row in list(self._rests):
                rest = fill_column([self._rests.pop(row)], ob, gt, row)
                if rest and not cut:
                    self._rests[row] = rest

    def _trials(self, group: Group, row: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield a column's trials as they are asked for, beginning with the rest of its current one."""
        if row in self._rests:
            yield self._rests.pop(row)
        while 0 not in self.looped or self.cursors.item(row, OFFSET):
            yield self._next_trial(group, row)
        copy = self._copies.get(row) or self._new_copy(group, row)
        for trial in itertools.count(self.cursors.item(row, TRIAL)):
            arrays = run_trial(copy, self.generators, self.key, row, trial, self.keywords)
            self.cursors[row, TRIAL] = trial + 1
            yield arrays

    def restart(self, rows: Any = slice(None)) -> None:
        chosen = np.zeros(len(self.cursors), bool)
        chosen[rows] = True
        self._rests = {row: rest for row, rest in self._rests.items() if not chosen[row]}
        if np.count_nonzero(within := np.logical_and(chosen, self.cursors[:, OFFSET])):
            self._advance(self.groups, self.cursors[:, TRIAL] + within)

    def longest_trial(self, like: int, enough: int) -> int:
        """Return the most steps among some trials like those of a column. Stops once one exceeds `enough`."""
        row, key = self.columns, self.key
        self._probed = next(group for group in self.groups if like in group.rows)
        probe = Group(self._probed.template, [row])
        probe.plans = self._probed.plans
        self.cursors[row], self.slots.values[row] = 0, self.slots.values[like]
        for record in self.slots.records.values():
            self.slots.values[row, record.trial_place] = -1
        if like in self._copies:
            self._copies[row] = self._copies[like].clone()
        try:
            self._probing = key
            for goal in (8, _PROBE_TRIALS):
                if self.cursors[row, LONGEST] <= enough:
                    self.key = _PROBE_KEY
                    self._advance([probe], np.full(len(self.cursors), goal))
        finally:
            self.key, self._probing = key, None
            self._copies.pop(row, None)
        return int(self.cursors[row, LONGEST])

    _probing: tuple[int, ...] | None = None  # the seed's key, while `key` is the probe's

    def try_out(self) -> None:
        """Run some trials beside the columns, once, so that the generators see what the task uses."""
        if not self._was_tried:
            self._was_tried = True
            self.longest_trial(0, sys.maxsize)

    _was_tried = False

    def refresh(self) -> None:
        """Drop the plans that have read a global or a class attribute which has changed since."""
        for group in self.groups:
            if group.plans and group.plans[0].guards.has_changed():
                self._settle()
                group.plans[0].clear()

    def _advance(self, groups: list[Group], goals: np.ndarray) -> None:
        def on_machine(plan: Plan, rows: np.ndarray) -> int:
            return threads.local.machine.skip(plan.code, self, rows, goals)

        def in_python(group: Group, row: int) -> None:
            while self.cursors[row, TRIAL] < goals[row]:
                length = self.cursors[row, OFFSET] + len(self._next_trial(group, row)[0])
                self.cursors[row, LONGEST] = max(self.cursors[row, LONGEST], length)

        self._run(groups, self._save, on_machine, in_python)

    def _settle(self) -> None:
        """Turn the trials that columns are in the middle of into arrays, which need no plan."""
        with self.generators.diverting_global():
            for group in self.groups:
                for row in group.rows[self.cursors[group.rows, OFFSET] > 0].tolist():
                    self._rests[row] = self._next_trial(group, row, trusting=True)

    def _save(self) -> None:
        self.saved_cursors[:] = self.cursors
        self.slots.save()

    def _roll_back(self) -> None:
        self.cursors[self.slots.is_saved] = self.saved_cursors[self.slots.is_saved]
        self.slots.roll_back()

    def _run(
        self,
        groups: list[Group],
        begin: Callable[[], None],
        on_machine: Callable[[Plan, np.ndarray], int],
        in_python: Callable[[Group, int], None],
        has_begun: bool = False,
    ) -> bool:
        """Carry out a job for the columns of `groups`. Return whether the machine did it alone.

        With `has_begun`, the machine has been through the one group, and some columns have stopped.
        """
        was_planned = not self.looped
        rests = dict(self._rests) if was_planned else {}

        def undo() -> None:
            self._roll_back()
            self._rests = dict(rests)

        while not self.looped:
            goes_on, has_begun = has_begun, False
            if not goes_on:
                self.slots.is_saved.fill(False)
                begin()
            try:
                for group in groups:
                    plan = self._plan(group)
                    if goes_on or on_machine(plan, group.rows):
                        self._finish_stopped(plan, group, on_machine)
                return True
            except _StartOver:
                undo()
            except NeedsLoop as failure:
                undo()
                self._save()  # Python changes rows without saving them
                self._fall_back(failure)
            except BaseException:
                undo()
                raise
        try:
            with self.generators.diverting_global():
                for row, group in sorted((row, each) for each in groups for row in each.rows.tolist()):
                    in_python(group, row)
        except Exception:
            if was_planned:  # the fault was in the task or its keywords, so plans may work once it is mended
                undo()
                self._use_loop_for(set(), [])
                self._copies.clear()
            raise
        return False

    def _finish_stopped(
        self, plan: Plan, group: Group, on_machine: Callable[[Plan, np.ndarray], int]
    ) -> None:
        """See the first stopped column to its end, and let the machine try the others again, until done."""
        self._stale, rows = False, group.rows
        while len(rows := rows[self.cursors[rows, STOPPED] != Status.DONE]):
            if self.cursors[rows[0], STOPPED] != Status.PAUSED:
                self._finish_column(plan, rows[:1], on_machine)
                rows = rows[1:]
            if len(rows):
                on_machine(plan, rows)

    def _finish_column(
        self, plan: Plan, row: np.ndarray, on_machine: Callable[[Plan, np.ndarray], int]
    ) -> None:
        with self.generators.diverting_global():
            while status := self.cursors.item(row[0], STOPPED):
                self._resolve(plan, int(row[0]), status)
                if self._stale:
                    raise _StartOver
                on_machine(plan, row)

    def _resolve(self, plan: Plan, row: int, status: int) -> None:
        """Deal with what made the machine stop at a column's current trial."""
        if status == Status.UNKNOWN_PATH:
            plan.extend(self.key, row, int(self.cursors[row, TRIAL]))
        elif status == Status.UNCHECKED:
            self._check(plan, row)
        elif status == Status.NO_MEMORY:
            raise MemoryError("A trial does not fit in memory. Shorten its periods, or raise dt.")
        elif status != Status.PAUSED:
            plan.explain_fault(self.key, row, int(self.cursors[row, TRIAL]))

    def _check(self, plan: Plan, row: int) -> None:
        """Compare a planned trial with the same trial from the loop. The column does not move."""
        cursor, before, checker = (
            self.cursors[row].copy(),
            self.slots.values[row].copy(),
            plan.template.checker,
        )
        status, number, *planned = threads.local.machine.whole_trial(plan.code, self, row, self.spaces, True)
        if status != Status.DONE:
            return self._resolve(plan, row, status)
        leaf = plan.leaves[number]
        stored = [decode(*self.slots.read(self.slots.slots[path], row), checker) for path in leaf.stored]
        self.cursors[row], self.slots.values[row] = cursor, before
        self.slots.put(row, checker, leaf.loaded)
        name = type(plan.template.layers[leaf.unit]).__name__
        try:
            with self.generators.diverting_global():
                looped = run_trial(checker, self.generators, self.key, row, cursor[TRIAL], self.keywords)
        except Exception as error:
            raise NeedsLoop(
                leaf.unit, f"{name} raised {type(error).__name__} in the per-trial loop."
            ) from error
        pairs = [*zip(planned, looped, strict=True), *zip(stored, map(checker.get, leaf.stored), strict=True)]
        if not all(agree(a, b) for a, b in pairs):
            raise mismatch(leaf.unit, f"A planned trial of {name} differed from the per-trial loop's.")
        plan.checks.passed(number, int(cursor[TRIAL]), self.columns, len(self.groups))
        self.cursors[row, CHECKED] = cursor[TRIAL] + 1
        return None

    def _next_trial(self, group: Group, row: int, trusting: bool = False) -> tuple[np.ndarray, np.ndarray]:
        """Return what is left of a column's current trial, and move past it."""
        cursor = self.cursors[row]
        offset = cursor[OFFSET]
        while 0 not in self.looped:
            plan = self._plan(group)
            status, _, ob, gt = threads.local.machine.whole_trial(plan.code, self, row, self.spaces, trusting)
            if status == Status.DONE:
                return ob[offset:], gt[offset:]
            if status == Status.NEEDS_LOOP:
                break
            try:
                self._resolve(plan, row, status)
            except NeedsLoop as failure:
                self._fall_back(failure)

        copy = self._copies.get(row) or self._new_copy(group, row)
        if 0 in self.looped:
            ob, gt = run_trial(copy, self.generators, self.key, row, cursor[TRIAL], self.keywords)
        else:
            ob, gt = self._run_unit(group, row, copy)
        cursor[TRIAL] += 1
        if offset:
            cursor[OFFSET] = 0
            return ob[offset:], gt[offset:]
        return ob, gt

    def _run_unit(self, group: Group, row: int, copy: Copy) -> tuple[np.ndarray, np.ndarray]:
        """Run a trial in Python while other tasks stay planned. The schedules' state goes there and back."""
        template = group.template
        outer = [(*holder, key) for holder in template.schedules for key, _ in items_of(copy.get(holder))]
        self.slots.put(row, copy, [path for path in outer if path in self.slots.slots])
        before = [copy.get(path) for path in outer]
        arrays = run_trial(copy, self.generators, self.key, row, self.cursors[row, TRIAL], self.keywords)
        for path, old in zip(outer, before, strict=True):
            if (value := copy.get(path)) is not old:
                self._assign(path, row, encode(value, copy), for_good=False)
        if self._plan(group).guards.has_changed():
            self._fall_back(
                NeedsLoop(0, "One task changes a global or a class attribute that another reads.")
            )
        return arrays

    def _new_copy(self, group: Group, row: int) -> Copy:
        copy = self._copies[row] = group.template.clone()
        self.slots.put(row, copy, self.slots.slots)
        key = self.key if row == self.columns else self._probing or self.key
        group.template.start_column(copy, self.generators, key, row)
        return copy

    def _after_edit(self, group: Group) -> None:
        for plan in group.plans:
            plan.checks.after_edit(self.cursors.item(group.rows[0], TRIAL), len(group.rows))

    def _fall_back(self, failure: NeedsLoop) -> None:
        """Hand a unit over to the loop, with the state that the machine has brought each column to."""
        template = self.groups[0].template
        is_uniform = all(group.template.units == template.units for group in self.groups)
        units = template.entangled(failure.unit) if is_uniform else {0}
        skip = {layer for unit in self.looped for layer in template.units[unit]}
        chosen = [(row, group) for group in self.groups for row in group.rows.tolist()]
        with self.generators.diverting_global():
            for row, group in chosen + [(self.columns, self._probed)] * bool(self._probing):
                copy = self._copies.get(row) or self._new_copy(group, row)
                key = self.key if row == self.columns else self._probing or self.key

                def rerun(
                    trial: int, numbers: dict[str, Any], row: int = row, copy: Copy = copy, key: Any = key
                ) -> None:
                    others = {
                        name: value for name, value in self.keywords.items() if not keyword_path(name, value)
                    }
                    run_trial(copy, self.generators, key, row, trial, others | numbers)

                self.slots.restore(row, copy, skip, rerun)
        self._use_loop_for(self.looped | units, [*self.reasons, str(failure)])

    def _use_loop_for(self, units: set[int], reasons: list[str]) -> None:
        units, self.reasons = set(units), reasons
        self.looped.clear()
        self.looped.update(units)
        for group in self.groups:
            for plan in group.plans:
                plan.clear()


@forks.repair
def _drop_plans() -> None:
    """A thread that the child does not have may have left a plan half grown."""
    for engine in _engines:
        engine.key, engine._probing = engine._probing or getattr(engine, "key", ()), None
        for plan in (plan for group in getattr(engine, "groups", ()) for plan in group.plans):
            plan.resume_collector()
            plan.template._checker = None
            plan.clear()
