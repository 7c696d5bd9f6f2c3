"""One run of `new_trial` under the interpreter: the meaning of Python's operators and statements."""

from __future__ import annotations

import enum
import operator
from collections import defaultdict
from types import FunctionType
from typing import TYPE_CHECKING

import numpy as np

from neurogym_fast._compiler.frontend import interpreter
from neurogym_fast._compiler.frontend.interpreter import Bound, Partial
from neurogym_fast._compiler.ir import Source
from neurogym_fast._compiler.tracer import array_building, arrays, functions, mixed, models, numeric, objects
from neurogym_fast._compiler.tracer.branches import Branches
from neurogym_fast._compiler.tracer.debug_info import DebugInfo, is_wanted, place_of, task_line
from neurogym_fast._compiler.tracer.graph import Graph, Unplannable, certain
from neurogym_fast._compiler.tracer.heap import Heap
from neurogym_fast._compiler.tracer.layouts import has_repeats
from neurogym_fast._compiler.tracer.methods import Method
from neurogym_fast._compiler.tracer.symbols import ARRAYS, Symbols
from neurogym_fast._compiler.tracer.values import (
    ATOMS,
    NUMBERS,
    Iter,
    Lazy,
    Mixed,
    Reg,
    Sym,
    Table,
    Unread,
    check_container,
    concrete,
    find,
)
from neurogym_fast._compiler.tracer.write_recorder import View
from neurogym_fast._template.template import MISSING

if TYPE_CHECKING:
    from neurogym_fast._compiler.frontend.interpreter import Frame
    from neurogym_fast._compiler.plan import Plan
    from neurogym_fast._compiler.tracer.contexts import Quiet
    from neurogym_fast._compiler.tracer.values import Function, Value

_SEQUENCES = (list, tuple)
_DICT_VIEWS: tuple[type, ...] = (type({}.keys()), type({}.values()), type({}.items()))
_COMPARISONS = (operator.lt, operator.le, operator.gt, operator.ge, operator.eq, operator.ne)
_RAISING = (operator.truediv, operator.floordiv, operator.mod)
_AUGMENTED = "add sub mul truediv floordiv mod pow and_ or_ xor lshift rshift matmul"
_IN_PLACE = {
    getattr(operator, name): getattr(operator, f"i{name.rstrip('_')}") for name in _AUGMENTED.split()
}


def _zeroed(index: Value) -> Value:
    if type(index) is tuple:
        return tuple(map(_zeroed, index))
    return Reg(index.value * 0, index.node, index.lookup) if type(index) is Reg else index


class Reached(Exception):
    """The trial has come to a task that only the Python loop can run."""


class Trace(Symbols):
    """The interpreter's state for one trial.

    Attributes:
        where: The line of the task's code at which the trace failed.
    """

    get_attribute = objects.get_attribute
    set_attribute = objects.set_attribute
    call = objects.call
    class_attribute = objects.class_attribute

    def __init__(self, plan: Plan, row: int, heap: type[Heap] = Heap) -> None:
        self.frames: list[Frame] = []  # the calls that are running, outermost first
        graph = Graph(plan.cache.constants, DebugInfo(self.frames) if is_wanted.get() else None)
        super().__init__(graph, heap(plan, graph, row))
        self.plan, self.cache, self.generators = plan, plan.cache, plan.generators
        self.heap.t, self.branches, self.instructions = self, Branches(self, plan.merged_rounds), 0
        self.quiet_blocks: list[Quiet] = []  # the with statements that it is inside
        self.period_bounds: dict[tuple[int, int], tuple[Value, Value]] = {}
        self.either_length: dict[int, Value] = {}  # by id, the tuples that stand for an `EitherLength`
        self.where = ""

    @property
    def unit(self) -> int:
        return self.heap.unit

    def visit(self, instance: Value, name: str) -> None:
        path = self.heap.paths.get(id(instance))
        if path is not None and len(path) == 1 and path[0] in self.plan.template.units:
            if path[0] in self.plan.looped:
                raise Reached
            if name == "new_trial":
                self.heap.unit = path[0]

    def source(self) -> Source | None:
        """Return the line of the task or the wrapper that is running."""
        return next(filter(None, map(task_line, reversed(self.frames))), None)

    def may_catch(self) -> bool:
        return any(frame.handler and task_line(frame) for frame in self.frames if frame.linked.handlers)

    def unpack(self, value: Value, count: int) -> list[Value]:
        if count == 4 and id(value) in self.either_length:
            return [*value[:2], value[2] if self.is_true(value[2]) else value[3], value[4]]
        return list(self.iterate(value))

    def note_failure(self, frame: Frame, error: Exception) -> None:
        if not hasattr(error, "_traced_at") and (source := task_line(frame)):
            self.where = place_of(source)
            error._traced_at = True  # type: ignore[attr-defined]

    def operate(self, function: Function, *args: Value) -> Value:
        kinds = {*map(type, args)}
        if kinds <= ATOMS:
            return self.apply(function, *args) if function in _RAISING else function(*args)
        if function in _RAISING and kinds & {Reg, Mixed} and self.may_catch():
            self._check_divisor(*args)
        if Mixed in kinds:
            if (result := mixed.calculate(self, function, args)) is not NotImplemented:
                return result
            return self.operate(function, *map(self.typed, args))
        may_join = function in (operator.add, operator.mul) and kinds & {list, tuple}
        if may_join and kinds <= {list, tuple, int, Table, Reg}:
            others = [self.typed(arg) for arg in args if type(arg) not in _SEQUENCES]
            allowed = (int, *_SEQUENCES) if find(ARRAYS, args) else (int,)
            if all(type(concrete(other)) in allowed for other in others):  # without looking inside
                return function(*(self.heap.whole(self.force(a) if isinstance(a, Sym) else a) for a in args))
        if function in _COMPARISONS and kinds in ({list}, {tuple}) and find(Reg, self.lift(args)):
            return self.call(models.compare, (function, *args), {})
        if function is operator.pow and not (type(args[1]) is int and args[1] == 2):
            numeric.refuse_reversed(self, args)
        if function is operator.or_ and kinds == {dict}:
            return self.as_dict(args[0]) | self.as_dict(args[1])
        if function in (operator.eq, operator.ne) and any(self._has_identity_only(arg) for arg in args):
            same = self.is_same(*args)
            return same if function is operator.eq else self.negate(same)
        if function in (operator.eq, operator.ne) and Reg in kinds and kinds & {str, type(None)}:
            return function(*concrete(args))  # no number equals these
        return self.wrap(numeric.calculate(self, function, *map(self.lift, args)))

    def _check_divisor(self, number: Value, divisor: Value) -> None:
        are_pythons = all(
            type(functions.sample(self, each)) in (bool, int, float) for each in (number, divisor)
        )
        if are_pythons and not self.is_true(divisor):
            raise certain(ZeroDivisionError("division by zero"))

    @staticmethod
    def _has_identity_only(value: Value) -> bool:
        return (
            hasattr(value, "__dict__") and not isinstance(value, type) and type(value).__eq__ is object.__eq__
        )

    def operate_in_place(self, function: Function, target: Value, value: Value) -> Value:
        if type(target) is Table and isinstance(self.typed(target).value, (list, dict, set)):
            target = self.force(target)
        if (
            isinstance(target, ARRAYS)
            and concrete(target).dtype == np.float64
            and function is not operator.pow
        ):
            value = mixed.as_floats(value) if type(value) is Mixed and np.ndim(concrete(target)) else value
        if isinstance(target, View):
            if (result := target.update(function, value)) is not NotImplemented:
                return result
            target = target.as_array()
        elif isinstance(target, Lazy):
            self.operate_in_place(function, target.as_array(), value)
            return target
        if type(target) is np.ndarray:
            if has_repeats(target):
                raise Unplannable("it changes an array whose elements share memory. Change a copy")
            result = self.operate(function, target, value)
            _IN_PLACE[function](target.copy(), concrete(self.lift(value)))  # raises what NumPy raises
            arrays.setitem(self, target, ..., result)
            return target
        if isinstance(target, (list, dict, set)):
            name = {operator.add: "extend", operator.or_: "update"}.get(function)
            name = name or f"__{_IN_PLACE[function].__name__}__"
            self.call(self.get_attribute(target, name), (value,), {})
            return target
        return self.operate(function, target, value)

    def negate(self, value: Value) -> Value:
        value = mixed.as_floats(value) if type(value) is Mixed else value
        if isinstance(value, Sym):
            return numeric.calculate(self, operator.not_, self.lift(value))
        return not self.is_true(value)

    def is_true(self, value: Value) -> bool:
        return bool(self.force(self.as_truth(value)))

    def as_truth(self, value: Value) -> Value:
        """Return whether a value that the task holds is true, as a lifted value."""
        if type(value) in ATOMS:
            return bool(value)
        if isinstance(value, (Sym, Lazy, np.ndarray, Mixed)):
            return self.condition(self.lift(mixed.as_floats(value)))
        if window := self.heap.window(value):
            return self.condition(window.length)
        if isinstance(value, (list, tuple, dict, set, frozenset, *_DICT_VIEWS)):
            return bool(self.heap.whole(value) if isinstance(value, dict) else value)
        for name in ("__bool__", "__len__"):
            if type(method := objects.class_attribute(self, type(value), name)) is FunctionType:
                return isinstance(value, (Bound, Partial, Iter, Method)) or self.is_true(
                    self.call(method, (value,), {})
                )
            if method is not MISSING and not isinstance(value, np.dtype):
                raise Unplannable(f"it tests the truth of a {type(value).__name__}")
        return True

    def is_same(self, a: Value, b: Value) -> Value:
        if a is b:
            return True
        if Mixed in (type(a), type(b)):
            return a is not None and b is not None and self.is_same(self.typed(a), self.typed(b))
        if Unread in (type(a), type(b)) or self.heap.may_be_same(a, b):
            raise Unplannable("it compares what it has kept with `is`")
        if type(a) is Table or type(b) is Table:
            if any(other is None or type(other) is bool for other in (a, b)):
                return self.apply(operator.is_, a, b)
            a, b = (self.force(item) if type(item) is Table else item for item in (a, b))
        kinds = {type(concrete(item)) if isinstance(item, (Sym, Lazy)) else type(item) for item in (a, b)}
        if len(kinds) > 1:
            return False
        if kinds == {bool}:
            return self.operate(operator.eq, a, b)
        is_picked = kinds == {np.ndarray} and not (a.flags.writeable and b.flags.writeable)
        if kinds & (NUMBERS | {np.str_}) or isinstance(a, Lazy) or isinstance(b, Lazy) or is_picked:
            raise Unplannable("it compares numbers or arrays with `is`. Use ==")
        return a is b

    def contains(self, container: Value, item: Value) -> Value:
        if self.heap.is_period_table(container):
            item = self.fixed(item)
        check_container(type(container))  # type: ignore[arg-type]
        if type(getattr(type(container), "__contains__", None)) is FunctionType and not isinstance(
            container, type
        ):
            return self.is_true(self.call(self.get_attribute(container, "__contains__"), (item,), {}))
        if isinstance(container, dict) and type(item) in ATOMS:
            return self.heap.read(container, item) is not MISSING
        if isinstance(container, (dict, *_DICT_VIEWS)) or type(container) is Iter:
            container = list(self.iterate(container))

        def lower(result: bool, container: Value, item: Value) -> Value:
            if type(concrete(self.typed(item))) not in NUMBERS or not np.size(concrete(container)):
                return None
            if find((np.float32, np.float16), concrete((container, item))):
                return None  # a Python number is compared with these in their precision
            members = numeric.as_array(
                self, list(container) if isinstance(container, (set, frozenset, range)) else container
            )
            if not self.lowerable(members) or np.ndim(concrete(members)) != 1:
                return None
            return numeric.lower_reduction(
                self, np.maximum, result, numeric.calculate(self, np.equal, members, item)
            )

        return self.compute(operator.contains, container, item, lower=lower)

    def as_dict(self, source: Value) -> dict[Value, Value]:
        source = self.force(source) if type(source) is Table else source
        if isinstance(source, dict):
            return self.heap.whole(source)
        return {self.fixed(key): value for key, value in map(self.iterate, self.iterate(source))}

    def iterate(self, items: Value) -> Iter:
        if type(items) is Iter:
            return items
        if isinstance(items, (Sym, Lazy, np.ndarray)):
            if type(items) is Table and not isinstance(self.typed(items).value, (list, tuple, str)):
                return self.iterate(self.force(items))
            count = self.fixed(self.call(len, (items,), {}))
            return Iter(self.get_item(items, i) for i in range(count))
        is_view = isinstance(items, _DICT_VIEWS) and self.heap.is_new(items)
        if is_view or isinstance(items, (list, tuple, dict, set, frozenset, range, str)):
            return Iter(self.heap.items(items))
        if type(items) is enum.EnumType:
            return Iter(iter(items))
        raise Unplannable(f"it iterates over a {type(items).__name__}. Use a list")

    def _usable(self, container: Value, key: Value) -> Value:
        """Return an index that the trace can use. Where the task may catch an IndexError, branch on that."""
        if type(key) not in (Reg, tuple) or not (self.graph.region.is_idle or self.may_catch()):
            return key
        if not isinstance(container, (list, tuple, *ARRAYS)) or not find(Reg, key):
            return key
        if type(key) is Reg and not self.graph.region.is_idle and isinstance(key.value, (int, np.integer)):
            count = self.call(len, (container,), {})
            below = self.operate(operator.lt, key, self.operate(operator.neg, count))
            if self.is_true(self.operate(operator.or_, below, self.operate(operator.ge, key, count))):
                raise certain(IndexError("index out of range"))
        try:
            (container.value if isinstance(container, Lazy) else container)[concrete(key)]
        except IndexError:
            self.graph.allow_guess()
            return _zeroed(key)
        return key

    def get_item(self, container: Value, key: Value) -> Value:
        key = self._usable(container, self.typed(key) if type(key) is Mixed else key)
        if isinstance(container, Lazy):
            return container.getitem(key)
        if window := self.heap.window(container):
            if (item := window.getitem(key)) is not NotImplemented:
                return self.heap.placeholder_for(item) if type(item) is type(window) else item
            self.heap.whole(container)
        if type(container) is np.ndarray:
            return arrays.getitem(self, container, key)
        if type(container) is Table and not self._is_data(container):
            container = self.force(container)
        if isinstance(container, Sym) or type(container) in ATOMS:
            if type(key) is Reg and not isinstance(concrete(self.typed(container)), dict):
                key = arrays.as_key(self, key, self.fixed(self.call(len, (container,), {})))
            return self.compute(operator.getitem, container, key)
        if type(container) is enum.EnumType:
            return self.compute(container.__members__.__getitem__, key)
        if container is np.r_ or container is np.c_:
            return array_building.side_by_side(self, container, key)
        if not isinstance(container, (list, tuple, dict)):
            return self.call(self.get_attribute(container, "__getitem__"), (key,), {})

        check_container(type(container))  # type: ignore[arg-type]
        key = self.fixed(key) if self.heap.is_period_table(container) else self.lift(key)
        if type(key) is tuple and find(Sym, key):
            key = self.apply(tuple, key)
        if isinstance(key, Sym) and (picked := arrays.pick(self, container, key)) is not NotImplemented:
            return picked
        key = self.force(key)
        if isinstance(container, tuple) or type(key) is slice:
            items = self.heap.whole(container)
            return self.heap.born(items[key]) if type(key) is slice else items[self._place(items, key)]
        if isinstance(container, list):
            key = self._place(container, key)
        value = self.heap.read(container, key)
        return self._missing(container, key) if value is MISSING else value

    @staticmethod
    def _place(items: Value, index: Value) -> int:
        try:
            return range(len(items))[index]
        except IndexError as error:
            raise certain(error) from None

    def _missing(self, mapping: Value, key: Value) -> Value:
        method = self.class_attribute(type(mapping), "__missing__")
        if type(method) is FunctionType:
            return interpreter.call(self, method, (mapping, key), {})
        if not isinstance(mapping, defaultdict) or mapping.default_factory is None:
            raise certain(KeyError(key))
        if id(mapping) in self.cache.external:
            self.plan.guards.add_field(mapping, "default_factory")
        self.set_item(mapping, key, value := self.call(mapping.default_factory, (), {}))
        return value

    def _is_data(self, table: Table) -> bool:
        try:
            return isinstance(self.lift(table), Sym)
        except Unplannable:
            return False

    def set_item(self, container: Value, key: Value, value: Value) -> None:
        container = self.force(container) if type(container) is Table else container
        check_container(type(container))  # type: ignore[arg-type]
        key = self._usable(container, self.typed(key) if type(key) is Mixed else key)
        if isinstance(container, list):
            self.heap.before_change(container)
        elif self.branches.merged and isinstance(container, ARRAYS) and concrete(container).dtype.kind == "f":
            value = mixed.as_floats(value)
        if isinstance(container, Lazy):
            arrays.check_overlap(self, container, key, value)
            container.setitem(key, value)
        elif type(container) is np.ndarray:
            arrays.check_overlap(self, container, key, value)
            arrays.setitem(self, container, key, value)
        elif isinstance(container, dict):
            self.heap.write(container, self.fixed(key), value)
        elif not isinstance(container, list):
            self.call(self.get_attribute(container, "__setitem__"), (key, value), {})
        elif type(key) is not slice:
            self.heap.write(container, range(len(container))[self.fixed(key)], value)
        else:
            self.heap.keep(container)
            key, items = self.fixed(key), list(self.iterate(value))
            places = range(*key.indices(len(container)))
            if len(places) != len(items):
                self._changeable(container)[key] = items
                return
            for place, item in zip(places, items, strict=True):
                self.heap.write(container, place, item)

    def delete_item(self, container: Value, key: Value) -> None:
        container = self.force(container) if type(container) is Table else container
        window = self.heap.window(container)
        if window and self.heap.is_writable(container) and window.pop(key) is not NotImplemented:
            return
        del self._changeable(container)[self.fixed(key)]

    def _changeable(self, container: Value) -> Value:
        self.heap.before_change(container)
        if not isinstance(container, (list, dict)) or not self.heap.is_writable(container):
            self.heap.keep(container)
            raise Unplannable("it changes the size of a container that is no part of one column's task alone")
        return container
