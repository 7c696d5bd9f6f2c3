"""Stepping all envs by their step rules, in one compiled call."""

import copy
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from inspect import getattr_static
from typing import Any

import numpy as np

from neurogym_fast._base.layers import has_own, layers_in, tasks_in
from neurogym_fast._compiler.tracer.symbols import is_numeric
from neurogym_fast._datasets.seeds import inherited_seed, mixed
from neurogym_fast._runtime.machine import DTYPES
from neurogym_fast._template.inspection import same
from neurogym_fast._template.template import Copy
from neurogym_fast.vector._attributes import (
    MASKS,
    RUNNING,
    as_one,
    assignments,
    holder_of,
    holders_of,
    is_weights,
)
from neurogym_fast.vector._driver import Driver
from neurogym_fast.vector._edits import changes, marks_of
from neurogym_fast.vector._infos import Info
from neurogym_fast.vector._layers import (
    STEP_METHODS,
    NotCompilable,
    check_compilable,
    copy_of,
    memory_of,
    stand_in,
)
from neurogym_fast.vector._replays import Replays, set_own_numbers
from neurogym_fast.vector._seeds import Source, envs_of
from neurogym_fast.vector._singles import Options, Step
from neurogym_fast.vector._stages import STAGES, PostStep
from neurogym_fast.vector._traced import TracedEnvs
from neurogym_fast.vector._trials import Trials
from neurogym_fast.wrappers.noise import Noise
from neurogym_fast.wrappers.reaction_time import ReactionTime

_PROBE_KEY, _PROBE_TRIALS = (1, 2, 3), 32

# What was relied on when the env was found to be compilable.
_BUILT_IN = {*STEP_METHODS, "step_rule", "reset", "num_tr_exp", "perf_th", "end_on_stimulus", "env", "envs"}
_SPACES = {"observation_space", "action_space"}
_BUILT_IN |= {*_SPACES, MASKS}


class CompiledEnvs:
    """Envs that exist only as columns of the batch executor. Raises NotCompilable for those that cannot.

    A call or an edit can make envs differ in more than those columns hold. TracedEnvs then go on from where
    these stand, and are passed to `on_hand_over`.
    """

    may_end = False
    reset_infos = ()
    threads = 1
    on_hand_over: Callable[[TracedEnvs], None]

    def __init__(self, env: Any, action_space: Any) -> None:
        if action_space.shape is None:
            raise NotCompilable("Its actions are not numbers or arrays.")
        self.env, self._count, self._action_space = env, action_space.shape[0], action_space
        self._successor: TracedEnvs | None = None
        inner, wrappers = _peeled(env)
        check_compilable(inner)
        self._inner, self._edited, self._set = inner, set[str](), set[str]()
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
        self._replays = Replays(env, inner, self._each, trials)

    def __getstate__(self) -> dict[str, Any]:
        return (
            {"_trials": self._trials} | vars(self) | {"on_hand_over": None}
        )  # its generators must come first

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
        self._trials.has_started = True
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

    def take_reset_info(self) -> Info:
        return {}

    def take_reset_infos(self) -> dict[int, Any]:
        return {}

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
        if name in self._each:
            return [self._each[name][i] for i in which]
        holder, running = holder_of(self.env, name), self._running()
        found = getattr_static(holder, name, None)
        if isinstance(found, property) and name not in running:
            with suppress(AttributeError):
                if not any(map(callable, values := self._computed(name, which, running))):
                    return values
        elif name not in running and not hasattr(found, "__get__") and not callable(found):
            tasks = [vars(task)[name] for task in tasks_in(self.env) if name in vars(task)]
            if has_own(holder, name) and all(same(tasks[0], other) for other in tasks):
                return [copy.deepcopy(found) for _ in which]
        elif callable(found) and name not in running:
            return [partial(self._call, i, name) for i in which]
        values = [getattr(holder_of(self._replay(i).env.env, name), name) for i in which]
        return [
            partial(self._call, i, name) if callable(value) else copy.deepcopy(value)
            for i, value in zip(which, values, strict=True)
        ]

    def _computed(self, name: str, which: Sequence[int], running: set[str]) -> list[Any]:
        """Return a property of these envs, or raise AttributeError if it reads anything that is `running`."""
        env = copy_of(self.env)
        for task in tasks_in(env):
            for key in running:
                vars(task).pop(key, None)
        values = []
        for i in which:
            for key, numbers in self._each.items():
                for holder in holders_of(env, key):
                    setattr(holder, key, numbers[i])
            values.append(copy.deepcopy(getattr(holder_of(env, name), name)))
        return values

    def _replay(self, i: int) -> Copy:
        """Return an env as a Python env."""
        if self._trials.has_started:
            return self._replays.at(i)
        own = Copy.of(Driver(copy_of(self.env), None, None))
        set_own_numbers(own, self._each, i)
        return own

    def _call(self, i: int, name: str, /, *args: Any, **kwargs: Any) -> Any:
        if self._successor:
            return self._successor.access.call(i, name, *args, **kwargs)
        own, has_started = self._replay(i), self._trials.has_started
        before = {} if name == MASKS else marks_of(own)
        try:
            with self._trials.generators.diverting_global():
                if has_started:
                    own.env.clock.start_call()
                return copy.deepcopy(getattr(holder_of(own.env.env, name), name)(*args, **kwargs))
        finally:
            if before and (paths := changes(before, marks_of(own))):
                self._hand_over({i: own}).access.keep_edits(i, own, paths)

    def _hand_over(self, changed: dict[int, Copy]) -> TracedEnvs:
        """Return envs that go on from here, where some have been `changed`."""
        trials = self._trials
        envs = TracedEnvs(self.env, self._action_space, (None, None), self.threads, trials.generators)
        envs.multiply()
        for name, numbers in self._each.items():
            for i, number in enumerate(numbers):
                envs.access.settings.setdefault(i, {})[name] = number
        behind = list(range(self._count))
        if trials.has_started:
            envs.take_over([changed.get(i) or self._replays.at(i) for i in behind], self.observations())
            behind = [i for i in behind if not self._replays.is_current(i)]
        edits = {name: self._each.get(name) or list(map(as_one, self.settings(name))) for name in self._set}
        envs.access.schedule({i: {name: values[i] for name, values in edits.items()} for i in behind})
        self._successor = envs
        self.on_hand_over(envs)
        return envs

    def _running(self) -> set[str]:
        """Return the attributes that trials or steps change. Edited numbers are state too, but stay."""
        trials = self._trials
        remembered = (memory_of(task).values() for task in tasks_in(self.env))
        written = {path[1] for plan in trials.group.plans for leaf in plan.leaves for path in leaf.stored}
        self._edited -= written
        return set(RUNNING).union(*remembered, {path[1] for path in trials.state.slots.slots} - self._edited)

    def settings(self, name: str) -> list[list[Any]]:
        """Return, for each env, the value that each holder of a setting will have in its next trial."""
        return [[getattr(holder, name) for holder in holders_of(self.env, name)]] * self._count

    def set_attr(self, name: str, values: dict[int, Any]) -> None:
        if name in self._running() or not self._set_here(name, values):
            self._hand_over({}).set_attr(name, values)

    def _set_here(self, name: str, values: dict[int, Any]) -> bool:
        """Make an edit, or else return False."""
        holders, value = holders_of(self.env, name), next(iter(values.values()), None)
        names = {name}
        is_property = any(isinstance(getattr_static(each, name, None), property) for each in holders)
        if is_property := is_property and not is_weights(self.env, name):
            names |= self._set_through(name, value)
        if name in _SPACES:
            raise ValueError(f"The {name} of a vector env cannot change.")
        if names & (_BUILT_IN | self._running()) or (is_property and self._each):
            return False
        numbers = None
        is_shared = len(values) == self._count and all(
            value is each or same(value, each) for each in values.values()
        )
        if not is_shared and not (numbers := self._numbers_for(name, values, holders)):
            return False
        self._replays.before_edit()
        changes_trials = any(holder in layers_in(self._inner) for holder in holders)
        for stage in self._stages:
            if stage.layer in holders:
                stage.before_edit()
                if name == stage.setting:
                    stage.take_each(numbers)
        for holder, own in assignments(self.env, name, value):
            setattr(holder, name, copy.deepcopy(own))
        if changes_trials:
            self._trials.take_settings(self._inner, names)
            if numbers:
                self._trials.take_each(self._inner, name, numbers)
        self._edited |= names
        self._each.pop(name, None)
        if numbers:
            self._each[name] = numbers
        self._set.add(name)
        return True

    def _numbers_for(self, name: str, values: dict[int, Any], holders: list[Any]) -> list[Any] | None:
        """Return a setting's value in each env, or None unless the columns can differ in it."""
        if len(values) < self._count:
            present = self._each.get(name) or [getattr(holders[0], name)] * self._count
            if name not in self._each and not all(same(present[0], getattr(each, name)) for each in holders):
                return None
            values = dict(enumerate(present)) | values
        numbers = [values[i] for i in range(self._count)]
        if not all(not isinstance(number, np.ndarray) and is_numeric(number) for number in numbers):
            return None
        is_plain = all(
            name in vars(each) or not hasattr(getattr_static(each, name, 0), "__set__") for each in holders
        )
        if not is_plain or any(stage.layer in holders and name != stage.setting for stage in self._stages):
            return None
        return numbers

    def _set_through(self, name: str, value: Any) -> set[str]:
        """Return the attributes that setting a property changes, by trying it on a copy."""
        env = copy_of(self.env)
        before = [dict(vars(layer)) for layer in layers_in(env)]
        for holder, own in assignments(env, name, value):
            setattr(holder, name, copy.deepcopy(own))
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
