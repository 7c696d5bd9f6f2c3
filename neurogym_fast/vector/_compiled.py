"""Stepping all envs in one compiled call."""

import copy
from collections.abc import Sequence
from functools import partial
from inspect import getattr_static
from typing import Any

import numpy as np

from neurogym_fast._base.layers import has_own, layers_in, tasks_in
from neurogym_fast._compiler.tracer.symbols import is_numeric
from neurogym_fast._datasets.seeds import inherited_seed, mixed
from neurogym_fast._runtime.machine import DTYPES
from neurogym_fast._template.inspection import same
from neurogym_fast.vector._attributes import RUNNING, holder_of, holders_of
from neurogym_fast.vector._layers import (
    STEP_METHODS,
    NotCompilable,
    check_compilable,
    copy_of,
    memory_of,
    stand_in,
)
from neurogym_fast.vector._seeds import Source, envs_of
from neurogym_fast.vector._singles import Options, Step
from neurogym_fast.vector._stages import STAGES, PostStep
from neurogym_fast.vector._trials import Trials
from neurogym_fast.wrappers.noise import Noise
from neurogym_fast.wrappers.reaction_time import ReactionTime

_PROBE_KEY, _PROBE_TRIALS = (1, 2, 3), 32
_MASKS = "action_masks"  # the one method that can be called: by its contract, it only reads

# What was relied on when the env was found to be compilable.
_BUILT_IN = {*STEP_METHODS, "step_rule", "reset", "num_tr_exp", "perf_th", "end_on_stimulus", "env", "envs"}
_BUILT_IN |= {"observation_space", "action_space", _MASKS}
_USE_EAGER = "Pass engine='eager' to make_vec."


class CompiledEnvs:
    """Envs that exist only as columns of the batch executor. Raises NotCompilable for those that cannot."""

    def __init__(self, env: Any, action_space: Any, is_asked_for: bool) -> None:
        if action_space.shape is None:
            raise NotCompilable("Its actions are not numbers or arrays.")
        self.env, self._count = env, action_space.shape[0]
        inner, wrappers = _peeled(env)
        check_compilable(inner, is_asked_for)
        self._inner, self._edited = inner, set[str]()
        self._each: dict[str, list[Any]] = {}  # the settings that differ between envs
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
            for _ in range(0 if trials.state.looped else _PROBE_TRIALS):
                trials.supply(0)
        except MemoryError:
            raise
        except Exception as error:  # if the fault is the task's own, stepping it will show it
            raise NotCompilable(f"Planning its trials raised {type(error).__name__}: {error}") from error
        if trials.state.looped:
            raise NotCompilable("\n".join(trials.state.reasons).replace("_Played", type(task).__name__))
        trials.env_slots.vacate([0])
        self._trials, self._env_slots, self._supply = trials, trials.env_slots, trials.supply
        self._gt_dtype = None if trials.gt_dtype in (np.int64, np.float64) else trials.gt_dtype
        self._stages = [STAGES[type(each)](each, self._env_slots, action_space) for each in wrappers]
        if stand_in(task, "post_step"):
            self._stages.insert(0, PostStep(task, self._env_slots, action_space))
        # What a wrapper or a restart has shown cannot be read from the env slots again, so it is kept.
        self._has_wrappers = bool(wrappers)
        self._shown: np.ndarray | None = None

    @property
    def reason(self) -> str | None:
        name = type(self.env.unwrapped).__name__
        return "\n".join(self._trials.state.reasons).replace("_Played", name) or None

    def inherited_seed(self) -> int | None:
        """Return a seed that follows from those that the user has given to the env or `np.random`, if any."""
        seeds = [each for each in (inherited_seed(self.env), self._trials.global_seed()) if each is not None]
        return mixed(seeds) if seeds else None

    def reset(self, sources: Sequence[Source], options: Options) -> np.ndarray:
        """Start the envs of these sources on their streams, and return the observations of all."""
        which = envs_of(sources, self._count)
        others = None if which.all() else self.observations()
        for source in sources:
            key = tuple(source.seeds.generate_state(3).tolist())
            if source.is_shared_by(self._count):
                self._trials.start(key)
            else:
                self._trials.start_apart(key, source.envs.tolist(), source.columns.tolist())
            for stage, own in zip(self._stages, source.seeds.spawn(len(self._stages)), strict=True):
                stage.seed(source._replace(seeds=own))
        return self.restart(which, others)

    def restart(self, which: np.ndarray, ob: np.ndarray | None, options: Options = None) -> np.ndarray:
        """Begin an episode in these envs, and return the observations of all. `ob` has the others'."""
        first = self._env_slots.restart(which.view(np.uint8), self._supply)
        for stage in self._stages:
            first = stage.first(first, which)
        ob = first if ob is None else np.where(which.reshape(-1, *[1] * (ob.ndim - 1)), first, ob)
        if self._stages:
            self._shown = ob.copy()
        return ob

    def step(self, actions: Any, resting: np.ndarray | None) -> Step:
        """Step all envs but the `resting` ones."""
        self._trials.refresh()
        result = self._env_slots.step(actions, resting, self._supply)
        if not self._stages and self._gt_dtype is None:
            return result
        ob, reward, terminated, truncated, info = result
        if self._gt_dtype is not None:
            info["gt"] = info["gt"].astype(self._gt_dtype)
        for stage in self._stages:
            ob = stage.after(ob, reward, actions, info)
        self._shown = ob.copy() if self._has_wrappers else None
        return ob, reward, terminated, truncated, info

    def observations(self) -> np.ndarray:
        """Return what each env last showed."""
        self._trials.refresh()
        if self._shown is not None:
            return self._shown.copy()
        ob = self._env_slots.observations()
        return self._stages[0].after(ob, np.zeros(0), None, {}) if self._stages else ob

    def has_attr(self, name: str) -> bool:
        drawn = self._trials.template.env.env
        return (
            has_own(holder_of(self.env, name), name)
            or has_own(holder_of(drawn, name), name)
            or any(path[1] == name for path in self._trials.state.slots.slots)
        )

    def get_attr(self, name: str, which: Sequence[int]) -> list[Any]:
        holder = holder_of(self.env, name)
        if name == _MASKS and holder in layers_in(self._inner) and callable(getattr(holder, name)):
            return [partial(self._masks, i) for i in which]
        refusal = AttributeError(f"The compiled engine keeps no {name!r} for each env. {_USE_EAGER}")
        running = self._running()
        if name in running:
            raise refusal
        if name in self._each:
            return [self._each[name][i] for i in which]
        if isinstance(getattr_static(holder, name, None), property):
            try:
                values = self._computed(name, which, running)
            except AttributeError as error:
                raise refusal from error
            if any(map(callable, values)):
                raise refusal
            return values
        if callable(value := getattr(holder, name)):
            raise refusal
        tasks = [vars(task)[name] for task in tasks_in(self.env) if name in vars(task)]
        if tasks and value is tasks[0] and not all(same(value, other) for other in tasks):
            raise AttributeError(
                f"The tasks differ in {name!r}, and envs are in different ones. {_USE_EAGER}"
            )
        return [copy.deepcopy(value)] * len(which)

    def _computed(self, name: str, which: Sequence[int], running: set[str]) -> list[Any]:
        """Return a property of these envs, or raise AttributeError if it reads anything that is `running`."""
        env = copy_of(self.env)
        for task in tasks_in(env):
            for key in running:
                vars(task).pop(key, None)
        if not self._each:
            return [getattr(holder_of(env, name), name)] * len(which)
        values = []
        for i in which:
            for key, numbers in self._each.items():
                for holder in holders_of(env, key):
                    setattr(holder, key, numbers[i])
            values.append(copy.deepcopy(getattr(holder_of(env, name), name)))
        return values

    def _masks(self, i: int, *args: Any, **kwargs: Any) -> Any:
        return getattr(holder_of(self._trials.single(i), _MASKS), _MASKS)(*args, **kwargs)

    def _running(self) -> set[str]:
        """Return the attributes that trials or steps change. Edited numbers are state too, but stay."""
        trials = self._trials
        remembered = (memory_of(task).values() for task in tasks_in(self.env))
        written = {path[1] for plan in trials.group.plans for leaf in plan.leaves for path in leaf.stored}
        self._edited -= written
        return set(RUNNING).union(*remembered, {path[1] for path in trials.state.slots.slots} - self._edited)

    def set_attr(self, name: str, values: dict[int, Any]) -> None:
        holders, value = holders_of(self.env, name), next(iter(values.values()), None)
        names = {name}
        if is_property := any(isinstance(getattr_static(each, name, None), property) for each in holders):
            names |= self._set_through(name, value)
        if refused := names & (_BUILT_IN | self._running()):
            raise ValueError(f"The compiled engine cannot set {min(refused)!r}. {_USE_EAGER}")
        numbers = None
        if len(values) < self._count or not all(same(value, other) for other in values.values()):
            numbers = self._numbers_for(name, values, holders)
        if is_property and self._each:
            raise ValueError(
                f"The compiled engine cannot set the property {name!r} while envs differ. {_USE_EAGER}"
            )
        changes_trials = any(holder in layers_in(self._inner) for holder in holders)
        if changes_trials and any(has_own(layer, _MASKS) for layer in layers_in(self._inner)):
            self._trials.keep_running_settings()
        for stage in self._stages:
            if stage.layer in holders:
                stage.before_edit()
                if name == stage.setting:
                    stage.take_each(numbers)
        for holder in holders:
            setattr(holder, name, copy.deepcopy(value))
        if changes_trials:
            self._trials.take_settings(self._inner, names)
            if numbers:
                self._trials.take_each(self._inner, name, numbers)
        self._edited |= names
        self._each.pop(name, None)
        if numbers:
            self._each[name] = numbers

    def _numbers_for(self, name: str, values: dict[int, Any], holders: list[Any]) -> list[Any]:
        """Return a setting's value in each env, or raise unless the envs can differ in it."""
        if len(values) < self._count:
            present = self._each.get(name) or [getattr(holders[0], name)] * self._count
            if name not in self._each and not all(same(present[0], getattr(each, name)) for each in holders):
                raise ValueError(f"The tasks differ in {name!r}, so set it in all envs. {_USE_EAGER}")
            values = dict(enumerate(present)) | values
        numbers = [values[i] for i in range(self._count)]
        if not all(not isinstance(number, np.ndarray) and is_numeric(number) for number in numbers):
            raise ValueError(
                f"In the compiled engine, envs can differ only in settings that are single numbers, and "
                f"these values of {name!r} are not. {_USE_EAGER}"
            )
        is_plain = all(
            name in vars(each) or not hasattr(getattr_static(each, name, 0), "__set__") for each in holders
        )
        if not is_plain or any(stage.layer in holders and name != stage.setting for stage in self._stages):
            raise ValueError(f"In the compiled engine, all envs have the same {name!r}. {_USE_EAGER}")
        return numbers

    def _set_through(self, name: str, value: Any) -> set[str]:
        """Return the attributes that setting a property changes, by trying it on a copy."""
        env = copy_of(self.env)
        before = [dict(vars(layer)) for layer in layers_in(env)]
        for holder in holders_of(env, name):
            setattr(holder, name, copy.deepcopy(value))
        return {
            key
            for original, layer, old in zip(layers_in(self.env), layers_in(env), before, strict=True)
            for key, item in vars(layer).items()
            if key not in old or item is not old[key] or _has_changed_inside(item, vars(original).get(key))
        }

    def close(self) -> None:
        self.env.close()


def _has_changed_inside(item: Any, original: Any) -> bool:
    return isinstance(item, dict | list | set | np.ndarray) and not same(item, original)


def _peeled(env: Any) -> tuple[Any, list[Any]]:
    """Return what lies inside the wrappers that have a vector form, and those, innermost first."""
    wrappers: list[Any] = []
    while type(env) in STAGES and "step" not in vars(env):
        if type(env) is Noise and env.perf_th is not None:
            raise NotCompilable("Noise adapts to the performance of each env.")
        wrappers.insert(0, env)
        env = env.env
    return env, wrappers
