"""Finds out before the first step whether an env compiles, as far as some play can show."""

import copy
from typing import Any

import numpy as np
from gymnasium.vector.utils import batch_space

from neurogym_fast._base.layers import layers_in
from neurogym_fast._compiler.frontend.decoder import unsupported_python
from neurogym_fast._compiler.stepping.plan import Entry
from neurogym_fast._compiler.tracer.values import NUMBERS
from neurogym_fast.vector._edits import set_only_when_seeded
from neurogym_fast.vector._layers import NotCompilable
from neurogym_fast.vector._singles import action_array
from neurogym_fast.vector._traced_program import BEGIN, Program
from neurogym_fast.vector._traced_results import Gatherer

PROBE_KEY = 1, 2, 3
_TRIALS, _FEWEST_STEPS, _MOST_STEPS = 40, 200, 3000
_ERROR_RATES = 0.03, 0.5  # of the actions in even and odd trials


def check_traceable(env: Any) -> None:
    """Raise NotCompilable for what tracing would not show."""
    actions, observations = env.action_space, env.observation_space
    if reason := unsupported_python():
        raise NotCompilable(f"Steps run in Python: {reason}.")
    if (
        actions.shape is None
        or observations.shape is None
        or np.dtype(observations.dtype).type not in NUMBERS
    ):
        raise NotCompilable("Its actions or its observations are not numbers or arrays.")
    if env.render_mode is not None:
        raise NotCompilable("It has a render_mode.")
    if any(type(layer).__name__ == "Monitor" for layer in layers_in(env)):
        raise NotCompilable("It has a Monitor inside. Put that around the vector env.")
    if name := set_only_when_seeded(env):
        raise NotCompilable(
            f"Its reset sets self.{name} only when it is given a seed. Set it in every reset."
        )


def probe(program: Program, space: Any) -> None:
    """Play the first env for a while, with mostly correct actions from `space`. Raises Stopped."""
    space, rng = copy.deepcopy(space), np.random.default_rng(0)
    out, trials, label = Gatherer(program.fields, 1, batch_space(space, 1)), 0, None
    space.seed(0)
    program.is_in_use = False
    program.run(BEGIN, out, None, None, 1)
    for step in range(_MOST_STEPS):
        action = np.asarray(space.sample())
        if rng.random() > _ERROR_RATES[trials % 2] and not space.shape:
            action = (
                label if label is not None and label in space else getattr(space, "start", 0) + 0 * action
            )
        action = action_array(np.asarray(action)[None], out.action_space)
        program.run(Entry("step", action.dtype, space.shape), out, action, None, 1)
        _, _, terminated, truncated, info = out.step()
        trials, label = trials + int(info["new_trial"][0]), info["gt"][0] if info["_gt"][0] else None
        if terminated[0] or truncated[0] or step == _FEWEST_STEPS // 2:
            program.run(BEGIN, out, None, None, 1)
        if step >= _FEWEST_STEPS and (trials >= _TRIALS or not program.state.counters):
            break
    program.is_in_use = True
