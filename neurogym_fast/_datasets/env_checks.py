"""What a Dataset needs to know of the env that it is given."""

from typing import Any

import gymnasium as gym
import numpy as np

from neurogym_fast._base.errors import warn
from neurogym_fast._base.layers import layers_in
from neurogym_fast._batch.loop import arrays_of
from neurogym_fast._batch.plan_cache import Spaces
from neurogym_fast._compiler.frontend.decoder import unsupported_python
from neurogym_fast._template.template import Template
from neurogym_fast.core import TrialEnv


def check_source(env: Any) -> None:
    """Raise unless `env` is made of trials, and warn of wrappers that a Dataset cannot apply."""
    if not isinstance(env, gym.Env):
        raise TypeError(f"env must be a task's id or an env from make(), not {env!r}.")
    for layer in layers_in(env):
        name = type(layer).__name__
        if not isinstance(layer, gym.Wrapper | TrialEnv):
            raise TypeError(
                f"{name} is not a TrialEnv of neurogym_fast, so it has no trials for a Dataset. Play it with "
                "step(), or in a vector env from make_vec."
            )
        if isinstance(layer, gym.ObservationWrapper):
            warn(f"A Dataset never calls step(), so the wrapper {name} has no effect on its inputs.")


def warn_if_slow() -> None:
    if reason := unsupported_python():
        warn(f"Trials run in Python, tens of times slower than they could: {reason}.")


def spaces_of(template: Template) -> Spaces:
    """Return the shape and dtype of one step of inputs and of targets."""
    env = template.env
    _, gt = arrays_of(env.unwrapped)  # the template's tasks have been lent the arrays of a trial
    spaces = []
    for name in ("observation_space", "action_space"):
        space = getattr(env, name)
        if space.shape is None:
            raise ValueError(f"A Dataset needs an {name} with a shape, such as Box or Discrete, not {space}.")
        spaces.append((tuple(map(int, space.shape)), np.dtype(space.dtype)))
    if (
        spaces[1][1].kind in "iu"
        and np.asarray(gt).dtype.kind == "f"
        and getattr(env.unwrapped, "_float_gt", False)
    ):
        spaces[1] = spaces[1][0], gt.dtype
    return spaces
