"""The batch engine as the source of trials for the seats of a vector env."""

from typing import Any

import numpy as np

from neurogym_fast._batch import threads
from neurogym_fast._batch.engine import CHECKED, Engine
from neurogym_fast._batch.generator import Generators
from neurogym_fast._batch.plan import NeedsLoop, Plan
from neurogym_fast._batch.settings import Group
from neurogym_fast._batch.template import Copy, Template
from neurogym_fast._batch.trace.graph import Unplannable
from neurogym_fast._batch.trace.trace import Trace
from neurogym_fast._engine.errors import unknown_name
from neurogym_fast._engine.evaluate import Status
from neurogym_fast._engine.layers import first_with, layers_in, tasks_in
from neurogym_fast._engine.seats import Seats
from neurogym_fast.core import TrialEnv, TrialWrapper
from neurogym_fast.vector._layers import STEP_METHODS, memory_of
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
    """Return the numbers of a trial, in the order in which `Seats` reads them."""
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


class _SteppedPlan(Plan):
    """A plan of trials that do not depend on how earlier ones were played."""

    def _interpret(self, t: Trace) -> tuple[Any, Any, dict[Any, Any]] | None:
        result = super()._interpret(t)
        if result is None:
            return None
        read = t.heap.assumed | t.heap.loaded.keys()
        for number, task in enumerate(self.template.layers):
            if not isinstance(task, TrialEnv) or not hasattr(task, "_rule_layout"):
                continue
            for name in ("performance", *memory_of(task).values()):
                if (number, name) in read or (number,) in read:
                    raise Unplannable(f"a trial depends on self.{name} as the last trial's steps left it")
            for name in ("performance", "t", "t_ind", "num_tr_exp", "step_rule", *STEP_METHODS):
                if (number, name) in t.heap.written:
                    raise Unplannable(f"a trial sets self.{name}, which belongs to step")
        return *result[:2], {label: value for label, value in result[2].items() if type(label) is int}


class Trials(Engine):
    """Keeps each seat supplied. If a rare path ends the plan, Python draws the same trials from then on.

    Args:
        env: The task and its trial wrappers. It is copied.
        early: The ReactionTime around it, if there is one.
        adds_label: Whether steps report a label of 0 although trials have none.
    """

    describe = staticmethod(_describe)

    def __init__(self, env: Any, early: ReactionTime | None, adds_label: bool, action_space: Any) -> None:
        count, generators = action_space.shape[0], Generators()
        source = Copy.of(_Played(Copy.of(env).clone().env, early))
        template = Template.build(source, generators)
        tasks = tasks_in(template.env)
        self.gt_dtype = np.result_type(*(task.gt for task in tasks if hasattr(task, "gt")))
        space, gt_shape = env.observation_space, template.env.unwrapped.gt.shape[1:]
        spaces = [(tuple(map(int, space.shape)), np.dtype(space.dtype)), (gt_shape, np.dtype(float))]
        self.seats = Seats(
            np.zeros((count, *space.shape), space.dtype),
            np.zeros((count, *gt_shape), np.int64 if self.gt_dtype.kind in "iub" else float),
            action_space,
        )
        self._adds_label = adds_label
        for task in tasks:
            self._note_rule(task)
        super().__init__([Group(template.with_layers(template), np.arange(count))], generators, spaces, True)

    def _note_rule(self, task: Any) -> None:
        rule = task.step_rule
        task._rule_layout = self.seats.number_of(rule), rule.periods, rule.fields, self._adds_label

    def _new_plan(self, group: Group) -> Plan:
        plan = super()._new_plan(group)
        plan.__class__ = _SteppedPlan
        return plan

    def start(self, key: tuple[int, ...], first_trial: int = 0) -> None:
        self.seats.use(None, None)
        self.seats.vacate()
        self.refresh()
        super().start(key, first_trial)
        for path, slot in self.slots.slots.items():
            if path[1:] == ("num_tr",):  # as after `reset`
                self.slots.values[:, slot.place] = 0
        for copy in self._copies.values():
            for task in tasks_in(copy.env):
                task.num_tr = 0

    def refresh(self) -> None:
        plans = self.groups[0].plans
        if plans and plans[0].watch.has_changed():
            self.seats.use(None, None)
            super().refresh()

    def take_setting(self, env: Any, name: str) -> None:
        """Give all later trials the attribute that the layers of `env`, the original, now have."""
        self.seats.use(None, None)
        template = self.groups[0].template
        pairs = list(zip(layers_in(env), layers_in(template.env.env), strict=True))
        edits = [
            ((*template.paths[id(ours)], name), vars(layer)[name])
            for layer, ours in pairs
            if name in vars(layer)
        ]
        source = Copy([template.env, *Copy.of(env).layers])
        self.edit(list(range(self.columns)), edits, source)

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
                self._resolve(plan, row, status)
            except NeedsLoop as failure:
                self._fall_back(NeedsLoop(0, str(failure)))
        self._supply_from_python(group, row)

    def _supply_from_python(self, group: Group, row: int) -> None:
        env = (self._copies.get(row) or self._new_copy(group, row)).env
        played = env.unwrapped
        played.performance, fields = self.seats.outcome(row)
        for number, name in memory_of(played).items() if fields else ():
            setattr(played, name, fields[number])
        with self.generators.diverting_global():
            ob, gt = self._next_trial(group, row)
        played.performance = 0
        self._note_rule(env.unwrapped)
        self.seats.take(row, ob, gt, _numbers_of(env))

    def _check(self, plan: Plan, row: int) -> None:
        before = self.cursors[row, CHECKED]
        super()._check(plan, row)
        if self.cursors[row, CHECKED] != before:
            planned, looped = threads.local.machine.outputs(), _numbers_of(plan.template.checker.env)
            if planned.shape != looped.shape or not np.allclose(planned, looped, 1e-9, 0, equal_nan=True):
                raise NeedsLoop(0, "The periods or rewards of a planned trial differed from Python's.")


def _numbers_of(env: Any) -> np.ndarray:
    return np.array(list(_describe(env, env.unwrapped, None).values()))
