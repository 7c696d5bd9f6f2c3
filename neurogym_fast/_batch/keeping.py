"""Moves into the machine's state what Python has left in the columns' copies of a task."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any

import gymnasium as gym
import numpy as np

from neurogym_fast._batch.plan_cache import Group, PlanCache
from neurogym_fast._compiler import kept
from neurogym_fast._compiler.plan import NeedsKeeping
from neurogym_fast._compiler.state import LOST, ORIGINAL, State, Tag, encode, encode_setting, object_tag
from neurogym_fast._compiler.tracer.graph import Unplannable
from neurogym_fast._compiler.tracer.heap import UNKEPT, is_output
from neurogym_fast._random.stand_ins import stand_in_of
from neurogym_fast._template.inspection import same
from neurogym_fast._template.template import MISSING, Copy, Path, Template, items_of

_BOOKKEEPING = frozenset({"spec", "_cached_spec", "_notices", "_last_built_gt"})


def _packed(slots: State, template: Template, copy: Copy, path: Path) -> tuple[Tag, Any]:
    """Return the tag and the numbers for what a copy has at a path, or raise Unplannable."""
    value = copy.get(path)
    if (encoded := encode(value, copy))[0] != LOST:
        return encoded
    places = {id(copy.get(at)): at for at in template.paths.values() if at[: len(path)] != path}
    held = (
        copy.get(at) for at in {*slots.slots, path} if at[0] >= 0 and (at == path or at[: len(path)] != path)
    )
    counts = Counter(part for each in held for part in kept.changeable_parts(each))
    shared = {part for part, count in counts.items() if count > 1 or part in places}
    pool = slots.slots[path].pool if path in slots.slots else ()
    packer = kept.Packer(pool, shared, partial(object_tag, slots, places))
    return packer.tag(value), np.concatenate([[], *map(np.ravel, packer.numbers)])


def encode_edit(slots: State, template: Template, path: Path, value: Any) -> tuple[Tag, Any]:
    """Encode a value that the template has been given at a path."""
    encoded = encode_setting(value, template)
    if (
        encoded[0] == ORIGINAL
        and path in slots.slots
        and slots.slots[path].runs
        and template.owns_alone(path)
    ):
        with suppress(Unplannable):
            return _packed(slots, template, template, path)
    return encoded


def begin_keeping(
    need: NeedsKeeping, slots: State, plans: PlanCache, restored: Callable[[Group, int], Copy]
) -> None:
    """Give each column its own array or container at a path. Raises Unplannable, and then changes nothing.

    Args:
        restored: Returns a new copy of the task, as far as a row has come.
    """
    path, groups = need.path, plans.groups_and_probe()
    if slots.has_reference(path):
        raise Unplannable("something that it also keeps under another name")
    inner = [at for at in slots.slots if at[: len(path)] == path and at != path]
    found: dict[str, list[tuple[int, Tag, Any]]] = {"initial": [], "values": []}
    for group in groups:
        template, alike = group.template, {}
        is_alone = template.owns_alone(path)
        if not is_alone and (need.is_in_place or inner):
            raise Unplannable("something that it also keeps under another name")
        for name, row in ((name, row) for name in found for row in group.rows.tolist()):
            values = getattr(slots, name)[row]
            own = tuple(slots.slots[at].read(values) for at in (path, *inner) if at in slots.slots)
            is_lost = any(tag == LOST or tag[0] == "kept" for tag, _ in own)
            if name == "values" and (
                is_lost or (path in slots.lost and (template.resets_columns or slots.has_left(row, path)))
            ):
                found[name].append((row, *_packed(slots, template, restored(group, row), path)))
            elif is_alone and (path not in slots.slots or own[0][0] == ORIGINAL):
                if (key := repr(own)) not in alike:
                    copy = template.clone()
                    slots.put(row, copy, inner, values)
                    alike[key] = _packed(slots, template, copy, path)
                found[name].append((row, *alike[key]))
    slot = slots.slots.get(path) or plans.add_slot(path)
    slots.lost.discard(path)
    for at in inner:
        del slots.slots[at]
    slots.make_run(slot, 0)
    for name, entries in found.items():
        for row, tag, numbers in entries:
            slots.assign(slot, row, tag, numbers, for_good=name == "initial")
    plans.invalidate([path, (*path, UNKEPT), *inner])


def _differences(new: Any, old: Any, path: Path, seen: set[int]) -> Iterator[tuple[Path, Any]]:
    """Yield the paths at which an object of a copy differs from that of the template, with the values."""
    news, olds = dict(items_of(new)), dict(items_of(old))
    seen.add(id(new))
    for key in olds | news:
        item, before = news.get(key, MISSING), olds.get(key, MISSING)
        is_open = (
            type(item) is type(before) and not isinstance(item, gym.Env) and any(True for _ in items_of(item))
        )
        if isinstance(item, gym.Env):
            yield (*path, key), item
        elif key in _BOOKKEEPING or id(item) in seen or same(item, before):
            continue
        elif is_open and not isinstance(item, (list, tuple)) and not is_output((*path, key)):
            yield from _differences(item, before, (*path, key), seen)
        else:
            yield (*path, key), item


def take_reset(slots: State, plans: PlanCache, template: Template, row: int, copy: Copy) -> bool:
    """Give a row the state of a copy that has just been reset. False if only Python can go on from there."""
    if any((rng := stand_in_of(item)) is None or rng._is_seeded() for _, item in copy.generators()):
        return False
    values = {path: copy.get(path) for path in slots.slots if path[0] >= 0}
    for i, (layer, model) in enumerate(zip(copy.layers, template.layers, strict=True)):
        values.update(_differences(layer, model, (i,), set()))
    for path, value in values.items():
        if any(path[:end] in slots.slots and slots.slots[path[:end]].runs for end in range(2, len(path))):
            continue  # it is part of a kept value
        tag, number = encode(value, copy)
        if path not in slots.slots and (
            is_output(path) or (tag, number) == encode(template.get(path), template) != (LOST, 0)
        ):
            if is_output(path):
                plans.lose(path)
            continue
        if tag == LOST and path in slots.slots and slots.slots[path].runs:
            try:
                tag, number = _packed(slots, template, copy, path)
            except Unplannable:
                return False
        plans.assign(path, row, tag, number, for_good=False)
    return True
