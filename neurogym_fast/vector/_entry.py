"""The vector entry points, which `gymnasium.make_vec` calls. Each is named by its task's id."""

import dataclasses
from collections.abc import Callable
from functools import partial
from typing import Any

from gymnasium.envs.registration import EnvSpec

from neurogym_fast.envs import _bare_ids, registration
from neurogym_fast.envs._arguments import parameters_of
from neurogym_fast.envs._vector_specs import WRAPPERS, registered
from neurogym_fast.vector._details import Details
from neurogym_fast.vector._env import TrialVectorEnv
from neurogym_fast.vector._infos import IS_OLD


def __getattr__(id_: str) -> Callable[..., TrialVectorEnv]:
    if id_ not in registered:
        raise AttributeError(f"No task is registered as {id_!r} in this process. Register it first.")
    return partial(_make_vec, registered[id_])


def _make_vec(spec: EnvSpec, /, num_envs: int = 1, **kwargs: Any) -> TrialVectorEnv:
    if IS_OLD:  # from 1.0 on, Gymnasium passes these itself
        kwargs = spec.kwargs | kwargs
    tasks_own = parameters_of(spec.entry_point)

    def take(name: str, default: Any = None) -> Any:
        return default if name in tasks_own else kwargs.pop(name, default)

    wrappers = kwargs.pop(WRAPPERS, ())
    max_steps = kwargs.pop("max_episode_steps", -1)  # as in `gymnasium.make`, -1 means none
    max_steps = spec.max_episode_steps if max_steps is None else None if max_steps == -1 else max_steps
    renders = kwargs.get("render_mode") is not None
    engine = take("engine", "eager" if renders else "auto")
    arguments = max_steps, take("max_episode_trials"), take("autoreset_mode"), engine
    threads, details = take("threads", 1), take("details", False)
    single = dataclasses.replace(_bare_ids.as_shown(spec), max_episode_steps=None, kwargs={})

    def build() -> Any:
        env = registration._build(single, kwargs)
        for wrapper in wrappers:
            env = wrapper(env)
        return Details(env) if details else env

    if not IS_OLD:
        return TrialVectorEnv(build, num_envs, *arguments, threads=threads)
    vector = _ForOldGymnasium(build, num_envs, *arguments, threads=threads)
    vector._registered = spec
    return vector


class _ForOldGymnasium(TrialVectorEnv):
    """Gymnasium 0.29 keeps the caller's keywords from an entry point. Only the spec that it sets has them."""

    _registered: EnvSpec
    _spec: EnvSpec | None = None

    @property
    def spec(self) -> EnvSpec | None:
        return self._spec

    @spec.setter
    def spec(self, spec: EnvSpec | None) -> None:
        known, given = self._registered.kwargs, spec.kwargs if spec else {}
        if dropped := [key for key, value in given.items() if key not in known or known[key] is not value]:
            raise TypeError(
                f"Gymnasium 0.29 does not pass {', '.join(dropped)} on to a custom vector env. "
                "Give the task's arguments in vector_kwargs."
            )
        self._spec = spec
