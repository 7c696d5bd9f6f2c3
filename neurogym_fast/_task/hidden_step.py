"""The step that `reset` takes, as in NeuroGym, and which wrappers see it.

NeuroGym's wrappers change reset's observation by taking part in that step. Gymnasium's change it in their
own `reset`, and must see no step before that has returned. Such a wrapper is a barrier. The task takes the
step through the wrappers inside the innermost barrier. Each time that a barrier's `reset` returns, the
wrappers from there to the next barrier are shown the same step, with the observation that it returned.
"""

import copy
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from typing import Any

import gymnasium as gym
import numpy as np

from neurogym_fast._base.layers import chain_of, layers_in, replaced
from neurogym_fast._task.old_gym_results import EitherLength, as_pair, mentions

Step = Callable[[Any], Any]
_first_choices: dict[Any, Any] = {}  # seeding a space takes longer than all the rest of a reset


class Reset:
    """A reset under way, from the outermost wrapper that knows of the hidden step.

    Attributes:
        options: Those given so far. They reach the task even through a `reset` that drops them.
        stepped: Whether the hidden step is dealt with, or None until `TrialEnv.reset` has run.
    """

    def __init__(self, env: Any) -> None:
        self.layers = {id(layer): layer for layer in layers_in(env)}
        self.barriers = [
            layer for layer in self.layers.values() if not (_takes_part(layer) or _only_counts(layer))
        ]
        self.options: dict[str, Any] = {}
        self.stepped: bool | None = None
        self._waiting: list[tuple[Any, Step]] = []  # each barrier, and the step of the wrappers around it
        self._skipped: list[Any] = []
        self._action: Any = None
        self._result: Any = None

    def step(self, entry: Step, chain: list[Any]) -> Any:
        """Step the task at the end of `chain`, and return what its `reset` should return as observation."""
        self._waiting = []
        for layer in chain:
            if any(layer is barrier for barrier in self.barriers):
                self._waiting.append((layer, entry))
                entry = partial(_step_inside, layer)
        self._skipped = [layer for layer in chain if not _takes_part(layer)]
        self._action = first_action(chain[-1].action_space)
        with self._skipping():
            self._result = entry(self._action)
        return self._result[0]

    def _skipping(self) -> Any:
        return replaced(self._skipped, "step", lambda layer: partial(_step_inside, layer))

    def reset_barrier(self, barrier: Any, reset: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        """Call a barrier's own `reset`, and take its observation on to the next barrier."""
        result = reset(*args, **kwargs)
        if not self._waiting or self._waiting[-1][0] is not barrier:
            return result
        _, entry = self._waiting.pop()
        ob, info = as_pair(result)
        if barrier.action_space != barrier.env.action_space:
            self._action = first_action(barrier.action_space)
        if barrier.observation_space.shape not in (None, barrier.env.observation_space.shape) and (
            np.shape(ob) == barrier.env.observation_space.shape
        ):  # its reset has left the observation to its step
            ob = self._repeat(barrier.step, barrier.env, ob)
        with self._skipping():
            return self._repeat(entry, barrier, ob), info

    def _repeat(self, step: Step, inner: Any, ob: Any) -> Any:
        result = (ob, *self._result[1:])
        with replaced([inner], "step", lambda layer: lambda *args, **kwargs: EitherLength(result)):
            self._result = step(self._action)
        return self._result[0]


_current: ContextVar[Reset | None] = ContextVar("reset", default=None)


def reset_around(layer: Any) -> Reset | None:
    """Return the reset under way that includes this wrapper or task."""
    reset = _current.get()
    return reset if reset is not None and id(layer) in reset.layers else None


@contextmanager
def resetting(env: Any, options: dict[str, Any]) -> Iterator[Reset]:
    """Surround the call that resets what is inside `env`."""
    if (reset := reset_around(env)) is not None:
        reset.options = reset.options | {name: value for name, value in options.items() if value is not None}
        yield reset
        return
    reset = Reset(env)
    reset.options = options
    reset.barriers = [barrier for barrier in reset.barriers if barrier is not env]
    token = _current.set(reset)
    try:
        with replaced(
            reset.barriers, "reset", lambda layer: partial(reset.reset_barrier, layer, layer.reset)
        ):
            yield reset
    finally:
        _current.reset(token)


def take_hidden_step(task: Any, step_fn: Step | None, callers: list[Any]) -> Any:
    """Take the step, and return its observation. `callers` are the wrappers in reset, outermost first."""
    if step_fn is None:
        chain = chain_of(task._top)
        if not all(map(_takes_part, chain)):
            # A wrapper such as Autoreset may reset on its own, which those around it must not notice.
            while len(chain) > 1 and not (chain[0] in callers and _takes_part(chain[0])):
                chain = chain[1:]
        step_fn = chain[0].step
    else:
        owner = getattr(step_fn, "__self__", None)
        chain = chain_of(owner if isinstance(owner, gym.Env) else callers[0] if callers else task)
    if all(map(_takes_part, chain[1:])):
        return step_fn(first_action(task.action_space))[0]
    return (reset_around(task) or Reset(task)).step(step_fn, chain[1:])


def first_action(space: gym.Space) -> Any:
    """Return the action of the hidden step: the space's first sample under seed 0, as in NeuroGym."""
    is_discrete = isinstance(space, gym.spaces.Discrete) and type(space).sample is gym.spaces.Discrete.sample
    key = (space.n, space.start, space.dtype) if is_discrete else None  # type: ignore[attr-defined]
    if key in _first_choices:
        return _first_choices[key]
    space = copy.deepcopy(space)
    space.seed(0)
    action = space.sample()
    if is_discrete:
        _first_choices[key] = action
    return action


def _step_inside(wrapper: Any, action: Any, **ignored: Any) -> Any:
    return EitherLength(wrapper.env.step(action))


def _takes_part(layer: Any) -> bool:
    if not isinstance(layer, gym.Wrapper):
        return True
    cls: Any = type(layer)
    if hasattr(cls, "_sees_hidden_step"):
        return cls._sees_hidden_step
    if cls.reset is not gym.Wrapper.reset:
        return mentions(cls.reset, "step_fn")
    is_gymnasiums = getattr(cls.step, "__module__", "").startswith("gymnasium.")
    return not is_gymnasiums or cls.step in (gym.Wrapper.step, gym.RewardWrapper.step)


def _only_counts(layer: Any) -> bool:
    """Whether a wrapper ignores observations, so that the step may simply skip it."""
    wrappers = gym.wrappers
    return type(layer) in (wrappers.TimeLimit, wrappers.OrderEnforcing, wrappers.RecordEpisodeStatistics)
