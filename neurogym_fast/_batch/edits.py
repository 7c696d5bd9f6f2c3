"""The copies of a task that a Dataset hands out, and the edits that users make to them."""

from typing import Any

import gymnasium as gym
import numpy as np

from neurogym_fast._batch.inspection import running_state, same
from neurogym_fast._batch.template import MISSING, PERIOD_TABLES, TRIAL_OUTPUTS, Copy, Path
from neurogym_fast._engine.errors import Notices, suggestion
from neurogym_fast._engine.watch import Watch

_PLAYED = PERIOD_TABLES | TRIAL_OUTPUTS | {"t", "t_ind", "num_tr", "performance", "rng", "_top", "spec"}
_PLAYED |= {"_np_random", "_np_random_seed", "_cached_spec", "_notices"}
_SPACES = {"observation_space", "action_space", "_observation_space", "_action_space"}
Edits = list[tuple[Path, Any]]


class HandedOut:
    """One copy, which the user may play and edit. What playing changes is not an edit."""

    def __init__(self, copy: Copy, pending: Edits | None = None) -> None:
        self.copy = copy
        self._pending = pending or []
        self._look()

    def __reduce__(self) -> Any:
        self._pending = self.edits()
        return HandedOut, (self.copy, self._pending)

    def _look(self) -> None:
        self._watch = Watch()
        for path, item in self.copy.walk(_PLAYED | _SPACES):
            if isinstance(item, (dict, list, np.ndarray)):
                self._watch.add(item, path)
            elif hasattr(item, "__dict__") and not isinstance(item, (np.random.RandomState, type)):
                self._watch.add(vars(item), path)

    def edits(self) -> Edits:
        """Return what the user has changed since the last call."""
        edits, self._pending = self._pending, []
        changes = self._watch.changes()
        if not changes:
            return edits
        was_played = has_new_containers = False
        for path, now, before in changes:
            if len(path) == 1:
                replaced = {key for key in {**before, **now} if now.get(key) is not before.get(key)}
                was_played |= not replaced.isdisjoint(("trial", "ob", "t_ind", "num_tr"))
                has_new_containers |= any(isinstance(now.get(key), dict) for key in replaced - _PLAYED)
        for path, now, before in changes:
            if (found := self.copy.get(path)) is now or getattr(found, "__dict__", None) is now:
                for place, value in _differences(path, now, before):
                    if not self._is_playing(place, value, was_played):
                        edits.append((place, value))
            self._watch.renew(now)
        for _, value in edits:
            has_new_containers |= not isinstance(value, (int, float, str))
        if has_new_containers:
            self._look()
        return edits

    def _is_playing(self, path: Path, value: Any, was_played: bool) -> bool:
        if path[1] in _PLAYED or isinstance(value, (np.random.RandomState, np.random.Generator)):
            return True
        if isinstance(value, gym.Env) and not any(value is layer for layer in self.copy.layers):
            return was_played
        for depth in range(1, len(path)) if was_played else ():
            holder = self.copy.get(path[:depth])
            state = running_state(holder.__class__) if hasattr(holder, "__dict__") else ()
            rule = getattr(type(holder), "step_rule", None)
            memory = [(name,) for name, key, _ in getattr(rule, "fields", ()) if name.startswith("_")]
            if path[depth : depth + 1] in (*state, *memory) or path[depth : depth + 2] in state:
                return True
        return False


def edits_for(settings: dict[str, Any], copy: Copy, notices: Notices) -> Edits:
    """Return the edits that set these attributes in each layer that has them. Dicts are merged."""
    layers = copy.layers
    edits: Edits = []
    for name, value in settings.items():
        holders = [i for i, layer in enumerate(layers) if name in vars(layer)]
        if not holders:
            known = {key for layer in layers for key in vars(layer)}
            raise AttributeError(f"The task has no attribute {name!r}.{suggestion(name, known)}")
        merging = isinstance(value, dict) and all(isinstance(vars(layers[i])[name], dict) for i in holders)
        if not merging:
            edits += [((i, name), value) for i in holders]
            continue
        for key, item in value.items():
            having = [i for i in holders if key in vars(layers[i])[name]]
            if not having:
                known = {key for i in holders for key in vars(layers[i])[name]}
                notices.warn(f"Unknown key {key!r} in {name}.{suggestion(key, known)}")
            edits += [((i, name, key), item) for i in having or holders]
    return edits


def _differences(path: Path, now: Any, before: Any) -> Edits:
    if isinstance(now, dict) and isinstance(before, dict):
        found = []
        for key in {**before, **now}:
            new, old = now.get(key, MISSING), before.get(key, MISSING)
            if new is old or (len(path) == 1 and key in _PLAYED):
                continue
            if type(new) is dict and type(old) is dict and list(new) == list(old):
                found += _differences((*path, key), new, old)
            elif not same(new, old) or isinstance(new, gym.Env):
                found.append(((*path, key), new))
        return found
    return [] if same(now, list(before) if isinstance(now, list) else before) else [(path, now)]


def _same_edits(first: Edits, second: Edits) -> bool:
    for (path, value), (other_path, other) in zip(first, second, strict=False):
        if path != other_path or not same(value, other):
            return False
    return len(first) == len(second)


def group_by_edits(edits: dict[int, Edits]) -> list[tuple[list[int], Edits]]:
    """Return the columns that have had the same edits, with those of the first."""
    groups: list[tuple[list[int], Edits]] = []
    for column, own in edits.items():
        for columns, theirs in groups:
            if _same_edits(own, theirs):
                columns.append(column)
                break
        else:
            groups.append(([column], own))
    return groups
