"""Runs the compiled entries of many envs: grows their plan, and checks it against their own Python."""

from collections import deque
from typing import Any

import numpy as np

from neurogym_fast._base.errors import trial_too_large, warn
from neurogym_fast._compiler.stepping.decoding import Instance
from neurogym_fast._compiler.stepping.plan import Entry, EnvPlan, NotCompiled
from neurogym_fast._compiler.stepping.results import Fields
from neurogym_fast._compiler.stepping.state import EnvState, Marker
from neurogym_fast._runtime import threads
from neurogym_fast._runtime.env_machine import Place
from neurogym_fast._runtime.env_memory import Results
from neurogym_fast._runtime.interpreter import Status
from neurogym_fast._runtime.usual_step import UsualStep
from neurogym_fast._task.old_gym_results import as_pair
from neurogym_fast.vector import _infos
from neurogym_fast.vector._resets import FORMS
from neurogym_fast.vector._traced_results import Gatherer

Job = tuple[EnvState, Results, int, Any, Any, int]  # the arguments of a run, between its code and its envs
Stops = list[tuple[int, int]]  # envs, each with its Status

BEGIN, CARRY_ON = Entry("begin"), Entry("carry_on")
_INT64 = np.dtype(np.int64)
_STEPS_PER_AGE = 8  # the schedule of checks is made for trials, which take longer


class Stopped(Exception):
    """Python must take over. The envs in `left` have not run, and the first could not.

    Attributes:
        is_error: Whether Python will probably raise there.
    """

    def __init__(self, obstacle: NotCompiled, left: list[int]) -> None:
        super().__init__(str(obstacle))
        self.left, self.is_error = left, "it raises" in str(obstacle)


class Program:
    def __init__(self, state: EnvState) -> None:
        self.state, driver = state, state.template.env
        space = driver.observation_space
        self.fields = Fields(tuple(map(int, space.shape)), np.dtype(space.dtype))
        self.plan = EnvPlan(state, list(driver.calls), self.fields, FORMS)
        self.calls, self.is_in_use = 0, True
        self._checker: Instance | None = None
        self._checked = Gatherer(self.fields, 1, None)

    def __reduce__(self) -> Any:
        return Program, (self.state,)

    def run(
        self,
        entry: Entry,
        out: Gatherer,
        actions: np.ndarray | None,
        which: np.ndarray | None,
        thread_count: int,
    ) -> None:
        """Run an entry for the envs of a mask, or for all, into new results. Raises Stopped."""
        plan, state, results = self.plan, self.state, out.results
        if plan.guards.has_changed():
            plan.clear()
            self._checker = None
        results.renew()
        self.calls += 1
        if state.common is None:  # Python has had its turn
            state.find_common()
            out.catch_up()
        if actions is not None:
            actions = np.ascontiguousarray(actions, None if actions.dtype == _INT64 else float)
        job = self._job(entry, out, actions, which)
        if thread_count == 1:
            stopped = threads.local.env_machine.run(plan.code, *job, 0, results.rows)
        else:
            stopped = _shared(plan, job, thread_count)
        if stopped:
            self.finish(entry, out, actions, stopped)

    def _job(self, entry: Entry, out: Gatherer, actions: Any, which: np.ndarray | None) -> Job:
        age = self.calls // _STEPS_PER_AGE
        return self.state, out.results, self.plan.number_of(entry), actions, which, age

    def usual_step(self, entry: Entry, out: Gatherer, actions: np.ndarray) -> UsualStep:
        return UsualStep(self, self.plan.number_of(entry), out.results, actions, out.entries, _STEPS_PER_AGE)

    def finish(self, entry: Entry, out: Gatherer, actions: Any, stopped: Stops) -> None:
        """Run the envs that have stopped, one by one. Raises Stopped."""
        plan, results, job = self.plan, out.results, self._job(entry, out, actions, None)
        for place, (env, _) in enumerate(stopped):
            try:
                while found := threads.local.env_machine.run(plan.code, *job, env, env + 1):
                    self._resolve(entry, env, found[0][1], results.rows)
                    out.catch_up()
            except NotCompiled as obstacle:
                raise Stopped(obstacle, [env for env, _ in stopped[place:]]) from obstacle

    def _resolve(self, entry: Entry, env: int, status: int, count: int) -> None:
        if status == Status.UNCHECKED:
            status = self._verify(entry, env, count)
        if status == Status.NO_MEMORY:
            raise trial_too_large()
        if status != Status.DONE:
            self.plan.extend(entry, env)

    def _verify(self, entry: Entry, row: int, count: int) -> int:
        """Compare an env's next step with that of its own Python, without moving the env."""
        plan, state, results = self.plan, self.state, self._checked.catch_up()
        state.copy_rows([row], [state.scratch])
        state.streams[state.scratch] = state.streams[row]
        results.renew()
        machine = threads.local.env_machine
        status, leaves = machine.run_unchecked(
            plan.code, state, results, plan.number_of(entry), state.scratch
        )
        if status != Status.DONE:
            return status
        exits = [plan.exits[leaf] for leaf in leaves]
        stored = {path: None for each in exits for path in each.stored if path[1] is not Marker.BUILDER}
        loaded = {path: None for each in exits for path in each.loaded}
        is_new = self._checker is None
        checker = self._checker = self._checker or Instance(state)
        driver = checker.at(row, None if is_new else loaded | stored)
        try:
            with state.generators.diverting_global():
                driver.clock.start_event()
                action = () if entry.dtype is None else (entry.action(state.values[row, state.action]),)
                result = getattr(driver, entry.method)(*action)
        except Exception as error:
            self._checker = None
            raise NotCompiled(f"In Python it raises {type(error).__name__}: {error}") from error

        shared: dict[float, Any] = {}
        differing = [
            path
            for path in stored
            if not _agree(checker.decode(path, state.scratch, shared), checker.get(path))
        ]
        if differing or not self._results_agree(entry, result):
            reason = f"A compiled {'step' if entry.dtype else 'reset'} differed from Python's."
            if self.is_in_use:
                warn(
                    f"{reason} The envs run in Python from here on, but earlier steps may have been wrong. "
                    "engine='eager' gives right ones. Unless the task has hidden state, please report this."
                )
            raise NotCompiled(reason)
        for leaf in set(leaves):
            plan.checks.passed(leaf, self.calls // _STEPS_PER_AGE, count, 1)
        state.values[row, Place.CHECKED] = state.values[row, Place.EVENTS] + 1
        return status

    def _results_agree(self, entry: Entry, result: Any) -> bool:
        ob, *numbers, info = self._checked.of_env(0)
        own_ob, *own_numbers, own_info = result if entry.dtype else as_pair(result)
        if entry.dtype:
            own_info = {key: value for key, value in own_info.items() if key != "trial"}
            for key, dtype in _infos.FIXED_DTYPES.items():
                own_info |= {key: _infos.one_each(key, [own_info[key]], dtype)[0]} if key in own_info else {}
        return (
            _agree(np.asarray(ob), np.array(own_ob, ob.dtype).reshape(ob.shape))
            and all(
                _agree(a, type(a)(np.asarray(b).item())) for a, b in zip(numbers, own_numbers, strict=False)
            )
            and _agree(_as_arrays(info), _as_arrays(own_info))
        )


def _shared(plan: EnvPlan, job: Job, thread_count: int) -> Stops:
    stopped: Stops = []

    def run(first: int, stop: int) -> None:
        stopped.extend(threads.local.env_machine.run(plan.code, *job, first, stop))

    threads.share(run, job[1].rows, thread_count, 0)
    return sorted(stopped)


def _as_arrays(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _as_arrays(value[key]) for key in sorted(value, key=repr)}
    return np.asarray(value)


def _agree(compiled: Any, python: Any) -> bool:
    """Whether two values have the same types and the same numbers."""
    if compiled is python or type(compiled) is not type(python):
        return compiled is python
    if isinstance(compiled, (np.ndarray, np.generic, int, float)):
        a, b = np.asarray(compiled), np.asarray(python)
        return a.dtype == b.dtype and np.array_equal(a, b, equal_nan=a.dtype.kind == "f")
    if isinstance(compiled, (list, tuple, deque)):
        return len(compiled) == len(python) and all(map(_agree, compiled, python))
    if isinstance(compiled, dict):
        return _agree(list(compiled.items()), list(python.items()))
    return _agree(vars(compiled), vars(python)) if hasattr(compiled, "__dict__") else bool(compiled == python)
