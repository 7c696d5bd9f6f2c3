"""A private copy of a task, and the addresses of the things in it.

A path is (layer, key, key, ...): the number of a wrapper or task, then attribute names, dict keys and
list positions. It means the same in all copies of a template.
"""

import enum
from collections.abc import Iterable, Iterator
from types import FunctionType, ModuleType
from typing import Any

import gymnasium as gym
import numpy as np

from neurogym_fast._batch.generator import Generators
from neurogym_fast._batch.inspection import draws_in_reset, reaches_outward
from neurogym_fast._engine.copying import deep_copy, rebound
from neurogym_fast._engine.errors import Notices
from neurogym_fast._engine.layers import first_with, inner_envs, layers_in

Path = tuple[Any, ...]


class _Missing(enum.Enum):
    MISSING = enum.auto()


MISSING: Any = _Missing.MISSING

PERIOD_TABLES = frozenset({"start_t", "end_t", "start_ind", "end_ind", "_duration"})
TRIAL_OUTPUTS = frozenset({"ob", "gt", "trial", "tmax", "_tmax", "_ob_built", "_gt_built", "_has_gt"})
_GENERATORS = (np.random.RandomState, np.random.Generator)
_NOT_DATA = (enum.Enum, type, FunctionType, ModuleType, Notices, gym.envs.registration.EnvSpec, *_GENERATORS)
_SAMPLE_TRIALS = 20  # catch trials may set no ground truth
_LEAVES = {type(None), bool, int, float, str, range, np.float64, np.int64}


def items_of(container: Any) -> Iterable[tuple[Any, Any]]:
    if isinstance(container, dict):
        return container.items()
    if isinstance(container, (list, tuple)):
        return enumerate(container)
    return () if isinstance(container, _NOT_DATA) else getattr(container, "__dict__", {}).items()


def get_from(container: Any, key: Any) -> Any:
    if type(container) is dict:
        return container.get(key, MISSING)
    if isinstance(container, (list, tuple)):
        return container[key] if type(key) is int and key < len(container) else MISSING
    return (container if isinstance(container, dict) else getattr(container, "__dict__", {})).get(
        key, MISSING
    )


class Copy:
    """A task with its wrappers, of which `layers` lists each, outermost first."""

    def __init__(self, layers: list[Any]) -> None:
        self.layers = layers
        self.env = layers[0]
        self.maker = first_with(self.env, "new_trial")

    @classmethod
    def of(cls, env: Any) -> "Copy":
        """Describe `env` as it is."""
        copy = cls(list({id(layer): layer for layer in layers_in(env)}.values()))
        for _ in copy.walk():  # finds the envs that tasks keep under other names
            pass
        return copy

    def clone(self, memo: dict[int, Any] | None = None) -> "Copy":
        memo = {} if memo is None else memo
        for layer in self.layers:
            for shared in (vars(layer).get("spec"), vars(layer).get("_cached_spec")):
                memo[id(shared)] = shared
        deep_copy(self.env, memo)
        return Copy([deep_copy(layer, memo) for layer in self.layers])

    def walk(self, skip: frozenset[str] = frozenset()) -> Iterator[tuple[Path, Any]]:
        """Yield each object in each layer, once per layer. Attributes named in `skip` are left out."""
        known = {id(layer) for layer in self.layers}
        for number, layer in enumerate(self.layers):
            queue: list[tuple[Path, Any]] = [((number,), layer)]
            seen = set()
            for path, container in queue:
                yield path, container
                for key, item in items_of(container):
                    if type(item) in _LEAVES or id(item) in seen or (container is layer and key in skip):
                        continue
                    if not isinstance(item, gym.Env):
                        seen.add(id(item))
                        queue.append(((*path, key), item))
                    elif id(item) not in known and key != "_top":
                        known.add(id(item))
                        self.layers.append(item)

    def get(self, path: Path) -> Any:
        value = self.layers[path[0]] if path[0] < len(self.layers) else MISSING
        for key in path[1:]:
            value = get_from(value, key)
        return value

    def set(self, path: Path, value: Any) -> None:
        """Assign to a path, or with MISSING remove it. Nothing happens if its container is gone."""
        container, key = self.get(path[:-1]), path[-1]
        if isinstance(container, list):
            container[key : key + 1] = [] if value is MISSING else [value]
        elif container is not MISSING and (isinstance(container, dict) or hasattr(container, "__dict__")):
            mapping = container if isinstance(container, dict) else vars(container)
            if value is MISSING:
                mapping.pop(key, None)
            else:
                mapping[key] = value

    def generator_memo(self, generators: Generators) -> dict[int, Any]:
        """Return a memo under which a deep copy gets the batch's generators in place of its own."""
        return {
            id(item): generators.rng if isinstance(item, np.random.RandomState) else generators.generator
            for _, item in self.walk()
            if isinstance(item, _GENERATORS)
        }

    def transplant(self, value: Any, source: "Copy", memo: dict[int, Any]) -> Any:
        """Copy a value from `source` for use here: what it refers to there, it then refers to here."""
        if type(value) in _LEAVES:
            return value
        memo = memo | {id(old): new for old, new in zip(source.layers, self.layers, strict=False)}
        holder = deep_copy([value], memo)
        for _, container in Copy([holder]).walk():
            for key, item in list(items_of(container)):
                if type(item) in (FunctionType, tuple) and not isinstance(container, tuple):
                    (container if isinstance(container, (dict, list)) else vars(container))[key] = rebound(
                        item, memo
                    )
        return holder[0]


class Template(Copy):
    """The copy that plans read and that columns are cloned from. It never changes.

    Attributes:
        paths: The path of each object in it, by id.
        units: The layers that can fall back to the per-trial loop alone, each with the layers inside it.
        schedules: The paths of the wrappers around those, and of their schedules.
        draws_in_reset: The names of the classes whose own `reset` draws, so must run for each column.
    """

    def __init__(self, layers: list[Any]) -> None:
        super().__init__(layers)
        self.paths: dict[int, Path] = {}
        self._mutable: dict[int, set[int]] = {}
        for path, item in self.walk():
            if not isinstance(item, _NOT_DATA):
                self.paths.setdefault(id(item), path)
                if hasattr(item, "__dict__"):
                    self.paths.setdefault(id(vars(item)), self.paths[id(item)])
                if isinstance(item, (list, dict, set, np.ndarray)) or hasattr(item, "__dict__"):
                    self._mutable.setdefault(path[0], set()).add(id(item))
        self.units: dict[int, set[int]] = {}
        self.schedules: list[Path] = []
        self._find_units(self.env)
        self._checker: Copy | None = None
        self.draws_in_reset = [type(layer).__name__ for layer in layers if draws_in_reset(type(layer))]

    def __reduce__(self) -> Any:
        return Template, (self.layers,)

    @classmethod
    def build(cls, source: Copy, generators: Generators) -> "Template":
        """Copy a user's env, and reset the copy."""
        copy = source.clone(source.generator_memo(generators))
        for layer in copy.layers:
            for holder in (vars(layer), *(vars(s) for s in vars(layer).values() if isinstance(s, gym.Space))):
                if holder is not vars(layer) or not isinstance(layer, gym.Wrapper):
                    holder["_np_random"] = generators.generator
        with generators.diverting_global():
            generators.start((0, 0, 0), 0, 0)
            _reset_without_trials(copy)
            for layer in copy.layers:
                if hasattr(type(layer), "_for_batches"):
                    layer._for_batches()
            _lend_arrays(copy)
        return cls(copy.layers)

    @property
    def checker(self) -> Copy:
        """A copy on which the loop repeats planned trials."""
        self._checker = self._checker or self.clone()
        return self._checker

    def _find_units(self, env: Any) -> None:
        # Only our own schedules are known to do nothing that depends on the trial inside.
        own = [type(env), type(vars(env).get("schedule", env))]
        if "envs" in vars(env) and all(cls.__module__.startswith("neurogym_fast.") for cls in own):
            self.schedules += [
                self.paths[id(part)] for part in (env, vars(env).get("schedule")) if part is not None
            ]
            for inner in inner_envs(env):
                self._find_units(inner)
        else:
            self.units[self.paths[id(env)][0]] = {self.paths[id(layer)][0] for layer in layers_in(env)}

    def entangled(self, unit: int) -> set[int]:
        """Return `unit` and the units that share anything changeable with it. 0 stands for everything."""
        if unit not in self.units or len(self.layers) > len({id(layer) for layer in layers_in(self.env)}):
            return {0}
        if any(reaches_outward(type(self.layers[layer])) for layer in self.units[unit]):
            return {0}
        owned = {
            u: set().union(*(self._mutable[layer] for layer in inside)) for u, inside in self.units.items()
        }
        group, shared = {unit}, owned[unit]
        while more := {other for other in owned.keys() - group if owned[other] & shared}:
            group |= more
            shared = shared.union(*(owned[other] for other in more))
        return group


class _NoTrials:
    def __init__(self, task: Any) -> None:
        self.unwrapped = task

    def new_trial(self) -> None:
        pass


def _reset_without_trials(copy: Copy) -> None:
    """What a trial drew here, such as a first block, all columns and all seeds would share."""
    tops = [(layer, layer._top) for layer in copy.layers if "_top" in vars(layer)]
    for task, _ in tops:
        task._top = _NoTrials(task)
    try:
        copy.env.reset()
        needs_trial = False
    except (AttributeError, KeyError, TypeError):  # the task's own reset reads the first trial
        needs_trial = True
    for task, top in tops:
        task._top = top
    if needs_trial:
        copy.env.reset()


def _lend_arrays(copy: Copy) -> None:
    """Give the tasks the `ob` and `gt` of a sample trial, which tell what they build."""
    sample = copy.clone()
    for _ in range(_SAMPLE_TRIALS):
        sample.maker.new_trial()
        if hasattr(task := sample.env.unwrapped, "gt"):
            break
    for own in (vars(layer) for layer in copy.layers if "_top" in vars(layer)):
        if "ob" not in own and hasattr(task, "ob"):
            own["ob"] = np.array(task.ob)
        if "gt" not in own and hasattr(task, "gt"):
            own["gt"], own["_gt_built"] = np.array(task.gt), True
        if own["_gt_built"]:
            own["_last_built_gt"] = own["gt"]
