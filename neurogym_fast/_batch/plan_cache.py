"""Which template each column has, and the plans that have been compiled for it."""

import weakref
from typing import Any

import numpy as np

from neurogym_fast._base import forks
from neurogym_fast._batch.column_state import ColumnState
from neurogym_fast._compiler.kept import constant_tag
from neurogym_fast._compiler.lowering.outputs import Request
from neurogym_fast._compiler.plan import Plan, keyword_path
from neurogym_fast._compiler.state import ORIGINAL, Slot, Tag, encode, encode_setting
from neurogym_fast._random.stand_ins import Generators
from neurogym_fast._template.inspection import same
from neurogym_fast._template.template import Path, Template

Spaces = list[tuple[tuple[int, ...], np.dtype]]  # the shape and dtype of one step of `ob`, and of `gt`
_PLANS_KEPT = 16  # for different keywords
_caches: "weakref.WeakSet[PlanCache]" = weakref.WeakSet()


class Group:
    """Columns that share a template. `plans` has the plan for the present keywords first."""

    def __init__(self, template: Template, rows: Any) -> None:
        rows = np.arange(rows.start, rows.stop) if type(rows) is range else rows
        self.template, self.rows = template, np.array(rows, np.int64)
        self.plans: list[Plan] = []

    def __reduce__(self) -> Any:
        return Group, (self.template, self.rows)


class PlanCache:
    """Makes the plans of all groups, which share one state, and drops those that a change to it outdates.

    Attributes:
        probe: The group of the state's last row, while that runs trials.
        has_dropped: Whether a plan has been outdated since this was last set to False.
    """

    def __init__(
        self,
        groups: list[Group],
        state: ColumnState,
        generators: Generators,
        spaces: Spaces,
        request: Request | None,
    ) -> None:
        self.groups, self._state, self._generators, self._request = groups, state, generators, request
        self._shapes = [shape for shape, _ in spaces]
        self.probe: Group | None = None
        self.has_dropped = False
        _caches.add(self)

    def of(self, group: Group) -> Plan:
        """Return a group's plan for the present keywords."""
        if not group.plans:
            group.plans.append(self._new(group))
        return group.plans[0]

    def groups_and_probe(self) -> list[Group]:
        return [*self.groups, self.probe] if self.probe else self.groups

    def use_keywords(self, keywords: dict[str, Any], listed: frozenset[str] = frozenset()) -> None:
        """Pass these to `new_trial` from now on. No column may be within a trial."""
        self._state.keywords, self._state.listed = keywords, listed
        self.store_keywords()
        wanted = _fixed_part(keywords, listed)
        for group in self.groups:
            kept = [plan for plan in group.plans if same(_fixed_part(plan.keywords, plan.listed), wanted)]
            others = [plan for plan in group.plans if plan not in kept]
            group.plans[:] = [kept[0] if kept else self._new(group), *others[: _PLANS_KEPT - 1]]

    def store_keywords(self) -> None:
        """Put the keywords that have slots in those."""
        slots = self._state.slots
        for name, value in self._state.keywords.items():
            if path := keyword_path(name, value, self._state.listed):
                slot = slots.slots.get(path) or slots.add_slot(path, [])
                if slots.assign(slot, slice(None), *encode(value, self.groups[0].template)):
                    self.invalidate([path])

    def number_listed(self, name: str, values: Any) -> tuple[int, list[int]]:
        """Return the place of the tag of a listed keyword, and its number for each of these values."""
        slots, path = self._state.slots, keyword_path(name, None, self._state.listed)
        assert path
        slot, tags = slots.slots[path], {(type(each), repr(each)): each for each in values}
        for tag in (ORIGINAL, *map(constant_tag, tags.values())):  # the first makes room, even for one value
            if slots.allow(slot, tag):
                self.invalidate([path])
        assert slot.tag_place is not None
        numbers = {key: slot.tags.index(constant_tag(each)) for key, each in tags.items()}
        return slot.tag_place, [numbers[type(each), repr(each)] for each in values]

    def assign(self, path: Path, rows: Any, tag: Tag, number: Any, *, for_good: bool = True) -> None:
        """Make a path part of the state, and give it a value in these rows."""
        slots = self._state.slots
        is_new = path not in slots.slots
        slot = self.add_slot(path) if is_new else slots.slots[path]
        if slots.assign(slot, rows, tag, number, for_good=for_good) or is_new:
            self.invalidate([path])

    def lose(self, path: Path) -> None:
        """Note that the columns have values of their own at the path of one of a trial's outputs."""
        slots = self._state.slots
        if path not in slots.lost:
            slots.lost.add(path)
            slots.changed.add(path[:-1])
            self.invalidate([path])

    def clear(self) -> None:
        for group in self.groups:
            for plan in group.plans:
                plan.clear()

    def add_slot(self, path: Path) -> Slot:
        defaults = [
            (group.rows, *encode_setting(group.template.get(path), group.template))
            for group in self.groups_and_probe()
        ]
        return self._state.slots.add_slot(path, defaults)

    def invalidate(self, paths: list[Path]) -> None:
        for group in self.groups:
            for plan in group.plans:
                self.has_dropped |= plan.drop(paths)

    def _new(self, group: Group) -> Plan:
        state = self._state
        return Plan(
            group.template,
            state.keywords,
            state.listed,
            state.slots,
            self._generators,
            self._shapes,
            state.looped,
            self.add_slot,
            self.invalidate,
            self._request,
        )


def _fixed_part(keywords: dict[str, Any], listed: frozenset[str]) -> list[Any]:
    return [keyword_path(name, value, listed) or (name, value) for name, value in keywords.items()]


@forks.repair
def _drop_plans() -> None:
    """A thread that the child does not have may have left a plan half grown."""
    for cache in _caches:
        cache.probe = None
        for plan in (plan for group in cache.groups for plan in group.plans):
            plan.resume_collector()
            plan.template._checker = None
        cache.clear()
