"""What our `reset` methods come to in a vector env, which gives them no seed and takes no step in them.

The originals keep track of that step with context variables and the call stack. So these are traced in their
place, and they are never run.
"""

from typing import Any

import numpy as np

from neurogym_fast._base.layers import inner_envs, is_built_in
from neurogym_fast._compiler.frontend.interpreter import Partial
from neurogym_fast._compiler.stepping.forms import by_model
from neurogym_fast._compiler.tracer.values import Form, Function
from neurogym_fast._task import helpers, old_gym_adapters
from neurogym_fast._task.old_gym_results import as_pair, unpacks
from neurogym_fast._task.uneven_info import note_uneven
from neurogym_fast.core import TrialEnv, _ForwardingWrapper
from neurogym_fast.vector._driver import Driver
from neurogym_fast.wrappers._base import StepWrapper
from neurogym_fast.wrappers._multitask import ScheduleEnvs


def _task(task: Any, seed: Any = None, options: Any = None, **more: Any) -> Any:
    if seed is not None:
        task.seed(seed)
    task.num_tr = 0
    task.t = task.t_ind = 0
    task.performance = 0
    helpers.trial_source(task._top, more.get("new_tr_fn") or (options or {}).get("new_tr_fn"))()
    ob, space = getattr(task._top.unwrapped, "ob", None), task.observation_space
    return (np.zeros(space.shape or (), space.dtype) if ob is None else ob[0].copy()), {}


def _inside(wrapper: Any, seed: Any, options: dict[str, Any]) -> Any:
    given = {"seed": seed, "options": options or None}
    return wrapper.env.reset(**{name: value for name, value in given.items() if value is not None})


def _step_wrapper(wrapper: Any, seed: Any = None, options: Any = None, **more: Any) -> Any:
    ob, info = as_pair(wrapper._reset_inside(seed, {**(options or {}), **more}))
    return wrapper._before_any_step(ob), info


def _schedule(wrapper: Any, seed: Any = None, options: Any = None, **more: Any) -> Any:
    if seed is not None:
        wrapper.seed(seed)
    wrapper.schedule.reset()
    first = wrapper.schedule()
    for i in [*(i for i in range(len(wrapper.envs)) if i != first), first]:
        result = wrapper._reset_one(i, options=options, **more)
    return result


def _older(t: Any, layer: Any, reset: Any, args: Any, kwargs: Any, options: Any, gets_bare: bool) -> Any:
    """The form of `old_gym_adapters._call_reset`."""
    inner = inner_envs(layer) if gets_bare else []
    for env in inner:
        t.heap.passing[id(env), "reset"] = Partial(
            old_gym_adapters._bare, (t.get_attribute(env, "reset"),), {}
        )
    result = t.call(reset, (layer, *args), t.as_dict(kwargs))
    for env in inner:
        del t.heap.passing[id(env), "reset"]
    return result


def _of_code(function: Function) -> Form:
    """The form of a function that reads only code, which a plan's guards cover."""
    return lambda t, *args: function(*args)


_FORMS: dict[Any, Form] = {
    Driver.reset_inside: by_model(
        lambda driver, options: driver.env.reset(seed=None, options=options or None)
    ),
    TrialEnv.reset: by_model(_task),
    _ForwardingWrapper._reset_inside: by_model(_inside),
    StepWrapper.reset: by_model(_step_wrapper),
    ScheduleEnvs.reset: by_model(_schedule),
    note_uneven: lambda t, tasks, trials: None,
    old_gym_adapters._call_reset: _older,
}
_FORMS |= {
    each: _of_code(each) for each in (old_gym_adapters._takes, old_gym_adapters._style, is_built_in, unpacks)
}
FORMS = {id(function): form for function, form in _FORMS.items()}
