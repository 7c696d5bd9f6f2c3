"""Short cuts through the helpers of TrialEnv, for their common arguments.

Interpreting `_task/helpers.py` gives the same plan, but tracing is most of a Dataset's start-up time. Each
short cut checks first, and otherwise interprets the helper.
"""

from __future__ import annotations

import operator
from typing import TYPE_CHECKING

import numpy as np

from neurogym_fast._compiler.frontend import interpreter
from neurogym_fast._compiler.tracer import mixed, numeric
from neurogym_fast._compiler.tracer.values import Form, Function, Reg, Sym, Table, Value, concrete
from neurogym_fast._compiler.tracer.write_recorder import View
from neurogym_fast._runtime.program import Check, Op
from neurogym_fast._task import helpers
from neurogym_fast._task.trial import TrialBase
from neurogym_fast._template.template import MISSING

if TYPE_CHECKING:
    from neurogym_fast._compiler.tracer.trace import Trace

_HOOKS = ("add_period", "sample_time", "view_ob", "_add_ob", "add_randn", "set_groundtruth")
_READ = "dt timing tmax _tmax _ob_built _gt_built ob gt rng observation_space action_space"
_TABLES = ("_duration", "start_t", "end_t", "start_ind", "end_ind")


def _is_usual(t: Trace, env: TrialBase) -> bool:
    """Whether a task overrides none of what the short cuts skip."""
    if id(env) not in t.cache.keeps_helpers:
        cls, own = type(env), vars(env)
        t.cache.keeps_helpers[id(env)] = (
            id(env) in t.heap.paths
            and all(
                t.class_attribute(cls, name) is vars(TrialBase)[name] and name not in own for name in _HOOKS
            )
            and all(t.class_attribute(cls, name) is MISSING for name in (*_READ.split(), *_TABLES))
            and t.class_attribute(cls, "__setattr__") is object.__setattr__
            and all(type(own.get(name)) is dict for name in ("timing", *_TABLES))
        )
    return t.cache.keeps_helpers[id(env)] and not t.plan.stored_names.intersection(_HOOKS)


def _steps(t: Trace, time: Value, dt: int) -> Value:
    if type(time) is not Reg:
        return t.apply(helpers.count_steps, time, dt)
    if type(time.value) is np.float32:  # it divides in single precision
        return t.lift(interpreter.call(t, helpers.count_steps, (time, dt), {}))
    node = t.graph.node(Op.TRUNCATE, t.graph.node(Op.DIVIDE, t.node(time), t.node(dt)), check=Check.WHOLE)
    return Reg(int(time.value / dt), node)


def _add_period(
    t: Trace,
    env: TrialBase,
    period: Value,
    duration: Value = None,
    before: Value = None,
    after: Value = None,
    last_period: Value = False,
) -> None:
    read, write = t.heap.read, t.heap.write
    names = [period] if type(period) is str else t.heap.whole(period) if type(period) in (list, tuple) else ()
    usual = _is_usual(t, env) and names and all(type(name) is str for name in names)
    usual = usual and duration is None and before is None and (after is None or type(after) is str)
    if not (usual and type(dt := read(env, "dt")) is int and read(env, "_ob_built") is False):
        return interpreter.call(
            t, helpers.add_period, (env, period, duration, before, after, last_period), {}
        )
    tables = [read(env, name) for name in _TABLES]
    start = 0 if after is None else t.lift(t.call(helpers._edge, (tables[2], after, "add_period"), {}))
    first = _steps(t, start, dt)
    for name in names:
        timing = read(read(env, "timing"), name)
        if type(timing) is int and (timing == 0 or timing >= dt):
            duration = timing // dt * dt
        else:
            duration = t.lift(t.call(helpers.sample_time, (env, name), {}))
        is_empty = type(duration) is int and duration == 0
        end = start if is_empty else numeric.calculate(t, operator.add, start, duration)
        stop = _steps(t, end, dt)
        for table, value in zip(tables, (duration, start, end, first, stop), strict=True):
            write(table, name, value)
        longest = read(env, "_tmax")
        if longest is start or (type(longest) is type(start) is int and longest == start):
            longest, steps = end, stop  # durations are not negative
            t.period_bounds[id(first), id(stop)] = first, stop
        else:
            longest = end if t.is_true(t.operate(operator.gt, end, longest)) else longest
            steps = _steps(t, t.lift(longest), dt)
        write(env, "_tmax", longest)
        write(env, "tmax", numeric.calculate(t, operator.mul, steps, dt))
        start, first = end, stop
    return None


def _count_steps(t: Trace, time: Value, dt: Value) -> Value:
    if type(dt) is int and isinstance(concrete(time), (int, float, np.number)):
        return _steps(t, t.lift(time), dt)
    return interpreter.call(t, helpers.count_steps, (time, dt), {})


def _rows(t: Trace, env: TrialBase, array: Value, period: Value, caller: str) -> Value:
    """`helpers._rows`. A period added end to end lies inside a trial's array, so needs no clamping."""
    if _is_usual(t, env) and type(period) is str and type(array) is View and array.is_whole and array.is_live:
        start, stop = (t.heap.read(t.heap.read(env, table), period) for table in ("start_ind", "end_ind"))
        dt = t.heap.read(env, "dt")
        is_inside = (id(start), id(stop)) in t.period_bounds and type(dt) is int
        if is_inside and t.node(array.stop) is t.node(_steps(t, t.lift(t.heap.read(env, "_tmax")), dt)):
            rows = array.value[concrete(start) : concrete(stop)]
            return View(array.recorder, start, stop, array.channels, rows)
    return interpreter.call(t, helpers._rows, (env, array, period, caller), {})


def _parts(t: Trace, env: TrialBase, period: Value, where: Value) -> list[tuple[View, Value]] | None:
    """Return the rows of `ob` and the index of the channels for each period, if the arguments are common."""
    names = [period] if period is None or type(period) is str else period
    if not _is_usual(t, env) or type(names) not in (list, tuple):
        return None
    if type(where) is Table and type(t.typed(where).value) is not int:
        return None
    names, starts = t.heap.whole(names), t.heap.read(env, "start_ind")
    if not all(
        name is None or (type(name) is str and t.heap.read(starts, name) is not MISSING) for name in names
    ):
        return None
    if isinstance(where, str):
        where = t.call(helpers._named, (t.heap.read(env, "observation_space"), where, "", ""), {})
    if names and t.heap.read(env, "_ob_built") is False:
        t.call(t.get_attribute(env, "_init_ob"), (), {})
    ob = t.heap.read(env, "ob")
    if t.heap.read(env, "_ob_built") is not True or type(ob) is not View:
        return None
    index = ... if where is None else (..., where)
    return [(ob if name is None else _rows(t, env, ob, name, "add_ob"), index) for name in names]


def _increase(t: Trace, rows: Value, index: Value, amount: Function) -> None:
    """`rows[index] += amount(part)`."""
    part = t.get_item(rows, index)
    result = t.operate_in_place(operator.add, part, amount(part))
    if not (result is part and type(part) is View and rows.take_back(index, part)):
        t.set_item(rows, index, result)


def _add_ob(
    t: Trace, env: TrialBase, value: Value, period: Value = None, where: Value = None, reset: Value = False
) -> None:
    if t.branches.merged:
        value = mixed.as_numpy_reads(t, value)
    is_data = (
        isinstance(concrete(t.typed(value)), (int, float, list, np.number, np.ndarray))
        and type(reset) is bool
    )
    parts = _parts(t, env, period, where) if is_data and not isinstance(value, View) else None
    if parts is None:
        return interpreter.call(t, helpers._add_ob, (env, value, period, where, reset), {})
    for rows, index in parts:
        if reset:
            t.set_item(rows, index, 0)
        _increase(t, rows, index, lambda part: value)
    return None


def _add_randn(
    t: Trace, env: TrialBase, mu: Value = 0, sigma: Value = 1, period: Value = None, where: Value = None
) -> None:
    parts = _parts(t, env, period, where)
    if parts is None:
        return interpreter.call(t, helpers.add_randn, (env, mu, sigma, period, where), {})
    for rows, index in parts:
        _increase(
            t, rows, index, lambda part: t.call(helpers.noise, (t.heap.read(env, "rng"), part, mu, sigma), {})
        )
    return None


def _check_duration(t: Trace, period: Value, duration: Value) -> None:
    """A duration that is out of range faults, and the Python loop then raises the error."""
    if not isinstance(duration, Sym):
        return interpreter.call(t, helpers.check_duration, (period, duration), {})
    t.require(t.operate(operator.ge, duration, 0))  # an infinite one faults when it is turned into steps
    return None


_FORMS: dict[Function, Form] = {
    helpers.add_period: _add_period,
    helpers.count_steps: _count_steps,
    helpers.check_duration: _check_duration,
    helpers._rows: _rows,
    helpers._add_ob: _add_ob,
    helpers.add_randn: _add_randn,
}
SPECIAL = {id(function): form for function, form in _FORMS.items()}
