"""Drawing whole trials in one call."""

import copy
import threading
from typing import Any, NamedTuple

import gymnasium as gym

from neurogym_fast._batch.inspection import same
from neurogym_fast._batch.seeds import inherited_seed
from neurogym_fast._batch.template import Copy, items_of
from neurogym_fast._engine.errors import check_count
from neurogym_fast.envs import registration
from neurogym_fast.envs.collections import get_collection
from neurogym_fast.trials._batch import TrialBatch
from neurogym_fast.trials._conditions import Conditions
from neurogym_fast.trials._multitask import as_env, is_collection
from neurogym_fast.trials._source import TrialSource

__all__ = ["sample_trials"]

_SOURCES_KEPT = 8
_UNREAD = frozenset({"spec", "_cached_spec", "_notices", "_saved_kwargs"})


def sample_trials(
    env: str | gym.Env | list[str | gym.Env],
    n: int,
    *,
    seed: int | None = None,
    env_kwargs: dict[str, Any] | None = None,
    threads: int | None = None,
    batch_first: bool = False,
    **conditions: Any,
) -> TrialBatch:
    """Draw `n` consecutive trials, each in a column of its own, padded to the longest.

    Args:
        env: A task's id, a collection's name such as "yang19", a list of tasks, or an env, which is left as
            it is.
        n: The number of trials.
        seed: Fixes the trials, on any number of threads. With None, each call draws others.
        env_kwargs: Keywords for `make`, when tasks are given by name.
        threads: The threads that render the trials. None uses the available cores, for large batches.
        batch_first: Put trials on the first axis and steps on the second, in place of the reverse.
        **conditions: Keywords for `new_trial`. A list or an array gives one value for each trial.
            `settable_conditions` lists those that a task takes.
    """
    wanted = Conditions(conditions, check_count("n", n))
    threads = None if threads is None else check_count("threads", threads)
    kept = _source_for(env, env_kwargs)
    kept.source.threads = threads
    kept.source.check.start_over()
    given = [each for each in (env if isinstance(env, list | tuple) else [env]) if isinstance(each, gym.Env)]
    inherited = inherited_seed(*given or [kept.source.original.env]) if seed is None else None
    kept.source.start(seed, (0,), wanted, inherited)
    batch = kept.source.next_batch(wanted, batch_first)
    if conditions and kept.source.engine.looped:  # other conditions may well have a plan
        kept.source.renew_engine()
    _recent.kept = [kept, *_recent.kept[: _SOURCES_KEPT - 1]]
    return batch


class _Kept(NamedTuple):
    """A source whose plan serves later calls. Only built-in tasks, given by name, have a `recipe`."""

    recipe: Any
    source: TrialSource
    members: list[tuple[type, list[Any]]]  # of the tasks' classes, which users may patch


class _Recent(threading.local):
    def __init__(self) -> None:
        self.kept: list[_Kept] = []


_recent = _Recent()


def _source_for(env: Any, env_kwargs: dict[str, Any] | None) -> _Kept:
    """Take out the kept source for an env that is the same in all its settings, or else make one."""
    recipe = _recipe(env, env_kwargs)
    if recipe is None:  # a user's `__init__` can depend on anything, so only what it builds can be compared
        env, env_kwargs = as_env(env, env_kwargs), None
        layers = Copy.of(env).layers if isinstance(env, gym.Env) else []
    for i, kept in enumerate(_recent.kept):
        if same(recipe, kept.recipe) and (recipe or _are_alike(layers, kept.source.original.layers)):
            del _recent.kept[i]
            if all(list(map(id, vars(cls).values())) == list(map(id, then)) for cls, then in kept.members):
                return kept
            break
    source = TrialSource(env, env_kwargs)
    classes = {base for layer in source.original.layers for base in type(layer).__mro__[:-1]}
    return _Kept(copy.deepcopy(recipe), source, [(cls, list(vars(cls).values())) for cls in classes])


def _recipe(env: Any, env_kwargs: Any) -> Any:
    if not isinstance(env, str) or not _is_plain(env_kwargs):
        return None
    specs = [registration._find(name) for name in (get_collection(env) if is_collection(env) else [env])]
    if all(
        str(spec.entry_point).startswith("neurogym_fast.") and spec.namespace == "neurogym_fast"
        for spec in specs
    ):
        return env, env_kwargs, [spec.entry_point for spec in specs]
    return None


def _is_plain(value: Any) -> bool:
    if type(value) in (dict, list, tuple):
        return all(map(_is_plain, value.values() if type(value) is dict else value))
    return value is None or isinstance(value, int | float | str)


def _are_alike(ours: list[Any], theirs: list[Any]) -> bool:
    def settings(layers: list[Any]) -> list[Any]:
        places = {id(layer): i for i, layer in enumerate(layers)}
        links = [
            [(path, key, places.get(id(item))) for key, item in items_of(holder) if isinstance(item, gym.Env)]
            for path, holder in Copy(list(layers)).walk(_UNREAD)
        ]
        own = [
            {key: _comparable(item) for key, item in vars(layer).items() if key not in _UNREAD}
            for layer in layers
        ]
        return [[link for link in links if link], own]

    return list(map(type, ours)) == list(map(type, theirs)) and same(settings(ours), settings(theirs), 12)


def _comparable(item: Any) -> Any:
    return (type(item), vars(item) | {"dtype": str(item.dtype)}) if isinstance(item, gym.Space) else item
