"""The tracer's entry point: traces one call of `new_trial`, through all wrappers."""

from typing import NamedTuple

import gymnasium as gym
import numpy as np

from neurogym_fast._base.layers import first_with
from neurogym_fast._compiler.state import KEYWORDS
from neurogym_fast._compiler.tracer.graph import Unplannable
from neurogym_fast._compiler.tracer.trace import Reached, Trace
from neurogym_fast._compiler.tracer.values import Sym, Value, is_numeric
from neurogym_fast._compiler.tracer.write_recorder import WriteRecorder, finished
from neurogym_fast._template.template import MISSING, Path


class TracedTrial(NamedTuple):
    """What `new_trial` has built, the task that has built it, and what the call has returned."""

    ob: WriteRecorder
    gt: WriteRecorder
    task: gym.Env
    result: Value


def keyword_path(name: str, value: Value, listed: frozenset[str] = frozenset()) -> Path | None:
    """Return the slot for a keyword of `new_trial`. Numbers get one, so new values need no new plan.

    So do the `listed` keywords, whose text differs from trial to trial.
    """
    if name in listed:
        return KEYWORDS, name, "listed"
    return (KEYWORDS, name, type(value)) if type(value) is not np.ndarray and is_numeric(value) else None


def trace_new_trial(t: Trace) -> TracedTrial | None:
    """Return the traced trial, or None if it comes to a task that runs in the Python loop."""
    keywords = {
        name: t.heap.load(path) if (path := keyword_path(name, value, t.plan.listed)) else t.heap.adopt(value)
        for name, value in t.plan.keywords.items()
    }
    env = t.plan.template.env
    try:
        result = t.call(t.get_attribute(first_with(env, "new_trial"), "new_trial"), (), keywords)
        task = t.get_attribute(env, "unwrapped")
    except Reached:
        return None
    task = t.force(task) if isinstance(task, Sym) else task
    arrays = [_shown(t, task, name) for name in ("ob", "gt")]
    if any(array is MISSING for array in arrays):
        raise Unplannable("some of its trials build no ob or no gt. Call add_ob and set_groundtruth in each")
    ob, gt = (finished(t, *each) for each in zip(("ob", "gt"), arrays, t.plan.shapes, strict=True))
    if t.node(ob.length) is not t.node(gt.length):
        t.require(t.operate(np.equal, ob.length, gt.length))
    return TracedTrial(ob, gt, task, result)


def _shown(t: Trace, task: gym.Env, name: str) -> Value:
    """Return what `shown_array` would after this trial, or MISSING if the trial has not built it."""
    layer, paths = t.plan.template.env, t.heap.paths
    while isinstance(layer, gym.Wrapper):
        if t.class_attribute(type(layer), name) is not MISSING:
            return t.get_attribute(layer, name)
        if (own := t.heap.read(layer, name)) is not MISSING and own is not None:
            return t.heap.written.get((*paths[id(layer)], name), MISSING)
        layer = t.get_attribute(layer, "env")
        layer = t.force(layer) if isinstance(layer, Sym) else layer
    return t.heap.written.get((*paths[id(task)], name), MISSING)
