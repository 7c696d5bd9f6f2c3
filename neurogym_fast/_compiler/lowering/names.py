"""The names that a task's code has for the values of a path. Nothing here changes the path."""

from collections.abc import Iterator
from types import CellType

import numpy as np

from neurogym_fast._compiler import ir
from neurogym_fast._compiler.tracer.debug_info import DebugInfo
from neurogym_fast._compiler.tracer.new_trial import TracedTrial
from neurogym_fast._compiler.tracer.trace import Trace
from neurogym_fast._compiler.tracer.values import NUMBERS, Reg, Table, Value, is_numeric, possible

_EMPTY_CELL: Value = CellType()  # it is less than any other, whatever that holds
_SUFFIXES = {"_duration": "ms", "end_ind": "stop", "start_ind": "start"}


def names_of(t: Trace, debug: DebugInfo, trial: TracedTrial) -> ir.Names:
    """Call this when the path is scheduled."""
    tables = t.heap.written_entries(trial.task)
    named = [*(trial.result.items() if type(trial.result) is dict else ()), *_variables(debug)]
    for wanted, suffix in _SUFFIXES.items():
        named += [
            (f"{period}_{suffix}", value) for (table, period), value in tables.items() if table == wanted
        ]
    found = [(name, _operand(t, value)) for name, value in named]
    for name, value in named:
        if type(value) is Table and len(value.keys) == 1:
            is_key = all(type(entry) is int and entry == i for i, entry in enumerate(value.entries))
            found.append((name if is_key else f"{name}_index", value.keys[0].node.operand))
    return ir.Names(
        [(name, place) for name, place in found if type(place) is ir.Registers and type(name) is str],
        {
            period: (_operand(t, start), _operand(t, tables.get(("end_ind", period))))
            for (table, period), start in tables.items()
            if table == "start_ind"
        },
    )


def _variables(debug: DebugInfo) -> Iterator[tuple[str, Value]]:
    """Yield the last value of each variable, in an order that is the same in all versions of Python."""
    for frame in debug.frames:
        if not frame.code.co_name.startswith("<"):  # some versions inline comprehensions
            names = dict.fromkeys(frame.code.co_varnames + frame.code.co_cellvars)
            for name, value in sorted(zip(names, frame.variables, strict=False)):
                is_filled = type(value) is CellType and value > _EMPTY_CELL
                yield name, value.cell_contents if is_filled else value


def _operand(t: Trace, value: Value) -> ir.Operand | None:
    """Return where the path has a value, or None if it does not compute it."""
    value = t.content(value) if type(value) is np.ndarray else t.settled(value)
    if type(value) is Reg:
        return value.node.operand if value.node else None
    if all(type(entry) in NUMBERS and is_numeric(entry) for entry in possible(value)):
        return t.node(value).operand
    return None
