"""Edits: new values for some paths in a task."""

from collections.abc import Callable, Hashable
from typing import Any

import numpy as np

from neurogym_fast._base.errors import Notices, suggestion
from neurogym_fast._batch.executor import Executor
from neurogym_fast._batch.keeping import encode_edit
from neurogym_fast._batch.plan_cache import Group
from neurogym_fast._batch.task_weights import TASK_WEIGHTS, add_weight_slots, bounds_path, itemised
from neurogym_fast._compiler.plan import NeedsLoop, keyword_path
from neurogym_fast._compiler.state import State
from neurogym_fast._compiler.tracer.heap import name_in_code
from neurogym_fast._random.stand_ins import Generators, stand_in_of
from neurogym_fast._runtime.columns import TRIAL
from neurogym_fast._template.fingerprints import Fingerprint
from neurogym_fast._template.inspection import same
from neurogym_fast._template.template import MISSING, Copy, Path, Template

Edits = list[tuple[Path, Any]]


def edits_for(settings: dict[str, Any], copy: Copy, notices: Notices) -> Edits:
    """Return the edits that set these attributes in each layer that has them. Dicts are merged."""
    layers = copy.layers
    edits: Edits = []
    for name, value in settings.items():
        holders = [i for i, layer in enumerate(layers) if name in vars(layer)]
        if not holders and (path := bounds_path(copy)) and name == TASK_WEIGHTS:
            edits.append((path, layers[path[0]]._bounds_for(value)))
            continue
        if not holders:
            known = {key for layer in layers for key in vars(layer)} | ({TASK_WEIGHTS} if path else set())
            raise AttributeError(f"The task has no attribute {name!r}.{suggestion(name, known)}")
        merging = isinstance(value, dict) and all(isinstance(vars(layers[i])[name], dict) for i in holders)
        if not merging:
            edits += [((i, name), value) for i in holders]
            continue
        present = [vars(layers[i])[name] for i in holders]
        for key, item in value.items():
            edits += [((holders[i], name, key), item) for i in takers_of(key, name, present, notices)]
    return edits


def takers_of(key: Any, name: str, tables: list[dict[Any, Any]], notices: Notices) -> list[int]:
    """Return which of the layers' dicts of one name get a key: those that have it, or else all."""
    having = [i for i, table in enumerate(tables) if key in table]
    if not having:
        notices.warn(f"Unknown key {key!r} in {name}.{suggestion(key, set().union(*tables))}")
    return having or list(range(len(tables)))


def edit_copy(copy: Copy, edits: Edits, source: Copy) -> Copy:
    """Make edits in a copy that has the user's own generators, as `source` does."""
    for path, value in edits:
        copy.set(path, value if value is MISSING else copy.transplant(value, source, {}))
    return copy


def edited_template(template: Template, edits: Edits, source: Copy, generators: Generators) -> Template:
    template = template.with_layers(_applying(edits, source, generators)(template.clone()))
    template.divert_outside(generators)
    return template


def group_by_edits(edits: dict[int, Edits]) -> list[tuple[list[int], Edits]]:
    """Return the columns that have had the same edits, with those of the first."""
    groups: dict[Hashable, list[tuple[list[int], Edits]]] = {}
    for column, own in edits.items():
        alike = groups.setdefault(tuple([(path, _mark(value)) for path, value in own]), [])
        if alike and all(map(_are_alike, own, alike[-1][1])):
            alike[-1][0].append(column)
        else:
            alike.append(([column], own))
    return [group for alike in groups.values() for group in alike]


def _are_alike(first: tuple[Path, Any], second: tuple[Path, Any]) -> bool:
    """Decide for two edits with the same mark, which does not cover what functions have captured."""
    value, other = first[1], second[1]
    return same(value, other) or (type(value) is type(other) and Fingerprint(value).is_data)


def _mark(value: Any) -> Hashable:
    return value if type(value) in (int, float, str) else Fingerprint(value).digest


def apply_edits(executor: Executor, changes: list[tuple[list[int], Edits, Copy]]) -> None:
    """Change the tasks of several sets of columns, each with the copy that its values come from."""
    state, groups = executor.state, list(executor.groups)
    executor.restart([row for rows, _, _ in changes for row in rows])
    if 0 not in state.looped and (path := _kept_edit(state.slots, changes)):
        executor.fallback.take_over(
            NeedsLoop(0, f"{name_in_code(path)} was edited, and trials keep or change it.")
        )
    owners, has_moved, touched = np.zeros(state.count, int), np.zeros(state.count, bool), set()
    for number, group in enumerate(groups[1:], 1):
        owners[group.rows] = number
    for rows, edits, source in changes:
        apply = _applying(edits, source, executor.generators)
        for row in rows if state.copies else ():
            if row in state.copies:
                apply(state.copies[row])
        for number, chosen in _split(np.array(rows, np.int64), owners if len(groups) > 1 else None):
            template = groups[number].template
            values = itemised(edits, template)
            if all(keyword_path("", new) and keyword_path("", template.get(path)) for path, new in values):
                touched.add(groups[number])  # numbers become state, so the plan survives later edits of them
            else:
                template = edited_template(template, edits, source, executor.generators)
                has_moved[chosen] = True
                executor.groups.append(Group(template, chosen))  # the later group decides a new slot's value
                paths = [slot for slot in state.slots.slots for at, _ in edits if slot[: len(at)] == at]
                values = [(path, template.get(path)) for path in paths]
            for path, value in values:
                executor.plans.assign(path, chosen, *encode_edit(state.slots, template, path, value))
    for group in touched:
        for plan in group.plans:
            plan.checks.after_edit(state.cursors.item(group.rows[0], TRIAL), len(group.rows))
    if len(executor.groups) > len(groups):
        for group in groups:
            group.rows = group.rows[~has_moved[group.rows]]
        executor.groups[:] = [group for group in executor.groups if group.rows.size]
        add_weight_slots(executor)


def _kept_edit(slots: State, changes: list[tuple[list[int], Edits, Copy]]) -> Path | None:
    """Return the path of an edit that reaches inside a kept value, or replaces something that one holds."""
    kept = {path for path, slot in slots.slots.items() if slot.runs}
    for path in (path for _, edits, _ in changes for path, _ in edits) if kept else ():
        if slots.has_reference(path) or any(path[:end] in kept for end in range(2, len(path))):
            return path
    return None


def _applying(edits: Edits, source: Copy, generators: Generators) -> Callable[[Copy], Copy]:
    found = source.generators() if any(_is_object(value) for _, value in edits) else []

    def apply(copy: Copy) -> Copy:
        memo = {id(item): generators.stand_in(item) for _, item in found}
        memo |= {id(item): own for path, item in found if stand_in_of(own := copy.get(path))}
        for path, value in edits:
            copy.set(path, copy.transplant(value, source, memo) if _is_object(value) else value)
        return copy

    return apply


def _split(rows: np.ndarray, owners: np.ndarray | None) -> list[tuple[int, np.ndarray]]:
    """Return each owner with its rows. With None, 0 owns all."""
    if owners is None:
        return [(0, rows)]
    rows = rows[np.argsort(owners[rows], kind="stable")]
    numbers, firsts = np.unique(owners[rows], return_index=True)
    return list(zip(numbers.tolist(), np.split(rows, firsts[1:]), strict=True))


def _is_object(value: Any) -> bool:
    return value is not MISSING and not isinstance(value, (int, float, str, np.generic, type(None)))
