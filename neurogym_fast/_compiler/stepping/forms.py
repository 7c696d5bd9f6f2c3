"""The tracer's forms of what a step calls that is compiled, or that needs the state."""

from __future__ import annotations

from typing import TYPE_CHECKING, cast

import numpy as np
from gymnasium import spaces

from neurogym_fast._compiler.frontend import interpreter
from neurogym_fast._compiler.stepping import rules
from neurogym_fast._compiler.stepping.calls import TrialCall, trace_call
from neurogym_fast._compiler.stepping.heap import EnvHeap
from neurogym_fast._compiler.stepping.state import Marker
from neurogym_fast._compiler.tracer.graph import Unplannable
from neurogym_fast._compiler.tracer.values import Form, Function, Value
from neurogym_fast._task import helpers, stepping
from neurogym_fast._task.old_gym_results import EitherLength

if TYPE_CHECKING:
    from neurogym_fast._compiler.tracer.trace import Trace

_COMPILED = vars(stepping.SteppingBase)


def by_model(model: Function) -> Form:
    """Return the form that traces this plain-Python function in place of another."""
    return lambda t, *args, **kwargs: interpreter.call(t, model, args, kwargs)


def _read_action(action: Value, space: Value) -> Value:
    numbers = np.array(action, float).reshape(space.shape)
    if np.isnan(numbers).any():
        raise ValueError
    return numbers


def _finish_step(t: Trace, source: Value, index: Value, result: tuple[Value, ...]) -> Value:
    """Unless a task has its own `post_step`, the end of a step need not ask which task a schedule is at."""
    heap = cast(EnvHeap, t.heap)
    state, number = heap.state, heap.paths[id(source)][0]
    tasks = [state.template.layers[task] for task, top in state.schedules.items() if top == number]
    if not tasks or any(t.get_attribute(task, "post_step") is not helpers.post_step for task in tasks):
        return interpreter.call(t, helpers.finish_step, (source, index, result), {})
    if result[0] is not helpers.OBNOW:
        return result
    if any((heap.paths[id(task)][0], "ob") not in state.builders for task in tasks):
        return interpreter.call(t, helpers.finish_step, (source, index, result), {})
    row = t.get_item(heap.read_root((number, Marker.CURRENT, "ob")), index)
    return t.call(t.get_attribute(row, "copy"), (), {}), *result[1:]


def _apply_rule(t: Trace, task: Value, action: Value) -> Value:
    rule = t.get_attribute(task, "step_rule")
    if type(rule) not in rules.MODELS:
        raise Unplannable("it has neither a _step nor a step_rule")
    settings = t.heap.new(rules.settings_of(rule))
    return interpreter.call(t, rules.step, (rules.MODELS[type(rule)], settings, task, action), {})


def _either_length(t: Trace, values: Value) -> tuple[Value, ...]:
    result = tuple(t.iterate(values))
    t.either_length[id(result)] = result
    return result


def _of_space(function: Value) -> Form:
    """Return the form of one of Gymnasium's functions that depend on the class of a space."""
    return lambda t, space, *args: t.call(function.dispatch(type(space)), (space, *args), {})


_FORMS: dict[object, Form] = {
    **{each: _of_space(each) for each in (spaces.flatten, spaces.unflatten, spaces.flatdim)},
    TrialCall.run_apart: trace_call,
    helpers.finish_step: _finish_step,
    EitherLength: _either_length,
    stepping.pass_step: by_model(lambda wrapper, action: wrapper.env.step(action)),
    stepping.read_action: by_model(_read_action),
    stepping.copy_of_row: by_model(lambda array, index: array[index].copy()),
    _COMPILED["step"]: by_model(helpers.step),
    _COMPILED["_step"]: _apply_rule,
    _COMPILED["_as_reported"]: lambda t, task, trial: trial,
    _COMPILED["ob_now"]: lambda t, task: helpers.OBNOW,
    _COMPILED["gt_now"]: by_model(lambda task: task.gt[task.t_ind]),
    stepping.has_single_precision: by_model(lambda a: isinstance(a, np.ndarray) and a.dtype == np.float32),
}
FORMS = {id(function): form for function, form in _FORMS.items()}
