"""Where an executor's columns stand, in a form from which a new executor goes on exactly as they would have.

A snapshot names state by its paths in the task, never by its places in the machine, so plans are not part
of it. Only a task in the Python loop that keeps more than numbers and text is pickled.
"""

import hashlib
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import gymnasium as gym
import numpy as np

from neurogym_fast._base.errors import check_version, warn
from neurogym_fast._batch.describing import Planned
from neurogym_fast._batch.executor import Executor
from neurogym_fast._batch.json_state import compressed, expanded, from_plain, pickled, to_plain
from neurogym_fast._batch.plan_cache import Group
from neurogym_fast._batch.task_weights import is_bounds
from neurogym_fast._compiler.kept import MAX_NUMBERS
from neurogym_fast._compiler.plan import NeedsLoop
from neurogym_fast._compiler.state import State, saved_count
from neurogym_fast._random.stand_ins import GENERATORS, Generators, stand_in_of
from neurogym_fast._runtime.columns import OFFSET, TRIAL
from neurogym_fast._template.inspection import running_methods, same
from neurogym_fast._template.template import (
    MISSING,
    PERIOD_TABLES,
    TRIAL_OUTPUTS,
    Copy,
    Path,
    Template,
    items_of,
)

VERSION = 2  # version 1 has no kept arrays and containers
_SCALARS = (int, float, str, type(None), np.number, np.bool_)
_LEFT_BEHIND = TRIAL_OUTPUTS | {"_last_built_gt"}
# What spaces hold differs between versions of Gymnasium.
_SPACES = frozenset({"observation_space", "action_space"})
_OPEN_PACKAGES = "neurogym_fast.", "gymnasium."  # their objects keep all their state in `__dict__`
_BOOKKEEPING = frozenset({"spec", "_cached_spec", "_notices", "step", "reset", "new_trial"})


def save(executor: Executor, owner: str, own: dict[str, Any]) -> dict[str, Any]:
    """Return a snapshot. `owner` names the kind of dataset, and `own` is what else that has to keep."""
    state, count, templates = executor.state, executor.state.count, _templates(executor)
    return {
        "format": f"neurogym_fast.{owner}",
        "version": VERSION,
        "tasks": _tasks(executor),
        "settings": _settings_digest(executor),
        "own": {name: to_plain(value) for name, value in own.items()},
        "key": list(state.key),
        "trial": state.cursors[:count, TRIAL].tolist(),
        "offset": state.cursors[:count, OFFSET].tolist(),
        "keywords": to_plain(state.keywords),
        "memory": compressed(_saved_slots(state.slots)),
        "rests": [[row, to_plain(rest[:2]), _saved_about(rest[2])] for row, rest in state.rests.items()],
        "looped": sorted(state.looped),
        "reasons": list(state.reasons),
        "copies": [[row, _saved_copy(copy, templates[row])] for row, copy in state.copies.items()],
    }


def _saved_about(about: Any) -> Any:
    return to_plain((about[0], about[1].as_description()) if about and type(about[1]) is Planned else about)


def _saved_slots(slots: State) -> dict[str, Any]:
    def values(place: int | None, matrix: np.ndarray = slots.values) -> Any:
        numbers = [0.0] if place is None else matrix[:-1, place].tolist()
        numbers = [int(n) if n.is_integer() and repr(n) != "-0.0" and abs(n) < 1e15 else n for n in numbers]
        return to_plain(numbers[0] if len(set(map(repr, numbers))) == 1 else numbers)

    return {
        "slots": [
            [
                to_plain(path),
                to_plain(slot.tags),
                *(
                    values(place, m)
                    for m in (slots.values, slots.initial)
                    for place in (slot.place, slot.tag_place)
                ),
            ]
            for path, slot in slots.slots.items()
        ],
        "runs": [
            [
                to_plain(path),
                size,
                *([values(first + i, m) for i in range(size)] for m in (slots.values, slots.initial)),
            ]
            for path, slot in slots.slots.items()
            for size, first in slot.runs.items()
        ],
        "outputs": [to_plain(path) for path in sorted(slots.lost, key=repr)],
        "records": [
            [
                to_plain(sorted(lost, key=repr)),
                values(record.trial_place),
                [
                    [to_plain(path), to_plain(tag), *(values(at + i) for i in range(saved_count(tag)))]
                    for path, (tag, at) in record.loaded.items()
                ],
            ]
            for (lost, _), record in slots.records.items()
        ],
    }


@contextmanager
def reading(state: Any, owner: str) -> Iterator[dict[str, Any]]:
    """Check what a snapshot is, yield its owner's part, and explain any failure to read the rest."""
    if not isinstance(state, dict) or state.get("format") != f"neurogym_fast.{owner}":
        found = (
            f"that of a {state['format']}"
            if isinstance(state, dict) and "format" in state
            else f"{state!r:.60}"
        )
        raise ValueError(f"state must be what {owner}.state_dict() returned, not {found}.")
    check_version(state, VERSION)
    try:
        yield {name: from_plain(value) for name, value in state["own"].items()}
    except Mismatch:
        raise
    except (KeyError, IndexError, TypeError, ValueError, AttributeError, OverflowError, zlib.error) as error:
        raise ValueError(f"This state is damaged or incomplete ({type(error).__name__}: {error}).") from error


class Mismatch(ValueError):
    """A state belongs to another dataset."""


def require_same(name: str, saved: Any, present: Any) -> None:
    if saved != present:
        raise Mismatch(
            f"This state was saved with {name}={saved!r:.200}, but the dataset has {name}={present!r:.200}. "
            "Build the dataset as it was built then."
        )


def require_tasks(like: Executor, saved: dict[str, Any]) -> None:
    require_same("tasks", saved["tasks"], _tasks(like))


def restored(
    like: Executor, saved: dict[str, Any], may_plan: bool, edited: Callable[[Template], Template]
) -> Executor:
    """Return a new executor with the `edited` tasks of `like`, which stays as it is.

    Call this inside `reading`, after `require_tasks`.
    """
    groups = [Group(edited(group.template), group.rows) for group in like.groups]
    for group in groups:  # it holds values that may not have been state yet
        group.template._checker = None
    executor = Executor(like.generators, groups, like.spaces, type(like.describer)(), may_plan)
    state, templates = executor.state, _templates(executor)
    must_loop, count = bool(state.looped), state.count
    state.key = tuple(np.array(saved["key"], np.uint32).reshape(3).tolist())
    for field, name in ((TRIAL, "trial"), (OFFSET, "offset")):
        state.cursors[:count, field] = np.array(saved[name], np.uint64).reshape(count)
    state.keywords = dict(from_plain(saved["keywords"]))
    _restore_slots(state.slots, expanded(saved["memory"]))
    for row, rest, about in saved["rests"]:
        ob, gt = from_plain(rest)
        state.rests[range(count)[row]] = ob, gt, from_plain(about)
    for row, copy in saved["copies"]:
        state.copies[row] = _restored_copy(copy, templates[row], like.generators)
        executor.describer.prepare(state.copies[row])
    executor.fallback.use_for(set(saved["looped"]), list(saved["reasons"]))
    if must_loop and 0 not in state.looped:
        executor.fallback.take_over(NeedsLoop(0, ""))
        state.reasons = list(like.state.reasons)
    elif state.looped and not must_loop and not state.reasons:
        state.reasons = ['The state that was loaded came from engine="eager".']
    if saved["settings"] != _settings_digest(executor):
        warn(
            "The task's settings differ from those with which this state was saved, so other batches will "
            "follow. Build the dataset the same way, and repeat any edits before loading the state."
        )
    return executor


def _restore_slots(slots: State, state: dict[str, Any]) -> None:
    def put(name: str, place: int | None, saved: Any) -> None:
        if place is not None:
            matrix = getattr(slots, name)
            matrix[:-1, place] = from_plain(saved)
            matrix[-1, place] = matrix[0, place]

    for path, tags, *columns in state["slots"]:
        slot = slots.add_slot(from_plain(path), [])
        for tag in from_plain(tags):
            slots.allow(slot, tag)
        places = [(name, place) for name in ("values", "initial") for place in (slot.place, slot.tag_place)]
        for (name, place), saved in zip(places, columns, strict=True):
            put(name, place, saved)
    for path, size, *matrices in state.get("runs", ()):
        slots.make_run(slot := slots.slots[from_plain(path)], min(size, MAX_NUMBERS))
        for name, columns in zip(("values", "initial"), matrices, strict=True):
            for i, saved in zip(range(size), columns, strict=True):
                put(name, slot.runs[size] + i, saved)
    for path in from_plain(state["outputs"]):
        slots.lost.add(path)
        slots.changed.add(path[:-1])
    for lost, trials, loaded in state["records"]:
        record = slots.record(
            frozenset(from_plain(lost)), {from_plain(p): from_plain(tag) for p, tag, *_ in loaded}
        )
        put("values", record.trial_place, trials)
        for (tag, place), (_, _, *saved) in zip(record.loaded.values(), loaded, strict=True):
            for i in range(saved_count(tag)):
                put("values", place + i, saved[i])


def _templates(executor: Executor) -> dict[int, Copy]:
    return {row: group.template for group in executor.groups for row in group.rows.tolist()}


def _tasks(executor: Executor) -> str:
    return " ".join(dict.fromkeys(type(layer).__name__ for layer in _templates(executor)[0].layers))


def _settings_digest(executor: Executor) -> str:
    """Sum up the public numbers, text and arrays of the templates, apart from those that are state."""
    entries, state = [], executor.state.slots.slots
    for group in executor.groups:
        found = []
        for path, holder in group.template.walk(_LEFT_BEHIND | PERIOD_TABLES | _BOOKKEEPING | _SPACES):
            for key, item in (
                [((), holder)] if type(holder) is np.ndarray else [((k,), v) for k, v in items_of(holder)]
            ):
                own = (*path, *key)
                is_public = own[1] not in _LEFT_BEHIND and not any(str(part).startswith("_") for part in own)
                if is_public and not any(own[:end] in state for end in range(2, len(own) + 1)):
                    found += [(own, text) for text in _texts(item)]
        entries.append(repr((sorted(group.rows.tolist()), sorted(found, key=repr))))
    return hashlib.sha256("".join(sorted(entries)).encode()).hexdigest()[:16]


def _texts(value: Any) -> list[Any]:
    """Numbers are rounded, since their last bits can differ between machines."""
    if isinstance(value, _SCALARS) or (type(value) is np.ndarray and value.dtype.kind in "biufU"):
        array = np.asarray(value)
        return [(array.astype(float).round(6) + 0 if array.dtype.kind in "biuf" else array).tolist()]
    return []


def _saved_copy(copy: Copy, template: Copy) -> dict[str, Any]:
    """Return what a column's copy has changed, if that is only numbers and text, and else all of it."""
    changes = None if any(map(_may_read_outputs, map(type, copy.layers))) else _changes(copy, template)
    return {"pickle": pickled(copy.layers)} if changes is None else {"changes": to_plain(changes)}


def _restored_copy(saved: dict[str, Any], template: Copy, generators: Generators) -> Copy:
    if "pickle" in saved:
        copy = Copy(from_plain(saved))
        stand_ins = filter(None, (stand_in_of(item) for _, item in copy.generators()))
        return copy.clone({id(rng._stream): generators.stream for rng in stand_ins})
    copy = template.clone()
    for path, kind, value in from_plain(saved["changes"]):
        copy.set(path, copy.layers[value] if kind == "layer" else value if kind == "value" else MISSING)
    return copy


def _may_read_outputs(cls: type) -> bool:
    """Whether a user's code mentions something that an earlier trial may have left."""
    methods = [m for m in running_methods(cls) if not m.__module__.startswith("neurogym_fast.")]
    return any({"ob", "gt", "trial"} & set(m.__code__.co_names) for m in methods if "step" not in m.__name__)


def _has_own_state(value: Any) -> bool:
    """Whether this is a generator that does not read the batch's stream."""
    if (rng := stand_in_of(value)) is not None:
        return rng._source.seeded is not None
    return isinstance(value, GENERATORS)


def _changes(copy: Copy, template: Copy) -> list[tuple[Path, str, Any]] | None:
    changes: list[tuple[Path, str, Any]] = []
    layers = {id(layer): number for number, layer in enumerate(copy.layers)}
    skipped = {"ob", "gt", "trial", "_last_built_gt"} | _BOOKKEEPING
    for path, holder in copy.walk(frozenset(skipped)):
        before = template.get(path)
        if _has_own_state(holder):
            return None
        if isinstance(holder, _SCALARS) or (isinstance(holder, np.dtype) and holder == before):
            continue
        is_open = (
            type(holder) is dict
            or is_bounds(path)
            or (len(path) == 1 or type(holder).__module__.startswith(_OPEN_PACKAGES))
            and hasattr(holder, "__dict__")
        )
        if type(holder) is not type(before) or not (is_open or same(holder, before)):
            return None
        now, then = (dict(items_of(each)) if is_open else {} for each in (holder, before))
        is_reordered = list(now) != [key for key in then | now if key in now]
        if is_reordered and type(holder) is dict:
            return None
        for key in then | now:
            new, old = now.get(key, MISSING), then.get(key, MISSING)
            if len(path) == 1 and key in skipped:
                continue
            if isinstance(new, gym.Env):
                if id(new) not in layers:
                    return None
                if old is not template.layers[layers[id(new)]]:
                    changes.append(((*path, key), "layer", layers[id(new)]))
            elif new is MISSING:
                changes.append(((*path, key), "missing", None))
            elif isinstance(new, (*_SCALARS, range)) and not same(new, old):
                is_edge = len(path) == 2 and path[1] == "start_ind"
                changes.append(((*path, key), "value", int(new) if is_edge else new))  # type: ignore[arg-type]
            elif type(new) is not type(old):
                return None
    return changes
