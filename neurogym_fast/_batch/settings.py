"""Which task, keywords and edits each column has, and the plans that go with them."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from neurogym_fast._batch.generator import Generators
from neurogym_fast._batch.inspection import same
from neurogym_fast._batch.outputs import Describe
from neurogym_fast._batch.plan import Plan, keyword_path
from neurogym_fast._batch.state import Slot, State, encode_setting
from neurogym_fast._batch.template import MISSING, Copy, Path, Template

Spaces = list[tuple[tuple[int, ...], np.dtype]]
_PLANS_KEPT = 16  # for different keywords


class Group:
    """Columns that share a template. `plans` has the plan for the present keywords first."""

    def __init__(self, template: Template, rows: Any) -> None:
        self.template, self.rows = template, np.array(rows, np.int64)
        self.plans: list[Plan] = []

    def __reduce__(self) -> Any:
        return Group, (self.template, self.rows)


class Settings(ABC):
    """The part of an engine that changes between batches, when the user says so.

    Attributes:
        looped: The units that run in the per-trial loop. 0 stands for all.
    """

    describe: Describe | None = None  # for subclasses that need more of each trial than `ob` and `gt`

    def __init__(self, groups: list[Group], generators: Generators, spaces: Spaces) -> None:
        self.groups, self.generators, self.spaces = groups, generators, spaces
        self.columns = sum(len(group.rows) for group in groups)
        self.keywords: dict[str, Any] = {}
        self.slots = State(self.columns + 1)
        self.looped: set[int] = set()
        self._copies: dict[int, Copy] = {}
        self._probed = groups[0]
        self._stale = False

    @abstractmethod
    def restart(self, rows: Any = slice(None)) -> None:
        """Drop the rest of the trials that these columns are in."""

    def use_keywords(self, keywords: dict[str, Any]) -> None:
        """Pass these to `new_trial` from now on. Call `restart` first."""
        self.keywords = keywords
        self._set_keyword_slots()
        for group in self.groups:
            wanted = _fixed_part(keywords)
            kept = [plan for plan in group.plans if same(_fixed_part(plan.keywords), wanted)]
            others = [plan for plan in group.plans if plan not in kept]
            group.plans[:] = [kept[0] if kept else self._new_plan(group), *others[: _PLANS_KEPT - 1]]

    def edit(self, rows: list[int], edits: list[tuple[Path, Any]], source: Copy) -> None:
        """Assign values from the copy `source` to paths, in the tasks of these columns."""
        self.restart(rows)
        memo = source.generator_memo(self.generators) if any(_is_object(value) for _, value in edits) else {}

        def apply(copy: Copy) -> Copy:
            for path, value in edits:
                copy.set(path, copy.transplant(value, source, memo) if _is_object(value) else value)
            return copy

        for row in self._copies.keys() & set(rows):
            apply(self._copies[row])
        is_chosen = np.zeros(self.columns, bool)
        is_chosen[rows] = True
        for group in list(self.groups):
            chosen = group.rows[is_chosen[group.rows]]
            if not chosen.size:
                continue
            template = group.template
            if all(keyword_path("", value) and keyword_path("", template.get(path)) for path, value in edits):
                values = edits  # numbers become state, so the plan survives later edits of them
            else:
                template = Template(apply(template.clone()).layers)
                group.rows = group.rows[~is_chosen[group.rows]]
                self.groups = [each for each in (*self.groups, Group(template, chosen)) if each.rows.size]
                inside = [slot for slot in self.slots.slots for path, _ in edits if slot[: len(path)] == path]
                values = [(path, template.get(path)) for path in inside]
            for path, value in values:
                self._assign(path, chosen, encode_setting(value, template))

    def _assign(self, path: Path, rows: Any, encoded: tuple[Any, float], for_good: bool = True) -> None:
        is_new = path not in self.slots.slots
        slot = self._add_slot(path) if is_new else self.slots.slots[path]
        if self.slots.assign(slot, rows, *encoded, for_good=for_good) or is_new:
            self._invalidate([path])

    def _add_slot(self, path: Path) -> Slot:
        rows = [
            (group, np.append(group.rows, self.columns) if group is self._probed else group.rows)
            for group in self.groups
        ]
        return self.slots.add_slot(
            path, [(r, *encode_setting(g.template.get(path), g.template)) for g, r in rows]
        )

    def _set_keyword_slots(self) -> None:
        for name, value in self.keywords.items():
            if path := keyword_path(name, value):
                slot = self.slots.slots.get(path) or self.slots.add_slot(path, [])
                self.slots.assign(slot, slice(None), ("number", type(value)), float(value))

    def _invalidate(self, paths: list[Path]) -> None:
        for group in self.groups:
            for plan in group.plans:
                if any(map(plan.is_assumed, paths)):
                    plan.clear()
                    self._stale = True

    def _new_plan(self, group: Group) -> Plan:
        shapes = [shape for shape, _ in self.spaces]
        return Plan(
            group.template,
            self.keywords,
            self.slots,
            self.generators,
            shapes,
            self.looped,
            self._add_slot,
            self._invalidate,
            self.describe,
        )

    def _plan(self, group: Group) -> Plan:
        if not group.plans:
            group.plans.append(self._new_plan(group))
        return group.plans[0]


def _fixed_part(keywords: dict[str, Any]) -> list[Any]:
    return [keyword_path(name, value) or (name, value) for name, value in keywords.items()]


def _is_object(value: Any) -> bool:
    return value is not MISSING and not isinstance(value, (int, float, str, np.generic, type(None)))
