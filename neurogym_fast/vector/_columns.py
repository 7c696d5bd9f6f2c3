"""Stepping all envs in one compiled call."""

import copy
from typing import Any

import numpy as np

from neurogym_fast._batch.inspection import same
from neurogym_fast._batch.template import PERIOD_TABLES, TRIAL_OUTPUTS
from neurogym_fast._engine.layers import layers_in, tasks_in
from neurogym_fast._engine.machine import DTYPES
from neurogym_fast.vector._layers import STEP_METHODS, NotCompilable, check_compilable, memory_of, stand_in
from neurogym_fast.vector._singles import Step, holder_of, holders_of
from neurogym_fast.vector._stages import STAGES, PostStep
from neurogym_fast.vector._trials import Trials
from neurogym_fast.wrappers.noise import Noise
from neurogym_fast.wrappers.reaction_time import ReactionTime

_PROBE_KEY, _PROBE_TRIALS = (1, 2, 3), 32
_RUNNING = TRIAL_OUTPUTS | PERIOD_TABLES | {"t", "t_ind", "performance", "gt_now", "rng", "tr_dur"}

# What was relied on when the env was found to be compilable.
_BUILT_IN = {*STEP_METHODS, "step_rule", "reset", "num_tr_exp", "perf_th", "end_on_stimulus", "env", "envs"}
_BUILT_IN |= {"observation_space", "action_space"}
_USE_EAGER = "Pass engine='eager' to make_vec."


class Columns:
    """Envs that exist only as columns of the batch engine. Raises NotCompilable for those that cannot."""

    def __init__(self, env: Any, action_space: Any) -> None:
        self.env, self._count = env, action_space.shape[0]
        inner, wrappers = _peeled(env)
        check_compilable(inner)
        self._inner, self._edited = inner, set[str]()
        space, task = inner.observation_space, inner.unwrapped
        if not space.shape or space.dtype not in DTYPES:
            raise NotCompilable(f"Its observations hold {space.dtype}, or are not arrays.")
        early = [wrapper for wrapper in wrappers if type(wrapper) is ReactionTime]
        if len(early) > 1:
            raise NotCompilable("It has more than one ReactionTime.")
        try:
            trials = Trials(
                inner, early[0] if early else None, stand_in(task, "_step") == "label", action_space
            )
            trials.start(_PROBE_KEY)
            for _ in range(0 if trials.looped else _PROBE_TRIALS):
                trials.supply(0)
        except MemoryError:
            raise
        except Exception as error:  # if the fault is the task's own, stepping it will show it
            raise NotCompilable(f"Planning its trials raised {type(error).__name__}: {error}") from error
        if trials.looped:
            raise NotCompilable("\n".join(trials.reasons).replace("_Played", type(task).__name__))
        self._trials, self._seats, self._supply = trials, trials.seats, trials.supply
        self._gt_dtype = None if trials.gt_dtype in (np.int64, np.float64) else trials.gt_dtype
        self._stages = [STAGES[type(each)](each, self._seats, action_space) for each in wrappers]
        if stand_in(task, "post_step"):
            self._stages.insert(0, PostStep(task, self._seats, action_space))

    @property
    def reason(self) -> str | None:
        name = type(self.env.unwrapped).__name__
        return "\n".join(self._trials.reasons).replace("_Played", name) or None

    def reset(self, seeds: np.random.SeedSequence, is_new: bool) -> np.ndarray:
        """Start all envs on the streams of `seeds`."""
        self._trials.start(tuple(seeds.generate_state(3).tolist()))
        for stage, own in zip(self._stages, seeds.spawn(len(self._stages)), strict=True):
            stage.seed(own)
        return self._first_obs(np.ones(self._count, bool))

    def restart(self, which: np.ndarray, ob: np.ndarray) -> np.ndarray:
        """Begin an episode in these envs, and return the observations of all."""
        first = self._first_obs(which)
        return np.where(which.reshape(-1, *[1] * (ob.ndim - 1)), first, ob)

    def _first_obs(self, which: np.ndarray) -> np.ndarray:
        ob = self._seats.restart(which.view(np.uint8), self._supply)
        for stage in self._stages:
            ob = stage.first(ob)
        return ob

    def step(self, actions: Any, resting: np.ndarray | None) -> Step:
        """Step all envs but the `resting` ones."""
        self._trials.refresh()
        result = self._seats.step(actions, resting, self._supply)
        if not self._stages and self._gt_dtype is None:
            return result
        ob, reward, terminated, truncated, info = result
        if self._gt_dtype is not None:
            info["gt"] = info["gt"].astype(self._gt_dtype)
        for stage in self._stages:
            ob = stage.after(ob, reward, actions, info)
        return ob, reward, terminated, truncated, info

    def get_attr(self, name: str) -> list[Any]:
        value = getattr(holder_of(self.env, name), name)
        if callable(value) or (self._is_running(name) and name not in self._edited):
            raise AttributeError(f"The compiled engine keeps no {name!r} for each env. {_USE_EAGER}")
        return [copy.deepcopy(value)] * self._count

    def _is_running(self, name: str) -> bool:
        """Whether trials or steps change this attribute."""
        remembered = (memory_of(task).values() for task in tasks_in(self.env))
        return name in _RUNNING.union(*remembered, (path[1] for path in self._trials.slots.slots))

    def set_attr(self, name: str, values: dict[int, Any]) -> None:
        holders, value = holders_of(self.env, name), next(iter(values.values()), None)
        if len(values) < self._count or not all(same(value, other) for other in values.values()):
            raise ValueError(f"In the compiled engine, all envs have the same {name!r}. {_USE_EAGER}")
        if name in _BUILT_IN or (self._is_running(name) and name not in self._edited):
            raise ValueError(f"The compiled engine cannot set {name!r}. {_USE_EAGER}")
        for holder in holders:
            setattr(holder, name, copy.deepcopy(value))
        if any(holder in layers_in(self._inner) for holder in holders):
            self._trials.take_setting(self._inner, name)
        self._edited.add(name)

    def close(self) -> None:
        self.env.close()


def _peeled(env: Any) -> tuple[Any, list[Any]]:
    """Return what lies inside the wrappers that have a vector form, and those, innermost first."""
    wrappers: list[Any] = []
    while type(env) in STAGES and "step" not in vars(env):
        if type(env) is Noise and env.perf_th is not None:
            raise NotCompilable("Noise adapts to the performance of each env.")
        wrappers.insert(0, env)
        env = env.env
    return env, wrappers
