"""Indexing of arrays whose shape is fixed on a path, and of lists and dicts by drawn values."""

import math
import operator
from functools import partial

import numpy as np

from neurogym_fast._compiler.kept import is_constant
from neurogym_fast._compiler.tracer import mixed, numeric
from neurogym_fast._compiler.tracer.graph import CHANGE, Aliased, Unplannable
from neurogym_fast._compiler.tracer.layouts import positions_in, reads_before_writing, root_of
from neurogym_fast._compiler.tracer.symbols import LARGE_TABLE, Symbols
from neurogym_fast._compiler.tracer.values import (
    Lazy,
    Reg,
    Sym,
    Table,
    Value,
    concrete,
    find,
    is_numeric,
    possible,
    shape_of,
    signature,
)
from neurogym_fast._runtime.program import Op
from neurogym_fast._template.template import MISSING

_MOST_ROWS, _NARROWEST_ROW = 256, 3


def _parts(index: Value) -> tuple[Value, ...]:
    return index if type(index) is tuple else (index,)


def as_key(s: Symbols, position: Value, length: int) -> Value:
    """Return an integer Reg that indexes `length` items as a table. Other values stay as they are."""
    if type(position) is not Reg or not isinstance(position.value, (int, np.integer)) or length > LARGE_TABLE:
        return position
    if type(position.value) is bool:
        return s.table(s.node(position), position.value, [False, True])
    position = numeric.index(s, Op.WRAP, position, length)
    return s.table(s.node(position), position.value, range(length))


def select(s: Symbols, array: Value, index: Value) -> Value:
    """Return `array[index]` for lifted values."""
    shape = shape_of(array)
    if shape and not isinstance(array, Reg):
        if type(index) is tuple and index and type(index[0]) is Reg and type(index[0].value) is not bool:
            index = (as_key(s, index[0], shape[0]), *index[1:])
        elif type(index) is Reg and type(index.value) is not bool:
            index = as_key(s, index, shape[0])
    return s.apply(operator.getitem, array, index, lower=partial(_lower_select, s))


def _lower_select(s: Symbols, result: Value, array: Value, index: Value) -> Value:
    shape = shape_of(array)
    if type(index) is Reg and _picks_rows(shape, index.value) and s.lowerable(array):
        table, rows = s.node(array), s.node(numeric.index(s, Op.WRAP, index, shape[0]))
        row = partial(s.graph.node, Op.ROW, table, n=table.n // shape[0], extra=shape[0])
        return Reg(result, s.graph.join([row(s.graph.part(rows, i, 1)) for i in range(rows.n)]))
    positions = _positions(s, shape, index)
    return None if positions is None else s.take(array, positions)


def _picks_rows(shape: tuple[int, ...], index: Value) -> bool:
    """Whether copying whole rows, as for `np.eye(n)[letters]`, is quicker than finding each element."""
    is_integer = np.asarray(index).dtype.kind in "iu"
    return is_integer and 0 < np.size(index) <= _MOST_ROWS and math.prod(shape[1:]) >= _NARROWEST_ROW


def _without_mask(s: Symbols, item: Value) -> list[Value]:
    """Return the arrays of integers that select what a drawn mask does. Other items stay as they are."""
    if (
        type(item) is not Reg
        or numeric.dtype_of(item).kind != "b"
        or not shape_of(item)
        or not item.value.size
    ):
        return [item]
    return list(unravelled(s, numeric.true_places(s, item), item.value.shape))


def unravelled(s: Symbols, places: Value, shape: tuple[int, ...]) -> tuple[Value, ...]:
    if len(shape) == 1:
        return (places,)
    return tuple(s.take(axis.copy(), places) for axis in np.indices(shape).reshape(len(shape), -1))


def _positions(s: Symbols, shape: tuple[int, ...], index: Value) -> Value:
    """Return the flat positions that a lifted index selects, or None if their number can differ."""
    items = [numeric.operand(s, item) for item in _parts(index)]
    grid = np.arange(np.prod(shape, dtype=int)).reshape(shape)
    items = [part for item in items for part in _without_mask(s, item)]
    real = [item for item in items if item is not None and item is not ...]
    if not find(Sym, items):
        return grid[tuple(items)]
    if any(find(Sym, i) if type(i) is slice else numeric.dtype_of(i).kind not in "iu" for i in real):
        return None
    if len(shape) == len(items) == 1:
        return numeric.index(s, Op.WRAP, items[0], shape[0])

    at_zero = [np.zeros_like(item.value) if isinstance(item, Sym) else item for item in items]
    positions, axis = grid[tuple(at_zero)], 0
    for i, item in enumerate(items):
        if isinstance(item, Sym):
            # Index a grid of this item's element numbers, to learn where NumPy puts each of them.
            count = np.size(item.value)
            numbers = np.arange(count).reshape([-1 if d == axis else 1 for d in range(len(shape))])
            numbers = np.broadcast_to(numbers, (*shape[:axis], count, *shape[axis + 1 :]))
            own = np.arange(count).reshape(np.shape(item.value))
            place = s.take(
                numeric.index(s, Op.WRAP, item, shape[axis]), numbers[(*at_zero[:i], own, *at_zero[i + 1 :])]
            )
            step = numeric.calculate(s, operator.mul, place, int(np.prod(shape[axis + 1 :])))
            positions = numeric.calculate(s, operator.add, positions, step)
        axis += len(shape) - len(real) if item is ... else item is not None
    return positions


def getitem(s: Symbols, array: np.ndarray, index: Value) -> Value:
    index = s.typed_index(s.lift(index))
    result = array[concrete(index)]
    is_view = type(result) is np.ndarray and root_of(result) is root_of(array)
    is_cut = any(type(item) is slice and find(Sym, item) for item in _parts(index))
    if is_view and (
        not find(Sym, index) or (is_cut and s.heap.is_writable(array)) or not s.heap.may_copy(array)
    ):
        return array[s.force(index)]
    picked = select(s, s.lift(array), index)
    return s.stand_in(picked, result) if is_view else s.wrap(picked)


def check_overlap(s: Symbols, array: Value, index: Value, value: Value) -> None:
    """Refuse `array[index] = value` where NumPy reads elements that it has just written.

    It copies an overlapping source first, except under a mask and along a single axis.
    """
    whole, source = concrete(array), concrete(value)
    if type(whole) is not np.ndarray:
        return
    root = root_of(whole)
    masks = [item for item in find(np.ndarray, concrete(index)) if item.dtype == bool]
    if any(root_of(mask) is root and mask is not whole for mask in masks):
        raise Unplannable("it assigns under a mask that is a view of the same array. Copy the mask")
    if type(source) is not np.ndarray or root_of(source) is not root or not source.ndim:
        return
    index = s.typed_index(s.lift(index))
    for item in _parts(index):
        if type(concrete(item)) is slice:
            s.force(item.step if type(item) is slice else item)
    target = whole[concrete(index)]
    is_view = type(target) is np.ndarray and root_of(target) is root
    if np.ndim(target) != 1 or (target.strides == source.strides[-1:] if is_view else not masks):
        return
    if np.size(concrete(s.lift(value))) < 2:
        return
    for each in find(Lazy, (array, value)):
        each.as_array()
    index = s.force(index)
    if not reads_before_writing(lambda own, other: operator.setitem(own, index, other), whole, source):
        raise Unplannable("it assigns a part of an array to a part that overlaps it. Assign a copy()")


def setitem(s: Symbols, array: np.ndarray, index: Value, value: Value) -> None:
    s.heap.before_change(array)
    if not s.heap.is_writable(array):
        s.heap.keep(root_of(array))
        failure = Aliased if s.heap.copied_in else Unplannable
        raise failure("it changes an array that outlives the trial, or a part of one. Change a copy")
    root, index, value = root_of(array), s.typed_index(s.lift(index)), s.lift(value)
    content = s.content(root)
    if content is root and not find(Sym, (index, value)):
        array[index] = value
        s.heap.after_change(root)
        return
    array.copy()[concrete(index)] = concrete(value)  # raises what NumPy raises
    value = numeric.cast(s, value, root.dtype)
    is_mask = isinstance(index, Sym) and numeric.dtype_of(s.typed(index)).kind == "b"
    if is_mask and np.size(concrete(value)) == 1:
        shape = np.shape(index.value) + (1,) * (array.ndim - np.ndim(index.value))
        mask = s.take(index, np.arange(np.size(index.value)).reshape(shape))
        value = s.apply(
            np.where, mask, s.take(value, 0), s.lift(array), lower=partial(numeric.lower_where, s)
        )
        index = ...
    positions = s.typed(select(s, positions_in(array, root), index))
    s.store(root, changed(s, content, positions, value))
    s.heap.after_change(root)


def changed(s: Symbols, content: Value, positions: Value, value: Value) -> Value:
    """Return a copy of a lifted array with `value`, of its dtype, at flat `positions`."""

    def change(content: np.ndarray, positions: Value, value: np.ndarray) -> np.ndarray:
        copy = content.copy()
        copy.reshape(-1)[positions] = value if np.ndim(positions) else value.reshape(())
        return copy

    def lower(result: np.ndarray, content: Value, positions: Value, value: Value) -> Reg | None:
        if not all(s.lowerable(item) for item in (content, positions, value)):
            return None
        values = numeric.broadcast(s, value, shape_of(positions))
        flat = () if isinstance(positions, Sym) else np.ravel(positions).tolist()
        if flat and flat == list(range(flat[0], flat[0] + len(flat))):
            return Reg(result, s.graph.replaced(s.node(content), flat[0], values))
        return Reg(result, s.graph.node(CHANGE, s.node(content), values, s.node(positions), n=result.size))

    return s.apply(change, content, positions, value, lower=lower)


def pick(s: Symbols, container: Value, key: Value) -> Value:
    """Return the item of a list, tuple or dict at a drawn key, or NotImplemented if that takes a branch."""
    if isinstance(container, dict) and type(key) is Table and all(map(is_constant, key.entries)):
        items = {each: s.heap.read(container, each) for each in key.entries}  # its order does not matter
        if hasattr(container, "__missing__") and any(each is MISSING for each in items.values()):
            return NotImplemented
        items = {each: item for each, item in items.items() if item is not MISSING}
    else:
        items = s.heap.whole(container)
        key = key if isinstance(items, dict) else as_key(s, key, len(items))
    if type(key) is not Table or not items:
        return NotImplemented
    candidates = list(items.values() if isinstance(items, dict) else items)
    if any(np.ndim(lazy.value) for lazy in find(Lazy, candidates)):
        return NotImplemented  # arrays that are being filled
    try:
        lifted = [s.lift(item) for item in candidates]
    except Unplannable:
        return NotImplemented
    numbers = {key: i for i, key in enumerate(items)} if isinstance(items, dict) else range(len(items))
    number = s.apply(numbers.__getitem__, key)
    own = candidates[concrete(number)]
    if not find(Sym, lifted):
        pairs = zip(lifted, candidates, strict=True)
        if any(new is not old and isinstance(old, (list, dict, tuple)) for new, old in pairs):
            return NotImplemented
        if not s.heap.may_copy(candidates):
            return NotImplemented
        return _picked(s, s.apply(lifted.__getitem__, number), own)
    options = [entry for item in lifted for entry in possible(item)]
    if all(map(is_constant, options)) and not (len({*map(type, options)}) == 1 and is_numeric(options[0])):
        return _pick_among_few(s, lifted, number)
    values = [concrete(s.typed(item)) for item in lifted]
    if len({signature(value) for value in values}) > 1 or not is_numeric(values[0]):
        return NotImplemented
    if not s.heap.may_copy(candidates):
        return NotImplemented
    rows = s.graph.join([s.node(item) for item in lifted])
    node = s.graph.node(Op.ROW, rows, s.node(number), n=np.size(values[0]), extra=len(values))
    return _picked(s, Reg(values[concrete(number)], node), own)


def _pick_among_few(s: Symbols, items: list[Value], number: Value) -> Value:
    """Return one of some tables and constants, such as a shuffled list of text has."""
    if len(entries := mixed.distinct(*items)) > LARGE_TABLE:
        return NotImplemented
    positions = [mixed.position_in(s, entries, item) for item in items]
    node = s.graph.node(Op.ROW, s.graph.join([*map(s.node, positions)]), s.node(number), extra=len(items))
    return s.table(node, concrete(positions[concrete(number)]), entries)


def _picked(s: Symbols, value: Value, own: Value) -> Value:
    """Return a lifted item for the task to hold. `own` is the one that the traced trial has picked."""
    if type(concrete(value)) is not np.ndarray:
        return value
    return s.stand_in(value, own if type(own) is np.ndarray else concrete(value))
