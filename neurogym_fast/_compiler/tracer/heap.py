"""What a trace reads from and writes to objects that outlive the trial.

Writes go to an overlay. A read gives a constant, which the plan then assumes, unless some trial writes
there: then it loads a slot of the column's state. External objects (globals, class attributes,
captured variables) may only be read, and are guarded against changes between batches.
"""

from __future__ import annotations

import builtins
from collections import deque
from collections.abc import Hashable, Iterable, Iterator, Mapping
from types import CellType, FunctionType
from typing import TYPE_CHECKING

import numpy as np

from neurogym_fast._base.origins import is_stable, is_users, is_users_function
from neurogym_fast._compiler.code_guards import guard_reachable
from neurogym_fast._compiler.frontend.decoder import MARKER_TYPES
from neurogym_fast._compiler.ir import Source
from neurogym_fast._compiler.state import LOST, ORIGINAL, Tag, decode
from neurogym_fast._compiler.tracer import kept_values
from neurogym_fast._compiler.tracer.graph import Constants, Graph, Unplannable
from neurogym_fast._compiler.tracer.layouts import root_of
from neurogym_fast._compiler.tracer.values import (
    ATOMS,
    CONTAINER_METHODS,
    UNREAD,
    Form,
    Reg,
    Value,
    check_container,
    concrete,
    find,
)
from neurogym_fast._runtime.program import Op
from neurogym_fast._template.template import MISSING, PERIOD_TABLES, TRIAL_OUTPUTS, Path, get_from

if TYPE_CHECKING:
    from neurogym_fast._compiler.plan import Plan
    from neurogym_fast._compiler.tracer.journal import Journal
    from neurogym_fast._compiler.tracer.trace import Trace
    from neurogym_fast._compiler.tracer.windows import Window

COPIES = object()  # (unit, COPIES) is among a plan's assumptions while that unit takes copies for views
KEYS = object()  # (*path, KEYS) is, while it relies on no trial adding a key to that dict
UNKEPT = object()  # and (*path, UNKEPT), while it stores no numbers for the array or container there
_CONTAINERS = (list, dict, set, tuple, np.ndarray)
_EXACT = {*ATOMS, *_CONTAINERS, FunctionType}
# The tracer asks whether a class has these, without looking them up as a task's attributes.
_PROTOCOLS = ("__get__", "__set__", "__new__", "__del__", "__eq__", *CONTAINER_METHODS)


def is_output(path: Path) -> bool:
    """Whether the helpers of TrialEnv write this path in every trial."""
    return path[1] in (TRIAL_OUTPUTS if len(path) == 2 else PERIOD_TABLES if len(path) == 3 else ())


def is_among(path: Path, assumed: set[Path]) -> bool:
    return path in assumed or (*path[:-1], ...) in assumed


def name_in_code(path: Path) -> str:
    return f"self.{path[1]}" + "".join(f"[{key!r}]" for key in path[2:])


class NotKept(Unplannable):
    """The trial needs an array or a container at this path to be part of the state."""

    def __init__(self, path: Path, is_in_place: bool) -> None:
        how = "changes {} in place" if is_in_place else "reads {} as an earlier trial left it"
        super().__init__("it " + how.format(name_in_code(path)))
        self.path, self.is_in_place = path, is_in_place


class Cache:
    """What the traces of one plan share. It holds for as long as the plan's guards do."""

    def __init__(self, forms: Mapping[int, Form] | None = None) -> None:
        self.forms = forms or {}  # by id, those of functions that only this kind of plan can call
        self.constants = Constants()
        self.external: dict[int, object] = {}  # by id, the containers that are no part of the task
        self.guarded: set[Hashable] = set()  # functions, and pairs of a class and a kind of its methods
        self.globals: dict[tuple[int, str], Value] = {}  # by the id of the namespace, and the name
        self.class_attributes: dict[tuple[type, str, type | None], Value] = {}
        self.ordinary: set[type] = set()  # the classes whose attributes are read in the usual way
        self.interpreted: set[FunctionType] = set()  # the functions that have no model
        self.keeps_helpers: dict[int, bool] = {}  # by id, whether a task overrides none of TrialEnv's helpers


class Heap:
    """One trace's view of the heap.

    Attributes:
        assumed: The paths of the values that were taken as they are now. `...` stands for all keys.
        loaded: The tag of each slot that was read.
        written: The last value written to each path.
        unit: The layer whose `new_trial` was entered last, among those that can fall back alone.
        copied_in: The units in which a copy stands in for a drawn part of the trial's own arrays.
        kept: The arrays and containers that have been loaded.
        windows: By id, what each placeholder for a list stands for.
        journal: That of the arm of a merged branch that is being traced.
    """

    t: Trace

    def __init__(self, plan: Plan, graph: Graph, row: int) -> None:
        self.plan, self.graph, self.row = plan, graph, row
        self.state, self.paths, self.cache = plan.state, plan.template.paths, plan.cache
        self.assumed: set[Path] = set()
        self.loaded: dict[Path, Tag] = {}
        self.written: dict[Path, Value] = {}
        self._read: dict[Path, Value] = {}  # the constants
        self._views: dict[int, tuple[dict[Value, Value], str]] = {}
        self._written_in: dict[Path, list[Hashable]] = {}
        self.unit = 0
        self.copied_in: set[int] = set()
        self._new: dict[int, object] = {}
        self._frozen: dict[int, object] = {}
        self.deques: dict[
            int, tuple[list[Value], int | None]
        ] = {}  # the lists that stand for one, and maxlen
        self.kept: dict[Path, Value] = {}
        self.grown_at: Source | None = None  # the last line that has changed a list among those
        self.windows: dict[int, tuple[list[Value], Window]] = {}
        self.journal: Journal | None = None
        self._aliases: dict[int, dict[int, Value]] = {}

    def is_output(self, path: Path) -> bool:
        return is_output(path) and path not in self.state.slots

    def born(self, value: Value) -> Value:
        """Note an object that has just been made, so that a merged branch need not undo its changes."""
        if self.journal:
            self.journal.born[id(value)] = value
        return value

    def before_change(self, value: Value) -> None:
        """Note that an array, a container, an instance or a cell is about to be changed in place."""
        value = root_of(value) if type(value) is np.ndarray else value
        if type(value) is list and any(value is each for each in self.kept.values()):
            self.grown_at = self.t.source()
        if self.journal and self.is_new(value):
            self.journal.note(value)
        if self.windows:
            self.open(value)
        for other in self._aliases.get(id(value), {}).values():
            if other is not value:
                self.t.spoil(other)

    def after_change(self, root: np.ndarray) -> None:
        """Note that an array has been."""

    def keep(self, value: Value) -> None:
        """Ask for a place in the state, if this array or container is the template's."""
        if (path := self.paths.get(id(value))) and type(value) in (list, dict, deque, np.ndarray):
            while isinstance(self.plan.template.get(path[:-1]), (list, tuple)):
                path = path[:-1]
            if not (path[1] in PERIOD_TABLES or path[1] in ("ob", "gt")):
                raise NotKept(path, is_in_place=True)

    def may_alias(self, merged: Value, *sources: Value) -> None:
        """Note that a new array, list or dict is in Python the same as one of these."""
        if not all(map(self.is_writable, sources)):
            self.freeze_shallow(merged)
        born = [each for each in sources if self.is_new(each)]
        group = {id(merged): merged}
        for each in born:
            group |= self._aliases.get(id(each), {id(each): each})
        self._aliases |= dict.fromkeys(group, group)

    def may_be_same(self, a: Value, b: Value) -> bool:
        """Whether two objects of the trace could be one in Python."""
        is_loaded = bool(self.kept) and all(type(each) in _CONTAINERS for each in (a, b))
        return id(b) in self._aliases.get(id(a), ()) or (
            is_loaded and (id(a) in self._frozen or id(b) in self._frozen)
        )

    def window(self, value: Value) -> Window | None:
        """Return what a list stands for, if its length differs between trials."""
        if id(value) not in self.windows:
            return None
        if self.journal:
            self.journal.note(value)
        return self.windows[id(value)][1]

    def placeholder_for(self, window: Window) -> list[Value]:
        placeholder = self.born([UNREAD] * concrete(window.length))
        self.windows[id(placeholder)] = placeholder, window
        return placeholder

    def open(self, value: Value) -> None:
        """Give a placeholder its items. It is an ordinary list from then on."""
        if window := self.window(value):
            value[:] = window.items()
            del self.windows[id(value)]

    def enter(self, function: FunctionType, stored: frozenset[str]) -> None:
        """Note a call of a function, which assigns to these attributes."""
        self.plan.stored_names.update(stored)
        if id(function) not in self._new and function not in self.cache.guarded:
            self.cache.guarded.add(function)
            if not is_stable(function.__globals__.get("__name__")):
                self.plan.guards.add_function(function)
                self.adopt(function.__kwdefaults__)

    def new(self, value: Value) -> Value:
        """Note an instance, function or cell that this trial made. Lists, dicts and arrays need no note."""
        self._new[id(value)] = value
        return self.born(value)

    def is_new(self, value: Value) -> bool:
        if isinstance(value, _CONTAINERS):
            return id(value) not in self.paths and id(value) not in self.cache.external
        return id(value) in self._new

    def is_period_table(self, value: Value) -> bool:
        """Whether this is `start_t` or its like, which also hold the periods of earlier trials."""
        path = self.paths.get(id(value), ())
        return len(path) == 2 and path[1] in PERIOD_TABLES

    def is_writable(self, value: Value) -> bool:
        if type(value) is np.ndarray:
            if not value.flags.writeable or not self.is_new(value):
                return False
            value = root_of(value)
        return self.is_new(value) and id(value) not in self._frozen

    def may_copy(self, arrays: Value) -> bool:
        """Whether a read-only copy may stand in for a drawn view of these arrays, which saves a branch."""
        roots = list(map(root_of, find(np.ndarray, arrays)))
        if any(map(self.is_writable, roots)):
            if self.unit in self.plan.keeps_views:
                return False
            self.copied_in.add(self.unit)
            self.assumed.add((self.unit, COPIES))
        self._frozen.update(zip(map(id, roots), roots, strict=True))  # a snapshot of them is in use
        return True

    def adopt(self, value: Value) -> Value:
        """Note that `value` comes from outside the trial."""
        kind: Value = type(value)
        if kind in MARKER_TYPES:
            raise Unplannable(MARKER_TYPES[kind])
        if kind not in _EXACT and is_users(kind):
            self.guard_protocols(kind)
        if isinstance(value, _CONTAINERS) and self.is_new(value):
            self.cache.external[id(value)] = value
            self.plan.guards.add(value)
            if isinstance(value, np.ndarray):
                self._mark_external(value)
            else:
                for item in value.values() if isinstance(value, dict) else value:
                    self.adopt(item)
        return value

    def guard_protocols(self, cls: type) -> None:
        if (cls, "protocols") not in self.cache.guarded:
            self.cache.guarded.add((cls, "protocols"))
            if issubclass(cls, _CONTAINERS):
                check_container.cache_clear()  # it may have gained a method since an earlier plan
            for base in filter(is_users, cls.__mro__):
                for name in _PROTOCOLS:
                    self.plan.guards.add_entry(base, name)

    def guard_hooks(self, cls: type, instances: Iterable[Value] = ()) -> None:
        """Guard what native code can run when it is given an enum's member or a named tuple."""
        if (cls, "hooks") in self.cache.guarded:
            return
        bases = [base for base in cls.__mro__ if is_users(base)]
        special = [item for base in bases for name, item in vars(base).items() if name[0] == name[-1] == "_"]
        hooks = [getattr(item, "__func__", item) for item in special]
        hooks = [hook for hook in hooks if type(hook) is FunctionType]
        for each in (*bases, *map(vars, instances)):
            self.plan.guards.add(each)
        for hook in hooks:
            self.plan.guards.add_function(hook)
        runs_own_code = any(is_users_function(hook) and hook.__name__ != "__init__" for hook in hooks)
        if runs_own_code and not guard_reachable(self.plan.guards, [cls, *instances], only_ours=False):
            raise Unplannable(
                f"the special methods of {cls.__name__} can reach objects whose changes the planner cannot "
                "see. Use numbers or text"
            )
        self.cache.guarded.add((cls, "hooks"))

    def _mark_external(self, array: np.ndarray) -> None:
        """Note that an array's memory, and the objects in it, outlive the trial."""
        self.cache.external[id(root_of(array))] = root_of(array)
        for item in array.ravel().tolist() if array.dtype.hasobject else ():
            self.adopt(item)

    def read_name(self, owner: type | Mapping[str, Value], name: str, stable: bool) -> Value:
        """Read a name from a class or from a dict of names."""
        value = (owner.__dict__ if isinstance(owner, type) else owner).get(name, MISSING)
        if not stable:
            self.plan.guards.add_entry(owner, name)
        return self.adopt(value)

    def read_global(self, function: FunctionType, name: str) -> Value:
        namespace = function.__globals__
        key = (id(namespace), name)
        if key not in self.cache.globals:
            stable = is_stable(namespace.get("__name__"))
            if (value := self.read_name(namespace, name, stable)) is MISSING:
                getattr(builtins, name)  # raises
                value = self.read_name(vars(builtins), name, stable)
            self.cache.globals[key] = value
        return self.cache.globals[key]

    def read_cell(self, cell: CellType) -> Value:
        if id(cell) in self._new:
            return cell.cell_contents
        self.plan.guards.add(cell)
        return self.adopt(cell.cell_contents)

    def write_cell(self, cell: CellType, value: Value) -> None:
        if id(cell) not in self._new:
            raise Unplannable("it assigns to a captured variable. Keep the value on self")
        self.before_change(cell)
        cell.cell_contents = value

    def read(self, container: Value, key: Value) -> Value:
        """Return an attribute of an instance, or an item of a dict or list; or MISSING."""
        owner = self.paths.get(id(container))
        if owner is None:
            if self.is_new(container) or isinstance(container, _CONTAINERS):
                if self.windows:
                    self.open(container)
                return get_from(container, key)
            self.plan.guards.add_field(container, "__dict__")
            self.plan.guards.add_field(container, "__class__")
            return self.read_name(getattr(container, "__dict__", {}), key, False)
        path = (*owner, key)
        if path in self.written:
            return self.written[path]
        if path in self._read:
            return self._read[path]
        if path in self.state.slots:
            return self.load(path)
        value = get_from(container, key)
        if path in self.state.lost:
            raise NotKept(path, is_in_place=False)
        if type(value) is deque:
            self.keep(value)
        may_change = key in self.plan.stored_names and type(value) in (int, float) and not is_output(path)
        if may_change and not self.plan.is_assumed(path) and not is_among(path, self.assumed):
            self.plan.add_slot(path)  # saves tracing this path again when the write comes
            return self.load(path)
        self.assumed.add(path)
        kind: Value = type(value)
        if kind is np.ndarray:
            self._mark_external(value)
        elif kind not in _EXACT and is_users(kind):
            self.adopt(value)
        self._read[path] = value
        return value

    def read_at(self, path: Path) -> Value:
        return self.read(self.plan.template.get(path[:-1]), path[-1])

    def load(self, path: Path) -> Value:
        if path in self.kept:
            return self.kept[path]
        slot = self.state.slots[path]
        tag, number = self.state.read(slot, self.row)
        if tag == LOST:
            raise NotKept(path, is_in_place=False)
        if slot.tag_place is None:
            self.assumed.add(path)
        else:
            self.graph.branch(self.graph.node(Op.LOAD, extra=slot.tag_place), slot.tags.index(tag))
        self.loaded[path] = tag
        if tag == ORIGINAL:
            if type(value := self.plan.template.get(path)) is deque:
                self.keep(value)
            return value
        if tag[0] == "kept":
            journal, self.journal = self.journal, None  # it is older than the arm
            self.kept[path], self.journal = kept_values.load(self.t, slot, tag, number), journal
            return self.kept[path]
        value = decode(tag, number, self.plan.template)
        return Reg(value, self.graph.node(Op.LOAD, extra=slot.place)) if tag[0] == "number" else value

    def write(self, container: Value, key: Value, value: Value) -> None:
        owner = self.paths.get(id(container))
        if owner is not None:
            self.written[*owner, key] = value
            self._written_in.setdefault(owner, []).append(key)
            if debug := self.graph.debug:
                debug.stores[*owner, key] = debug.source()
        elif not self.is_writable(container):
            raise Unplannable("it changes an object outside the task, such as a class or a global")
        else:
            self.before_change(container)
            items: Value = container if isinstance(container, (dict, list)) else vars(container)
            items[key] = value

    def written_entries(self, layer: Value) -> dict[Path, Value]:
        """Return what the trial has written into a layer's containers, by the attribute and the key."""
        number = self.paths[id(layer)][0]
        return {
            path[1:]: value for path, value in self.written.items() if len(path) == 3 and path[0] == number
        }

    def whole(self, container: Value) -> Value:
        """Return a list or dict with its present items: itself, or a snapshot if trials write to it."""
        check_container(type(container))  # type: ignore[arg-type]
        owner = self.paths.get(id(container))
        if owner is None or not isinstance(container, (list, dict)):
            if self.windows:
                self.open(container)
            return container
        if owner not in self.state.changed and owner not in self._written_in:
            self.assumed.add((*owner, ...))
            return container
        if isinstance(container, list):
            return self.freeze_shallow([self.read(container, i) for i in range(len(container))])
        self.assumed.add((*owner, KEYS))
        known = [path[-1] for path in (*self.state.slots, *self.state.lost) if path[:-1] == owner]
        keys = [*container, *self._written_in.get(owner, ()), *known]
        if len(set(keys)) > len(container) + 1:
            self.state.ordered.add(owner)
        items = {key: self.read(container, key) for key in keys}
        return self.freeze_shallow({key: item for key, item in items.items() if item is not MISSING})

    def check_key_orders(self) -> None:
        """End a trace. Where the order of added keys matters, all paths must add them in the same one."""
        orders = self.state.key_orders
        for owner, keys in self._written_in.items():
            orders.setdefault(owner, set()).add(tuple(dict.fromkeys(keys)))
        if any(len(orders.get(owner, ())) > 1 for owner in self.state.ordered):
            raise Unplannable(
                "it goes through a dict whose order of keys depends on earlier trials. Add them in __init__"
            )

    def view(self, mapping: dict[Value, Value], name: str) -> Value:
        """Return the "keys", "values" or "items" of a dict."""
        view = self.new(getattr(self.whole(mapping), name)())
        if id(mapping) in self.paths:
            self._views[id(view)] = mapping, name
        return view

    def items(self, container: Value) -> Iterator[Value]:
        """Iterate as Python does, which sees what is written on the way."""
        if id(container) in self._views:
            mapping, name = self._views[id(container)]
            keys = list(self.whole(mapping))
            values = (self.read(mapping, key) for key in keys)
            if name == "items":
                return zip(keys, values, strict=True)
            return iter(keys) if name == "keys" else values
        whole = self.whole(container)
        if whole is container or not isinstance(container, list):
            return iter(whole)
        return (self.read(container, i) for i in range(len(container)))

    def freeze_shallow(self, snapshot: Value) -> Value:
        self._frozen[id(snapshot)] = snapshot
        return snapshot
