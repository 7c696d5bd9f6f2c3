"""Which task, keywords and edits each column has, and the plans that go with them."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np

from neurogym_fast._batch.editing import Edits
from neurogym_fast._compiler.lowering.outputs import Request
from neurogym_fast._compiler.plan import Plan, keyword_path
from neurogym_fast._compiler.state import Slot, State, encode_setting
from neurogym_fast._random.stand_ins import Generators, stand_in_of
from neurogym_fast._template.inspection import same
from neurogym_fast._template.template import MISSING, Copy, Path, Template

Spaces = list[tuple[tuple[int, ...], np.dtype]]
_PLANS_KEPT = 16  # for different keywords


class Group:
    """Columns that share a template. `plans` has the plan for the present keywords first."""

    def __init__(self, template: Template, rows: Any) -> None:
        rows = np.arange(rows.start, rows.stop) if type(rows) is range else rows
        self.template, self.rows = template, np.array(rows, np.int64)
        self.plans: list[Plan] = []

    def __reduce__(self) -> Any:
        return Group, (self.template, self.rows)


class Settings(ABC):
    """The part of an engine that changes between batches, when the user says so.

    Attributes:
        looped: The units that run in the per-trial loop. 0 stands for all.
    """

    request: Request | None = None  # for subclasses that need more of each trial than `ob` and `gt`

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

    @abstractmethod
    def _after_edit(self, group: Group) -> None:
        """Note that some columns of a group have new numbers."""

    def use_keywords(self, keywords: dict[str, Any]) -> None:
        """Pass these to `new_trial` from now on. Call `restart` first."""
        self.keywords = keywords
        self._set_keyword_slots()
        for group in self.groups:
            wanted = _fixed_part(keywords)
            kept = [plan for plan in group.plans if same(_fixed_part(plan.keywords), wanted)]
            others = [plan for plan in group.plans if plan not in kept]
            group.plans[:] = [kept[0] if kept else self._new_plan(group), *others[: _PLANS_KEPT - 1]]

    def edit(self, rows: list[int], edits: Edits, source: Copy) -> None:
        """Assign values from the copy `source` to paths, in the tasks of these columns."""
        self.edit_each([(rows, edits, source)])

    def edit_each(self, changes: list[tuple[list[int], Edits, Copy]]) -> None:
        """Do `edit` for several sets of columns, which do not overlap."""
        self.restart([row for rows, _, _ in changes for row in rows])
        groups, owners = list(self.groups), np.zeros(self.columns, int)
        for number, group in enumerate(groups[1:], 1):
            owners[group.rows] = number
        has_moved, touched = np.zeros(self.columns, bool), set()
        for rows, edits, source in changes:
            apply = self._applying(edits, source)
            for row in rows if self._copies else ():
                if row in self._copies:
                    apply(self._copies[row])
            for number, chosen in _split(np.array(rows, np.int64), owners if len(groups) > 1 else None):
                template = groups[number].template
                if all(keyword_path("", new) and keyword_path("", template.get(path)) for path, new in edits):
                    values = edits  # numbers become state, so the plan survives later edits of them
                    touched.add(number)
                else:
                    template = template.with_layers(apply(template.clone()))
                    has_moved[chosen] = True
                    self.groups.append(Group(template, chosen))  # the later group decides a new slot's value
                    paths = [slot for slot in self.slots.slots for at, _ in edits if slot[: len(at)] == at]
                    values = [(path, template.get(path)) for path in paths]
                for path, value in values:
                    self._assign(path, chosen, encode_setting(value, template))
        for number in touched:
            self._after_edit(groups[number])
        if len(self.groups) > len(groups):
            for group in groups:
                group.rows = group.rows[~has_moved[group.rows]]
            self.groups = [group for group in self.groups if group.rows.size]

    def _applying(self, edits: Edits, source: Copy) -> Callable[[Copy], Copy]:
        found = source.generators() if any(_is_object(value) for _, value in edits) else []

        def apply(copy: Copy) -> Copy:
            memo = {id(item): self.generators.stand_in(item) for _, item in found}
            memo |= {id(item): own for path, item in found if stand_in_of(own := copy.get(path))}
            for path, value in edits:
                copy.set(path, copy.transplant(value, source, memo) if _is_object(value) else value)
            return copy

        return apply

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
            self.request,
        )

    def _plan(self, group: Group) -> Plan:
        if not group.plans:
            group.plans.append(self._new_plan(group))
        return group.plans[0]


def _split(rows: np.ndarray, owners: np.ndarray | None) -> list[tuple[int, np.ndarray]]:
    """Return each owner with its rows. With None, 0 owns all."""
    if owners is None:
        return [(0, rows)]
    rows = rows[np.argsort(owners[rows], kind="stable")]
    numbers, firsts = np.unique(owners[rows], return_index=True)
    return list(zip(numbers.tolist(), np.split(rows, firsts[1:]), strict=True))


def _fixed_part(keywords: dict[str, Any]) -> list[Any]:
    return [keyword_path(name, value) or (name, value) for name, value in keywords.items()]


def _is_object(value: Any) -> bool:
    return value is not MISSING and not isinstance(value, (int, float, str, np.generic, type(None)))
