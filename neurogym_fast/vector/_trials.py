"""The batch engine as the source of trials for the seats of a vector env."""

from collections.abc import Iterator, Set
from contextlib import contextmanager
from typing import Any

import numpy as np

from neurogym_fast._base.errors import unknown_name
from neurogym_fast._base.layers import first_with, layers_in, tasks_in
from neurogym_fast._batch.executor import CHECKED, TRIAL, WARM_UP_TRIALS, Engine
from neurogym_fast._batch.groups import Group
from neurogym_fast._batch.loop import run_trial
from neurogym_fast._compiler.lowering.outputs import Request
from neurogym_fast._compiler.plan import NeedsLoop, Plan, mismatch
from neurogym_fast._compiler.state import encode_setting
from neurogym_fast._random.stand_ins import Generators
from neurogym_fast._runtime import threads
from neurogym_fast._runtime.interpreter import Status
from neurogym_fast._runtime.vector_step import EnvSlots
from neurogym_fast._template.template import Copy, Path, Template
from neurogym_fast.core import TrialEnv, TrialWrapper
from neurogym_fast.vector._layers import STEP_METHODS, copy_of, memory_of
from neurogym_fast.vector._limits import COMPILED_BYTES, check_memory
from neurogym_fast.wrappers.reaction_time import ReactionTime


class _Played(TrialWrapper):
    """Gives each trial the form that it has while it is stepped, with zeros if it has no labels."""

    def __init__(self, env: Any, early: ReactionTime | None) -> None:
        super().__init__(env)
        self.end_on_stimulus = None if early is None else bool(early.end_on_stimulus)

    _open_early = ReactionTime._open_early

    def new_trial(self, **kwargs: Any) -> Any:
        trial = first_with(self.env, "new_trial").new_trial()
        task: Any = self.unwrapped
        if self.end_on_stimulus is not None:
            self._open_early(task)  # type: ignore[misc]
        if not task._gt_built:
            task._init_gt()
        self.ob, self.gt = task.ob, task.gt  # steps never show a wrapper's own
        return trial


def _describe(env: Any, task: Any, trial: Any) -> dict[int, Any]:
    """Return the numbers of a trial, in the order in which `EnvSlots` reads them."""
    number, periods, fields, adds_label = task._rule_layout
    values = [number, task.dt, task.tmax, task.r_tmax, task._has_gt or adds_label]
    for period in periods:
        if period not in task.start_t:
            raise unknown_name("period", period, "the step rule", "this trial", task.start_t)
        values += [task.start_t[period], task.end_t[period]]
    for attribute, key, default in fields:
        if key is None:
            values.append(getattr(task, attribute) if default is None else getattr(task, attribute, default))
        else:
            table = getattr(task, attribute)
            values.append(table[key] if default is None else table.get(key, default))
    return {i: float(value) for i, value in enumerate(values)}


def _refusal(template: Template, read: Set[Path], written: Set[Path]) -> str | None:
    """Planned trials must not depend on how earlier ones were played."""
    for number, task in enumerate(template.layers):
        if not isinstance(task, TrialEnv) or not hasattr(task, "_rule_layout"):
            continue
        for name in ("performance", *memory_of(task).values()):
            if (number, name) in read or (number,) in read:
                return f"a trial depends on self.{name} as the last trial's steps left it"
        for name in ("performance", "t", "t_ind", "num_tr_exp", "step_rule", *STEP_METHODS):
            if (number, name) in written:
                return f"a trial sets self.{name}, which belongs to step"
    return None


class Trials(Engine):
    """Keeps each seat supplied. If a rare path ends the plan, Python draws the same trials from then on.

    Args:
        env: The task and its trial wrappers. It is copied.
        early: The ReactionTime around it, if there is one.
        adds_label: Whether steps report a label of 0 although trials have none.
    """

    request = Request(_describe, refusal=_refusal)

    def __init__(self, env: Any, early: ReactionTime | None, adds_label: bool, action_space: Any) -> None:
        count, generators = action_space.shape[0], Generators()
        source = Copy.of(_Played(copy_of(env), early))
        template = Template.build(source, generators)
        tasks = tasks_in(template.env)
        self.gt_dtype = np.result_type(*(task.gt for task in tasks if hasattr(task, "gt")))
        space, gt_shape = env.observation_space, template.env.unwrapped.gt.shape[1:]
        check_memory(count, COMPILED_BYTES + template.env.unwrapped.ob.nbytes)
        spaces = [(tuple(map(int, space.shape)), np.dtype(space.dtype)), (gt_shape, np.dtype(float))]
        self.seats = EnvSlots(
            np.zeros((count, *space.shape), space.dtype),
            np.zeros((count, *gt_shape), np.int64 if self.gt_dtype.kind in "iub" else float),
            action_space,
        )
        self._adds_label = adds_label
        self._streams: np.ndarray | None = None  # as for `EnvSlots.use_streams`
        self._outdated: np.ndarray | None = None  # the trials that were running when a global changed
        self._unedited: dict[int, Copy] = {}  # for `single`: envs as they were before an edit in their trial
        for task in tasks:
            self._note_rule(task)
        super().__init__([Group(template.with_layers(template), np.arange(count))], generators, spaces, True)

    def _note_rule(self, task: Any) -> None:
        rule = task.step_rule
        task._rule_layout = self.seats.number_of(rule), rule.periods, rule.fields, self._adds_label

    def start(self, key: tuple[int, ...], first_trial: int = 0) -> None:
        self.seats.use(None, None)
        self.seats.vacate(range(self.columns))
        self.seats.use_streams(None)
        self._streams = None
        self.refresh()
        super().start(key, first_trial)
        self._count_from_zero(slice(None), list(self._copies.values()))

    def start_apart(self, key: tuple[int, ...], rows: list[int], columns: list[int]) -> None:
        """Do for some envs what `start` does for these columns. The other envs stay as they are."""
        self.refresh()
        if self._streams is None:
            self._streams = np.array([(*self.key, row) for row in range(self.columns)], np.uint32)
            self.seats.use_streams(self._streams)
        for plan in self.groups[0].plans if 0 in rows else ():  # its age goes on
            plan.code.birth -= self.cursors.item(0, TRIAL)
        for row, column in zip(rows, columns, strict=True):
            self._streams[row] = *key, column
            self.cursors[row], self.slots.values[row] = 0, self.slots.initial[row]
            self._copies.pop(row, None)
            self.seats.vacate([row])
            for _ in range(WARM_UP_TRIALS):
                self.supply(row)
                self.seats.vacate([row])
        self._rewind_blocks(self.groups[0], rows)
        self._count_from_zero(rows, [self._copies[row] for row in rows if row in self._copies])

    def _count_from_zero(self, rows: Any, copies: list[Copy]) -> None:
        """Set `num_tr` as `reset` does."""
        for path, slot in self.slots.slots.items():
            if path[1:] == ("num_tr",):
                self.slots.values[rows, slot.place] = 0
        for copy in copies:
            for task in tasks_in(copy.env):
                task.num_tr = 0

    @contextmanager
    def _on_stream(self, row: int) -> Iterator[int]:
        """Yield the row at which the engine finds an env. It draws for the column with that number."""
        if self._streams is None:
            yield row
            return
        shared, (*key, column) = self.key, self._streams[row].tolist()
        self.key = tuple(key)
        self._exchange(row, column)
        try:
            yield column
        finally:
            self.key = shared
            self._exchange(row, column)

    def _exchange(self, a: int, b: int) -> None:
        for matrix in (self.cursors, self.slots.values):
            matrix[[a, b]] = matrix[[b, a]]
        moved = {b: self._copies.pop(a, None), a: self._copies.pop(b, None)} if a != b else {}
        self._copies.update({row: copy for row, copy in moved.items() if copy is not None})

    def refresh(self) -> None:
        plans = self.groups[0].plans
        if plans and plans[0].guards.has_changed():
            self.seats.use(None, None)
            self._outdated = self.seats.serials()
            super().refresh()

    def take_settings(self, env: Any, names: set[str]) -> None:
        """Give all later trials these attributes, as the layers of `env`, the original, now have them."""
        self.seats.use(None, None)
        template = self.groups[0].template
        pairs = list(zip(layers_in(env), layers_in(template.env.env), strict=True))
        edits = [
            ((*template.paths[id(ours)], name), vars(layer)[name])
            for layer, ours in pairs
            for name in sorted(names & vars(layer).keys())
        ]
        source = Copy([template.env, *Copy.of(env).layers])
        self.edit(list(range(self.columns)), edits, source)

    def take_each(self, env: Any, name: str, numbers: list[Any]) -> None:
        """After `take_settings`, give each env its own number. It becomes state, so one plan serves all."""
        template, kinds = self.groups[0].template, list(map(type, numbers))
        for layer, ours in zip(layers_in(env), layers_in(template.env.env), strict=True):
            if name in vars(layer):
                path = (*template.paths[id(ours)], name)
                for kind in dict.fromkeys(kinds):
                    rows = np.flatnonzero([each is kind for each in kinds])
                    tag, _ = encode_setting(numbers[rows[0]], template)
                    self._assign(path, rows, (tag, np.array(numbers, float)[rows]))  # type: ignore[arg-type]
                for row, copy in self._copies.items():
                    copy.set(path, numbers[row])

    def draw_in_python(self) -> None:
        """Give each env a copy of the task, which draws the same trials from now on. `single` needs that."""
        if not self.looped:
            self.refresh()
            self._fall_back(NeedsLoop(0, ""))
            self.reasons = []

    def keep_running_settings(self) -> None:
        """Let `single` show each env with its present settings until its trial ends, whatever is edited."""
        self.draw_in_python()
        for row in self._copies.keys() - self._unedited.keys():
            self._unedited[row] = self._copies[row].clone()

    def single(self, row: int) -> Any:
        """Return an env as a single env would be at this step, to be read and not stepped."""
        index = self.seats.step_index(row)
        self.draw_in_python()
        if self._outdated is not None:
            if (self._outdated == self.seats.serials()).any():
                raise RuntimeError(
                    "A global that the task reads has changed since the running trials were compiled, so "
                    "Python cannot draw them again. Call reset() first, or pass engine='eager' to make_vec."
                )
            self._outdated = None
        env = (self._unedited.get(row) or self._copies[row]).env
        task = self._as_played(env, row)
        task.t, task.t_ind = index * task.dt, index
        return env.env

    def _as_played(self, env: Any, row: int) -> Any:
        """Give the present task of a copy what steps have left in the seat, and return it."""
        task = env.unwrapped
        task.performance, fields = self.seats.outcome(row)
        for number, name in memory_of(task).items() if fields else ():
            setattr(task, name, fields[number])
        return task

    def supply(self, row: int) -> None:
        """Give a seat the trial that the machine could not."""
        group = self.groups[0]
        while not self.looped:
            plan = self._plan(group)
            self.seats.use(plan.code, self)
            status = self.seats.take_planned(row)
            if status == Status.DONE:
                return
            self.seats.use(None, None)
            try:
                with self._on_stream(row) as column:
                    self._resolve(plan, column, status)
            except NeedsLoop as failure:
                self._fall_back(failure)
        self._unedited.pop(row, None)
        with self._on_stream(row) as column, self.generators.diverting_global():
            env = (self._copies.get(column) or self._new_copy(group, column)).env
            played = self._as_played(env, row)
            played.t = played.t_ind = 0
            ob, gt = self._next_trial(group, column)
        played.performance = 0
        self._note_rule(env.unwrapped)
        self.seats.take(row, ob, gt, _numbers_of(env))

    def _fall_back(self, failure: NeedsLoop) -> None:
        self.seats.use(None, None)
        failure.unit = 0  # a seat is described by a plan or by a copy, never by both
        group = self.groups[0]
        rows = group.rows
        if self._streams is not None:
            for row in rows.tolist():
                with self._on_stream(row) as column, self.generators.diverting_global():
                    self._restore(group, column)
            group.rows = rows[:0]
        try:
            super()._fall_back(failure)
        finally:
            group.rows = rows

    def _restore(self, group: Group, row: int) -> None:
        copy = self._new_copy(group, row)
        self.slots.restore(
            row, copy, set(), lambda trial, _: run_trial(copy, self.generators, self.key, row, trial, {})
        )

    def _check(self, plan: Plan, row: int) -> None:
        before = self.cursors[row, CHECKED]
        super()._check(plan, row)
        if self.cursors[row, CHECKED] != before:
            planned, looped = threads.local.machine.outputs(), _numbers_of(plan.template.checker.env)
            if planned.shape != looped.shape or not np.allclose(planned, looped, 1e-9, 0, equal_nan=True):
                raise mismatch(0, "The periods or rewards of a planned trial differed from Python's.")


def _numbers_of(env: Any) -> np.ndarray:
    return np.array(list(_describe(env, env.unwrapped, None).values()))
