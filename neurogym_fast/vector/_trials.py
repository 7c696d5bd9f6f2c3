"""The batch executor as the source of trials for the env slots of a vector env."""

from collections.abc import Set
from typing import Any

import numpy as np

from neurogym_fast._base.errors import unknown_name
from neurogym_fast._base.layers import first_with, layers_in, tasks_in
from neurogym_fast._batch.column_state import Trial
from neurogym_fast._batch.editing import apply_edits
from neurogym_fast._batch.executor import WARM_UP_TRIALS, Executor
from neurogym_fast._batch.loop import run_trial
from neurogym_fast._batch.outputs import Describer
from neurogym_fast._batch.plan_cache import Group
from neurogym_fast._batch.task_weights import add_weight_slots, bounds_of, bounds_path
from neurogym_fast._compiler.lowering.outputs import Request
from neurogym_fast._compiler.plan import NeedsLoop, Plan
from neurogym_fast._compiler.state import encode_setting
from neurogym_fast._datasets.seeds import global_seed
from neurogym_fast._random.stand_ins import Generators
from neurogym_fast._runtime import threads
from neurogym_fast._runtime.columns import TRIAL, Key
from neurogym_fast._runtime.interpreter import Status
from neurogym_fast._runtime.vector_step import EnvSlots
from neurogym_fast._template.template import Copy, Path, Template
from neurogym_fast.core import TrialEnv, TrialWrapper
from neurogym_fast.vector._attributes import is_weights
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


class _RuleDescriber(Describer):
    """Gives each trial the numbers that its step rule reads."""

    request = Request(_describe, refusal=_refusal)
    subject = "periods or rewards"
    mixes = False  # a copy must see how each of its env's trials was played

    def __init__(self, env_slots: EnvSlots, adds_label: bool) -> None:
        self._env_slots, self._adds_label = env_slots, adds_label

    def note_rule(self, task: Any) -> None:
        rule = task.step_rule
        task._rule_layout = self._env_slots.number_of(rule), rule.periods, rule.fields, self._adds_label

    def run_trial(self, copy: Copy, *arguments: Any) -> Trial:  # type: ignore[override]
        ob, gt, _ = run_trial(copy, *arguments)
        task = copy.env.unwrapped
        self.note_rule(task)
        return ob, gt, np.array(list(_describe(copy.env, task, None).values()))

    def of_planned(self, plan: Plan, leaf: int, length: int) -> np.ndarray:
        return threads.local.machine.outputs()

    def agree(self, planned: np.ndarray, looped: np.ndarray) -> bool:
        return planned.shape == looped.shape and np.allclose(planned, looped, 1e-9, 0, equal_nan=True)


class Trials:
    """Keeps each env slot supplied. If a rare path ends the plan, Python draws the same trials from then on.

    Args:
        env: The task and its trial wrappers. It is copied.
        early: The ReactionTime around it, if there is one.
        adds_label: Whether steps report a label of 0 although trials have none.
    """

    def __init__(self, env: Any, early: ReactionTime | None, adds_label: bool, action_space: Any) -> None:
        count, generators = action_space.shape[0], Generators()
        source = Copy.of(_Played(copy_of(env), early))
        template = Template.build(source, generators)
        tasks = tasks_in(template.env)
        self.gt_dtype = np.result_type(*(task.gt for task in tasks if hasattr(task, "gt")))
        space, gt_shape = env.observation_space, template.env.unwrapped.gt.shape[1:]
        check_memory(count, COMPILED_BYTES + template.env.unwrapped.ob.nbytes)
        spaces = [(tuple(map(int, space.shape)), np.dtype(space.dtype)), (gt_shape, np.dtype(float))]
        self.env_slots = EnvSlots(
            np.zeros((count, *space.shape), space.dtype),
            np.zeros((count, *gt_shape), np.int64 if self.gt_dtype.kind in "iub" else float),
            action_space,
        )
        self._outdated: np.ndarray | None = None  # the trials that were running when a global changed
        self.generators, self.has_started = generators, False
        describer = _RuleDescriber(self.env_slots, adds_label)
        for task in tasks:
            describer.note_rule(task)
        groups = [Group(template.with_layers(template), np.arange(count))]
        self._executor = Executor(generators, groups, spaces, describer)
        self.state = self._executor.state
        add_weight_slots(self._executor)

    def __getstate__(self) -> dict[str, Any]:
        self.refresh()
        return {"generators": self.generators} | vars(self)  # first, for deep copies

    @property
    def group(self) -> Group:
        """All envs share one, since they differ only in numbers."""
        return self._executor.groups[0]

    @property
    def template(self) -> Template:
        return self.group.template

    def _unloaded(self) -> Executor:
        """Return the executor, for anything that may change the plan or the state that the slots use."""
        self.env_slots.use(None, None)
        return self._executor

    def global_seed(self) -> int | None:
        return global_seed(self._unloaded())

    def start(self, key: Key) -> None:
        self.env_slots.vacate(range(self.state.count))
        self.refresh()
        self._unloaded().start(key)
        self._count_from_zero(slice(None), list(self.state.copies.values()))

    def start_apart(self, key: Key, rows: list[int], columns: list[int]) -> None:
        """Do for some envs what `start` does for these columns. The other envs stay as they are."""
        self.refresh()
        state = self._unloaded().state
        streams = state.separate_streams()
        for plan in self.group.plans if 0 in rows else ():  # its age goes on
            plan.code.birth -= state.cursors.item(0, TRIAL)
        for row, column in zip(rows, columns, strict=True):
            streams[row] = *key, column
            state.cursors[row], state.slots.values[row] = 0, state.slots.initial[row]
            state.copies.pop(row, None)
            self.env_slots.vacate([row])
            for _ in range(WARM_UP_TRIALS):
                self.supply(row)
                self.env_slots.vacate([row])
        self._executor.rewind_blocks(self.group, rows)
        self._count_from_zero(rows, [state.copies[row] for row in rows if row in state.copies])

    def _count_from_zero(self, rows: Any, copies: list[Copy]) -> None:
        """Set `num_tr` as `reset` does."""
        for path, slot in self.state.slots.slots.items():
            if path[1:] == ("num_tr",):
                self.state.slots.values[rows, slot.place] = 0
        for copy in copies:
            for task in tasks_in(copy.env):
                task.num_tr = 0

    def refresh(self) -> None:
        plans = self._executor.groups[0].plans
        if plans and plans[0].guards.has_changed():
            self._outdated = self.env_slots.serials()
            self._unloaded().refresh()

    def take_settings(self, env: Any, names: set[str]) -> None:
        """Give all later trials these attributes, as the layers of `env`, the original, now have them."""
        template = self.template
        pairs = list(zip(layers_in(env), layers_in(template.env.env), strict=True))
        edits = [
            ((*template.paths[id(ours)], name), vars(layer)[name])
            for layer, ours in pairs
            for name in sorted(names & vars(layer).keys())
        ]
        source = Copy([template.env, *Copy.of(env).layers])
        if any(is_weights(env, name) for name in names) and (path := bounds_path(template)):
            edits.append((path, bounds_of(Copy.of(env))))
        apply_edits(self._unloaded(), [(list(range(self.state.count)), edits, source)])

    def take_each(self, env: Any, name: str, numbers: list[Any]) -> None:
        """After `take_settings`, give each env its own number. It becomes state, so one plan serves all."""
        template, kinds = self.template, list(map(type, numbers))
        for layer, ours in zip(layers_in(env), layers_in(template.env.env), strict=True):
            if name in vars(layer):
                path = (*template.paths[id(ours)], name)
                for kind in dict.fromkeys(kinds):
                    rows = np.flatnonzero([each is kind for each in kinds])
                    tag, _ = encode_setting(numbers[rows[0]], template)
                    self._unloaded().plans.assign(path, rows, tag, np.array(numbers, float)[rows])
                for row, copy in self.state.copies.items():
                    copy.set(path, numbers[row])

    def check_replayable(self, row: int) -> None:
        """Raise unless Python would draw an env's present trial again."""
        self.refresh()
        if self._outdated is not None and self._outdated[row] == self.env_slots.serials()[row]:
            raise RuntimeError(
                "A global that the task reads has changed since the running trials were compiled, so "
                "Python cannot draw them again. Call reset() first, or pass engine='eager' to make_vec."
            )

    def as_played(self, env: Any, row: int) -> Any:
        """Give the present task of a copy what steps have left in its slot, and return it."""
        task = env.unwrapped
        task.performance, fields = self.env_slots.outcome(row)
        for number, name in memory_of(task).items() if fields else ():
            setattr(task, name, fields[number])
        return task

    def supply(self, row: int) -> None:
        """Give an env slot the trial that the machine could not."""
        executor, group = self._executor, self.group
        while not self.state.looped:
            plan = executor.plans.of(group)
            self.env_slots.use(plan.code, self.state)
            status = self.env_slots.take_planned(row)
            if status == Status.DONE:
                return
            try:
                self._unloaded().resolve(plan, row, status)
            except NeedsLoop as failure:
                executor.fallback.take_over(failure)
        with executor.generators.diverting_global():
            played = self.as_played(executor.fallback.copy_of(group, row).env, row)
            played.t = played.t_ind = 0
            trial = executor.next_trial(group, row)
        played.performance = 0
        self.env_slots.take(row, *trial)
