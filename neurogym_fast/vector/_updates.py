"""Checking new settings of a vector env before any env has them, and merging those that are dicts."""

import copy
from collections.abc import Sequence
from typing import Any

import numpy as np

from neurogym_fast._base.errors import Notices
from neurogym_fast._base.layers import first_with
from neurogym_fast._batch.task_weights import weights_holder
from neurogym_fast._datasets.progress import Stage
from neurogym_fast._datasets.stages import in_stage
from neurogym_fast.core import TrialEnv
from neurogym_fast.vector._attributes import assignments, holders_of, is_weights, merged
from neurogym_fast.vector._layers import copy_of, has_plain_reset, scratch_copy


def assign(players: Any, name: str, values: dict[int, Any]) -> None:
    """Give some envs a value each."""
    if is_weights(players.env, name):
        values = {i: _probabilities(players.env, value) for i, value in values.items()}
    players.set_attr(name, values)


def _probabilities(env: Any, weights: Any) -> np.ndarray | None:
    """Return checked weights in the form in which they are read back, also while they wait for a trial."""
    bounds = weights_holder(env)._bounds_for(weights)
    return None if bounds is None else np.diff(bounds)


def values_of(players: Any, name: str, given: Any, count: int) -> dict[int, Any]:
    """Return the value that `update` gives each env."""
    holders_of(players.env, name)  # raises for an unknown name
    if is_weights(players.env, name):
        given = _probabilities(players.env, given)
    if not isinstance(given, dict):
        return dict.fromkeys(range(count), given)
    present, notices = players.settings(name), Notices()
    values = {
        key: merged(name, own, given, notices) for key, own in {id(own): own for own in present}.items()
    }
    return {i: values[id(own)] for i, own in enumerate(present)}


def try_stages(env: Any, stages: Sequence[Stage]) -> None:
    """Raise unless each stage's settings can be assigned, and each task can then begin a trial."""
    notices = Notices()
    with scratch_copy(env) as scratch:
        for number, stage in enumerate(stages):
            with in_stage(number):
                for name, given in stage.settings.items():
                    present = [getattr(holder, name) for holder in holders_of(scratch, name)]
                    for holder, value in assignments(scratch, name, merged(name, present, given, notices)):
                        setattr(holder, name, copy.deepcopy(value))
                _begin_trials(copy_of(scratch))


def _begin_trials(env: Any) -> None:
    schedule = weights_holder(env)
    for each in [env] if schedule is None else schedule.envs:
        if isinstance(each.unwrapped, TrialEnv) and has_plain_reset(env):
            first_with(each, "new_trial").new_trial()
