"""A private copy of a task, and the addresses of the things in it.

A path is (layer, key, key, ...): the number of a wrapper or task, then attribute names, dict keys and
list positions. It means the same in all copies of a template.
"""

import enum
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from types import FunctionType, ModuleType
from typing import Any

import gymnasium as gym
import numpy as np

from neurogym_fast._base.copying import deep_copy, rebound
from neurogym_fast._base.errors import Notices
from neurogym_fast._base.layers import first_with, inner_envs, layers_in
from neurogym_fast._base.origins import is_stable_class
from neurogym_fast._random.random_state import Seeding
from neurogym_fast._random.stand_ins import CLONING, GENERATORS, Generators, stand_in_of
from neurogym_fast._template.fingerprints import Fingerprint, is_opaque, plain_state
from neurogym_fast._template.inspection import reaches_outward
from neurogym_fast._template.outside_generators import outside_places
from neurogym_fast._template.resetting import DrawingReset, observe_reset, reset_without_trials
from neurogym_fast._template.shown_arrays import shown_array

Path = tuple[Any, ...]


class _Missing(enum.Enum):
    MISSING = enum.auto()


MISSING: Any = _Missing.MISSING

PERIOD_TABLES = frozenset({"start_t", "end_t", "start_ind", "end_ind", "_duration"})
TRIAL_OUTPUTS = frozenset({"ob", "gt", "trial", "tmax", "_tmax", "_ob_built", "_gt_built", "_has_gt"})
SPACES = frozenset({"observation_space", "action_space", "_observation_space", "_action_space"})
_EACH_TRIAL = TRIAL_OUTPUTS | PERIOD_TABLES | {"_last_built_gt"}
# `seed` gives these the seed of `rng`, which does not make them its twins.
_SEEDED_ALIKE = SPACES | {"timing", "_np_random"}
_NOT_DATA = (
    enum.Enum,
    type,
    FunctionType,
    ModuleType,
    Notices,
    Seeding,
    gym.envs.registration.EnvSpec,
    *GENERATORS,
)
_BEFORE_TRIALS = 2**63  # a number that no real trial has
_SAMPLE_TRIALS = 20  # catch trials may set no ground truth
_CHANGEABLE = (list, tuple, deque, dict, np.ndarray)  # or, for a tuple, its items
_LEAVES = {type(None), bool, int, float, str, range, np.float64, np.int64}


def is_sealed(value: Any) -> bool:
    """Whether an object holds data that has no path, as a set, a deque or an object with slots does."""
    return type(value) is not dict and is_opaque(value) and not isinstance(value, (gym.Env, *_NOT_DATA))


def _is_shared(value: Any) -> bool:
    """Whether an object is its own copy, as a logger is. It is then outside the task, like a global."""
    cls = type(value)
    if isinstance(value, (gym.Env, gym.Space, *_NOT_DATA)):
        return False
    has_hook = hasattr(cls, "__deepcopy__") or cls.__reduce__ is not object.__reduce__
    return has_hook and deep_copy(value, {CLONING: True}) is value


def items_of(container: Any) -> Iterable[tuple[Any, Any]]:
    if isinstance(container, dict):
        return container.items()
    if isinstance(container, (list, tuple)):
        return enumerate(container)
    if type(container) is np.ndarray:
        return ()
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
        for _ in copy.walk(SPACES | PERIOD_TABLES):  # finds the envs that tasks keep under other names
            pass
        return copy

    def clone(self, memo: dict[Any, Any] | None = None) -> "Copy":
        memo = {CLONING: True, **(memo or {})}
        for layer in self.layers:
            for shared in (vars(layer).get("spec"), vars(layer).get("_cached_spec")):
                memo[id(shared)] = shared
        deep_copy(self.env, memo)
        return Copy([deep_copy(layer, memo) for layer in self.layers])

    def walk(
        self, skip: frozenset[str] = frozenset(), enters: Callable[[Any], bool] | None = None
    ) -> Iterator[tuple[Path, Any]]:
        """Yield each object in each layer, once per layer.

        Attributes named in `skip` are left out, and so are the contents of what `enters` refuses.
        """
        known = {id(layer) for layer in self.layers}
        for number, layer in enumerate(self.layers):
            queue: list[tuple[Path, Any]] = [((number,), layer)]
            seen = set()
            for path, container in queue:
                yield path, container
                for key, item in items_of(container) if enters is None or enters(container) else ():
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
        elif isinstance(container, tuple) and key < len(container):
            items = [*container[:key], value, *container[key + 1 :]]
            self.set(path[:-1], getattr(container, "_make", type(container))(items))
        elif container is not MISSING and (isinstance(container, dict) or hasattr(container, "__dict__")):
            mapping = container if isinstance(container, dict) else vars(container)
            if value is MISSING:
                mapping.pop(key, None)
            else:
                mapping[key] = value

    def generators(self) -> list[tuple[Path, Any]]:
        """Return NumPy's generators in this copy, each with its path or that of what seals it in."""
        found = []
        for path, item in self.walk():
            if isinstance(item, GENERATORS):
                found.append((path, item))
            elif is_sealed(item):
                found += [(path, inside) for inside in Fingerprint(item).generators]
        return found

    def divert_outside(self, generators: Generators) -> None:
        """Have stand-ins replace the outside generators that its code names, if the batch wants that."""
        if generators.reaches_outside:
            generators.outside.add(outside_places(self.layers))

    def with_stand_ins(self, generators: Generators) -> "Copy":
        """Return a clone that has the batch's generators in place of its own."""
        found = self.generators()
        memo = {id(item): generators.stand_in(item) for path, item in found if path[-1] != "_np_random"}
        for_envs, for_spaces = generators.stand_in(), generators.stand_in()
        for path, item in found:
            memo.setdefault(id(item), for_envs if len(path) == 2 else for_spaces)
        for number, twins in enumerate(_twins(found)):
            for item in twins:
                rng: Any = stand_in_of(memo[id(item)])
                rng.seed(number)  # off the stream. Each column seeds it anew.
                rng._twins = number
        copy = self.clone(memo)
        for layer in copy.layers:
            for space in (item for item in vars(layer).values() if isinstance(item, gym.Space)):
                vars(space)["_np_random"] = for_spaces
            if not isinstance(layer, gym.Wrapper) and not stand_in_of(vars(layer).get("_np_random")):
                vars(layer)["_np_random"] = for_envs
        return copy

    def transplant(self, value: Any, source: "Copy", memo: dict[Any, Any]) -> Any:
        """Copy a value from `source` for use here: what it refers to there, it then refers to here."""
        if type(value) in _LEAVES:
            return value
        memo = (
            {CLONING: True}
            | memo
            | {id(old): new for old, new in zip(source.layers, self.layers, strict=False)}
        )
        holder = deep_copy([value], memo)
        for _, container in Copy([holder]).walk():
            for key, item in list(items_of(container)):
                if type(item) in (FunctionType, tuple) and not isinstance(container, tuple):
                    (container if isinstance(container, (dict, list)) else vars(container))[key] = rebound(
                        item, memo
                    )
        return holder[0]


def _twins(found: list[tuple[Path, Any]]) -> list[list[Any]]:
    """Return the groups of generators that one task or wrapper keeps in the same state."""
    by_layer: dict[int, dict[int, Any]] = {}
    for path, item in found:
        if path[1] not in _SEEDED_ALIKE and not stand_in_of(item):
            by_layer.setdefault(path[0], {})[id(item)] = item
    groups: dict[Any, list[Any]] = {}
    for layer, own in by_layer.items():
        for item in own.values() if len(own) > 1 else ():
            groups.setdefault((layer, plain_state(item)), []).append(item)
    return [group for group in groups.values() if len(group) > 1]


class Template(Copy):
    """The copy that plans read and that columns are cloned from. It never changes.

    Attributes:
        paths: The path of each object in it, by id.
        units: The layers that can fall back to the per-trial loop alone, each with the layers inside it.
        schedules: The paths of the wrappers around those, and of their schedules.
        first_block: The paths of what counts the trials of a block of stated length. A layer names them in
            `_block_state`.
    """

    def __init__(self, layers: list[Any], drawing_reset: DrawingReset | None = MISSING) -> None:
        super().__init__(layers)
        self.paths: dict[int, Path] = {}
        self._mutable: dict[int, set[int]] = {}
        shared: set[int] = set()
        for path, item in self.walk(enters=lambda item: id(item) not in shared):
            if not is_stable_class(item.__class__) and _is_shared(item):
                shared.add(id(item))
            elif isinstance(item, np.random.RandomState):  # a task that falls back may seed it
                self._mutable.setdefault(path[0], set()).add(id(item))
            elif not isinstance(item, _NOT_DATA):
                self.paths.setdefault(id(item), path)
                if hasattr(item, "__dict__"):
                    self.paths.setdefault(id(vars(item)), self.paths[id(item)])
                if isinstance(item, (list, dict, set, np.ndarray)) or hasattr(item, "__dict__"):
                    self._mutable.setdefault(path[0], set()).add(id(item))
        self.units: dict[int, set[int]] = {}
        self.schedules: list[Path] = []
        self._find_units(self.env)
        self.first_block = [
            (number, *path)
            for number, layer in enumerate(layers)
            for path in getattr(layer, "_block_state", ())
        ]
        self._checker: Copy | None = None
        self._drawing_reset = drawing_reset
        self._has_twins = True  # until a column's copy is found to have none

    def __reduce__(self) -> Any:
        return Template, (self.layers, self._drawing_reset)

    @classmethod
    def build(cls, source: Copy, generators: Generators) -> "Template":
        """Copy a user's env, and reset the copy unless each column must do that for itself."""
        copy = source.with_stand_ins(generators)
        copy.divert_outside(generators)
        with generators.diverting_global():
            drawing_reset = observe_reset(copy, generators, _EACH_TRIAL)
            generators.start((0, 0, 0), 0, 0)
            if not drawing_reset:
                reset_without_trials(copy)
            for layer in copy.layers:
                if hasattr(type(layer), "_for_batches"):
                    layer._for_batches()
            sample = copy.clone()
            if drawing_reset:
                reset_without_trials(sample)
            _lend_arrays(copy, sample)
        return cls(copy.layers, drawing_reset)

    def with_layers(self, copy: Copy) -> "Template":
        """Return the template of an edited copy of this one."""
        return Template(copy.layers, self._drawing_reset)

    def drawing_reset(self, generators: Generators) -> DrawingReset | None:
        """Return the `reset` that draws, if there is one."""
        if self._drawing_reset is MISSING:  # as in a pickle of the first release
            with generators.diverting_global():
                self._drawing_reset = observe_reset(self, generators, _EACH_TRIAL)
        return self._drawing_reset

    @property
    def resets_columns(self) -> bool:
        return self._drawing_reset not in (None, MISSING)

    def owns_alone(self, path: Path) -> bool:
        """Whether nothing else in the task refers to the arrays and containers at a path."""
        parts = [(path, self.get(path))]
        for at, part in parts:
            parts += [((*at, key), item) for key, item in items_of(part) if type(item) in _CHANGEABLE]
        copy, sole = self.clone(), [[0]]
        return not any(
            sys.getrefcount(copy.get(at)) != sys.getrefcount(get_from(sole, 0))
            for at, part in parts
            if type(part) in _CHANGEABLE and type(part) is not tuple
        )

    def start_column(self, copy: Copy, generators: Generators, key: tuple[int, ...], column: int) -> None:
        """Draw what a clone draws before its first trial. Call this inside `diverting_global`."""
        reset = self.drawing_reset(generators)
        generators.start(key, column, _BEFORE_TRIALS)
        found = [stand_in_of(item) for _, item in copy.generators()] if self._has_twins else []
        seeds: dict[int, int] = {}
        for rng in found:
            if rng is not None and rng._twins is not None:
                rng.seed(seeds.setdefault(rng._twins, generators.draw_seed()))
        self._has_twins = bool(seeds)
        if reset:
            copy.env.reset(**{"seed": generators.draw_seed()} if reset.needs_seed else {})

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


def _lend_arrays(copy: Copy, sample: Copy) -> None:
    """Give the tasks the `ob` and `gt` of a trial of `sample`, which tell what they build."""
    for _ in range(_SAMPLE_TRIALS):
        sample.maker.new_trial()
        if shown_array(sample.env, "gt") is not None:
            break
    task = sample.env.unwrapped
    ob, gt = (getattr(task, name, shown_array(sample.env, name)) for name in ("ob", "gt"))
    for own in (vars(layer) for layer in copy.layers if "_top" in vars(layer)):
        if "ob" not in own and ob is not None:
            own["ob"] = np.array(ob)
        if "gt" not in own and gt is not None:
            own["gt"], own["_gt_built"] = np.array(gt), True
        if own["_gt_built"]:
            own["_last_built_gt"] = own["gt"]
