"""The copies of a task that a Dataset hands out. Users play them, edit them and seed them.

What changes during a call of `step`, `new_trial`, `reset` or `seed` is play. All else is an edit.
"""

import weakref
from collections.abc import Sized
from types import MethodType
from typing import Any

import gymnasium as gym
import numpy as np

from neurogym_fast._base.copying import Hook, is_hook
from neurogym_fast._base.errors import Notices
from neurogym_fast._batch.editing import Edits
from neurogym_fast._compiler.guards import Guards
from neurogym_fast._random.random_state import FastRandomState
from neurogym_fast._random.stand_ins import GENERATORS
from neurogym_fast._template.fingerprints import Fingerprint, plain_state
from neurogym_fast._template.inspection import same
from neurogym_fast._template.resetting import has_own_reset
from neurogym_fast._template.template import (
    MISSING,
    PERIOD_TABLES,
    SPACES,
    TRIAL_OUTPUTS,
    Copy,
    Path,
    is_sealed,
)

_PLAYING = ("step", "new_trial", "reset", "seed")
_NO_SETTINGS = PERIOD_TABLES | TRIAL_OUTPUTS | {"t", "t_ind", "num_tr", "performance", "_top", "spec"}
_NO_SETTINGS |= {"_np_random", "_np_random_seed", "_cached_spec", "_notices", "_seeding", "step", "reset"}
_ATOMS = (int, float, str, type(None), np.generic)
# Larger containers are looked at once a batch, not around each step.
_MOST_ITEMS, _MOST_BYTES = 1000, 1 << 20


class HandedOut:
    """One copy, with what the user has done to it.

    Attributes:
        seed: The last seed that the user has given it, until the Dataset takes that.
    """

    def __init__(self, copy: Copy, pending: Edits | None = None, seed: Any = None) -> None:
        self.copy, self.seed = copy, seed
        self._pending = dict(pending or [])
        self._depth, self._notices = 0, Notices()
        self._look()

    def __reduce__(self) -> Any:
        return HandedOut, (self.copy, self.peek(), self.seed)

    def _look(self) -> None:
        """Take the copy as it is now for unedited."""
        for layer in self.copy.layers:
            for name in (name for name in _PLAYING if hasattr(type(layer), name)):
                own, usual = vars(layer).get(name), MethodType(getattr(type(layer), name), layer)
                hook: Any = own.__func__ if is_hook(own) else None  # type: ignore[union-attr]
                if hook is None or hook.layer is not layer:
                    hook = _Playing(layer, name, None if hook or own == usual else own)
                    vars(layer)[name] = MethodType(hook, layer)
                hook.watchers.add(self)
        self._small, self._large = (_Contents(self.copy, large) for large in (False, True))
        self._was_played = self._is_outdated = False  # outdated: there may be other containers to watch

    def peek(self) -> Edits:
        """Return what the user has changed since the last call of `edits`."""
        self._collect(self._small)
        if self._was_played:
            for path, _ in self._large.changes()[0]:
                self._notices.warn(
                    f"{path[1]!r} of one of dataset.envs has changed while that env was played. It is too "
                    "large to tell an edit from play, so batches keep the old value. Use dataset.update."
                )
        elif not self._large.is_empty:
            self._collect(self._large)
        if self._is_outdated or self._was_played:
            self._look()
        return list(self._pending.items())

    def edits(self) -> Edits:
        """Return what `peek` does, and forget it."""
        edits = self.peek()
        self._pending.clear()
        return edits

    def _collect(self, contents: "_Contents") -> bool:
        """Note the changes as edits or seeds. Return whether there may be new containers to watch."""
        found = None if self._was_played else contents.new_numbers()
        outdated = False
        if found is None:
            found, outdated = contents.changes()
        for path, value in found:
            if isinstance(value, GENERATORS):
                seeding = getattr(value, "_seeding", MISSING)
                self.seed = plain_state(value) if seeding is MISSING else seeding and seeding.seed
            else:
                self._pending.pop(path, None)  # edits apply in their order
                self._pending[path] = value
        self._is_outdated |= outdated
        return outdated

    def begin(self, layer: Any, name: str, seed: Any) -> bool:
        """Note a call of one of the playing methods. Return whether `end` must follow it."""
        if not self._depth:
            earlier = dict(self._pending)
            if self._collect(self._small):
                self._keep_from_play([path for path in self._pending if path not in earlier])
            if name == "seed" or seed is not None:
                self.seed = seed
            if name == "reset" and self._pending and has_own_reset(layer):
                return False  # what it derives from the edits belongs to them
        self._depth += 1
        return True

    def end(self) -> None:
        self._depth -= 1
        if not self._depth:
            self._was_played = True
            if self._small.accept():
                self._small = _Contents(self.copy, large=False)

    def _keep_from_play(self, paths: list[Path]) -> None:
        kept = {id(item): item for _, item in self.copy.generators()}
        for path in paths:
            self._pending[path] = self.copy.transplant(self._pending[path], self.copy, kept)
        self._small = _Contents(self.copy, large=False)


class _Playing(Hook):
    """Stands in front of one method of one task or wrapper."""

    __slots__ = ("__name__", "layer", "watchers")

    def __init__(self, layer: Any, name: str, hidden: Any) -> None:
        self.__name__, self.layer, self.hidden = name, layer, hidden
        self.watchers: weakref.WeakSet[HandedOut] = weakref.WeakSet()

    def __call__(self, layer: Any, *args: Any, **kwargs: Any) -> Any:
        name = self.__name__
        if layer is not self.layer:  # a copy has been made of the bound method
            return getattr(type(layer), name)(layer, *args, **kwargs)
        seed = kwargs.get("seed", args[0] if args else None) if name in ("seed", "reset") else None
        watchers = [watcher for watcher in self.watchers if watcher.begin(layer, name, seed)]
        try:
            if self.hidden is not None:
                return self.hidden(*args, **kwargs)
            return getattr(type(layer), name)(layer, *args, **kwargs)
        finally:
            for watcher in watchers:
                watcher.end()


def _is_large(item: Any) -> bool:
    nbytes = getattr(item, "nbytes", None) if isinstance(item, Sized) else None
    if isinstance(nbytes, int):
        return nbytes > _MOST_BYTES
    return isinstance(item, Sized) and not isinstance(item, gym.Env | type) and len(item) > _MOST_ITEMS


def _digest(item: Any) -> bytes:
    """Sum up what guards do not see. In a subclass of dict, that is all but its values."""
    if isinstance(item, dict):
        item = (
            list(item),
            getattr(item, "default_factory", None),
            getattr(item, "__dict__", item) is item or vars(item),
        )
    return Fingerprint(item).digest


class _Contents:
    """What the small containers of a copy hold, or the large ones and all that is inside them."""

    def __init__(self, copy: Copy, large: bool) -> None:
        self._copy, self._watch = copy, Guards()
        self._sealed: list[tuple[Path, Any, bytes]] = []
        self.is_empty = True
        inside: set[Path] = set()
        for path, item in copy.walk(
            _NO_SETTINGS | SPACES, None if large else lambda each: not _is_large(each)
        ):
            if path[:-1] in inside or _is_large(item):
                inside.add(path)
            if (path in inside) == large and not is_hook(item):
                self._add(path, item)

    def _add(self, path: Path, item: Any) -> None:
        self.is_empty = False
        if is_sealed(item):
            self._sealed.append((path, item, _digest(item)))
        elif isinstance(item, dict | list | np.ndarray):
            self._watch.add(item, path)
            if isinstance(item, dict) and type(item) is not dict:
                self._sealed.append((path, item, _digest(item)))
        elif isinstance(item, FastRandomState) or (
            hasattr(item, "__dict__") and not isinstance(item, (type, *GENERATORS))
        ):
            self._watch.add(vars(item), path)

    def new_numbers(self) -> Edits | None:
        """Do the work of `changes` more quickly if only numbers have been assigned. Else return None."""
        return None if self._sealed else self._watch.take_numbers(_NO_SETTINGS)

    def changes(self) -> tuple[Edits, bool]:
        """Return each path that has changed, with its value, and take that for the one to compare with.

        The flag is that of `accept`. A container that is replaced by an equal one sets it, but is no edit.
        """
        found: Edits = []
        outdated = False
        for path, now, before in self._watch.changes():
            outdated |= self._holds_others(now, before)
            if (holder := self._copy.get(path)) is now or getattr(holder, "__dict__", None) is now:
                is_reseeded = isinstance(holder, GENERATORS)
                found += [(path, holder)] if is_reseeded else _differences(path, now, before, holder is now)
            else:
                found += self._now_at(path)
            self._watch.renew(now)
        for i, (path, item, before) in enumerate(self._sealed):
            if (digest := _digest(item)) != before:
                self._sealed[i] = path, item, digest
                found += self._now_at(path)
        return found, outdated or not all(isinstance(value, _ATOMS) for _, value in found)

    def _now_at(self, path: Path) -> Edits:
        """Take the whole of what lies where a container was edited. It may be a copy, made after the edit."""
        value = self._copy.get(path)
        return [] if value is MISSING or isinstance(value, _ATOMS) else [(path, value)]

    def accept(self) -> bool:
        """Take all changes for play. Return whether the containers to watch are now others."""
        outdated = False
        for _, now, before in self._watch.changes():
            self._watch.renew(now)
            outdated = outdated or _is_large(now) or self._holds_others(now, before)
        self._sealed = [(path, item, _digest(item)) for path, item, _ in self._sealed]
        return outdated or any(_is_large(item) for _, item, _ in self._sealed)

    def _holds_others(self, now: Any, before: Any) -> bool:
        """Whether a container has been given an item that may itself need watching."""
        if isinstance(now, dict):
            own = _NO_SETTINGS if any(now is vars(layer) for layer in self._copy.layers) else ()
            new = [item for key, item in now.items() if item is not before.get(key) and key not in own]
        else:
            new = now if isinstance(now, list) else []
        return any(
            not isinstance(item, _ATOMS) and all(item is not layer for layer in self._copy.layers)
            for item in new
        )


def _differences(path: Path, now: Any, before: Any, is_mapping: bool = True) -> Edits:
    if not (isinstance(now, dict) and isinstance(before, dict)):
        return [] if same(now, list(before) if isinstance(now, list) else before) else [(path, now)]
    found = []
    for key in {**before, **now}:
        new, old = now.get(key, MISSING), before.get(key, MISSING)
        if new is old or (len(path) == 1 and (key in _NO_SETTINGS or is_hook(new))):
            continue
        if type(new) is dict and type(old) is dict and list(new) == list(old):
            found += _differences((*path, key), new, old)
        elif isinstance(new, (gym.Env, *GENERATORS)) or not same(new, old):
            found.append(((*path, key), new))
    is_reordered = list(now) != [key for key in {**before, **now} if key in now]
    return [(path, now)] if is_reordered and is_mapping else found
