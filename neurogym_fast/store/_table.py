"""What is stored for each trial: its offset, its periods and its conditions.

A key of the trial dict can first appear, or change its type, in any shard. So each shard's table is kept
in a record of its own, and the arrays are written from those once all are known.
"""

import itertools
import json
import math
import re
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from neurogym_fast.store import _json
from neurogym_fast.store._chunks import CHUNK_BYTES, TEXT, Array, Joiner
from neurogym_fast.store._folder import Folder
from neurogym_fast.utils._file_names import unreserved

Table = dict[tuple[str, str], np.ndarray]
"""Columns by group and key. The groups are "lengths", "starts", "ends", "info", "json" and "missing"."""

_MOST_ROWS = 2**16
_LONGEST_NAME = 80


def table_of(packed: Any) -> Table:
    for keys in (packed.starts, packed.info):
        if len(set(map(str, keys))) < len(keys):
            raise ValueError(f"A store keeps names as text, so {list(keys)} must differ as text.")
    table: Table = {("lengths", ""): np.asarray(packed.lengths)}
    for group in ("starts", "ends"):
        table |= {(group, str(name)): rows.astype(np.int32) for name, rows in getattr(packed, group).items()}
    for key, column in packed.info.items():
        missing = np.asarray(np.ma.getmaskarray(column).any(axis=tuple(range(1, column.ndim))))
        values = np.array(np.ma.getdata(column))
        values[missing] = np.zeros((), values.dtype)
        if values.dtype == object and all(type(value) is str for value in values[~missing].flat):
            values[missing] = ""
            values = values.astype(str)
        if values.size and values.dtype.kind in "biufcU" and values.dtype.char not in "gG":
            table["info", str(key)] = values
        else:
            table["json", str(key)] = _json.as_texts(values)
        if missing.any():
            table["missing", str(key)] = missing
    return table


def pack(table: Table) -> bytes:
    header = [[*name, rows.dtype.str, rows.shape] for name, rows in table.items()]
    return b"".join([json.dumps(header).encode(), b"\n", *(rows.tobytes() for rows in table.values())])


def unpack(content: bytes) -> Table:
    table, position = {}, content.index(b"\n") + 1
    for group, key, dtype, shape in json.loads(content[:position]):
        rows = table[group, key] = np.frombuffer(content, dtype, math.prod(shape), position).reshape(shape)
        position += rows.nbytes
    return table


def _types(tables: Iterator[Table]) -> dict[tuple[str, str], tuple[str, tuple[int, ...]]]:
    """Return each column's dtype and row shape, such that it holds the values of all shards."""
    seen: dict[tuple[str, str], set[tuple[np.dtype, tuple[int, ...]]]] = {}
    everywhere: set[str] | None = None
    for table in tables:
        for name, rows in table.items():
            seen.setdefault(name, set()).add((rows.dtype, rows.shape[1:]))
        keys = {key for group, key in table if group in ("info", "json")}
        everywhere = keys if everywhere is None else everywhere & keys
    types: dict[tuple[str, str], tuple[str, tuple[int, ...]]] = {}
    for (group, key), found in seen.items():
        dtypes, shapes = {dtype for dtype, _ in found}, {shape for _, shape in found}
        is_text = {dtype.kind == "U" for dtype in dtypes}
        if group in ("info", "json") and (("json", key) in seen or len(shapes) > 1 or len(is_text) > 1):
            types["json", key] = TEXT, ()
        elif group != "lengths":
            dtype = TEXT if is_text.pop() else np.result_type(*dtypes).newbyteorder("<").str
            types[group, key] = dtype, shapes.pop()
        if group in ("info", "json") and key not in (everywhere or ()):
            types["missing", key] = np.dtype(bool).str, ()
    return types


def _column(table: Table, group: str, key: str, array: Array) -> np.ndarray:
    shape = (len(table["lengths", ""]), *array.row_shape)
    dtype = object if array.dtype == TEXT else array.dtype
    if (group, key) in table:
        rows = table[group, key]
        return (_json.strict(rows) if group == "json" else rows).astype(dtype, copy=False)
    if group == "json" and ("info", key) in table:
        return _json.strict(_json.as_texts(table["info", key])).astype(dtype)
    if group == "missing":
        return np.full(shape, ("info", key) not in table and ("json", key) not in table)
    return np.full(shape, {"info": "" if array.dtype == TEXT else 0, "json": "null"}.get(group, -1), dtype)


def _file_names(keys: list[str]) -> dict[str, str]:
    """Give each key a name that is safe and distinct on any file system. Keys that are safe choose first."""
    wanted = {
        key: unreserved(re.sub(r"[^A-Za-z0-9_-]", "_", key).lstrip("_")[:_LONGEST_NAME] or "key")
        for key in keys
    }
    names: dict[str, str] = {}
    taken: set[str] = set()
    in_demand = {name.lower() for name in wanted.values()}
    for key in sorted(wanted, key=lambda key: wanted[key] != key):
        name = wanted[key]
        if name.lower() in taken:
            numbered = (f"{wanted[key]}_{number}" for number in itertools.count(len(taken)))
            name = next(each for each in numbered if each.lower() not in in_demand)
            in_demand.add(name.lower())
        taken.add(name.lower())
        names[key] = name
    return names


def small_array(path: str, dtype: str, row_shape: tuple[int, ...], length: int) -> Array:
    array = Array(path, dtype, row_shape, 1)
    return array._replace(rows=max(1, min(length, _MOST_ROWS, CHUNK_BYTES // array.row_bytes)))


def write_tables(
    folder: Folder, tables: Callable[[], Iterator[Table]], trials: int
) -> dict[tuple[str, str], Joiner]:
    """Write `offsets` and the columns, from the tables of all shards. `tables` is called twice."""
    types = _types(tables())
    periods = _file_names([key for group, key in types if group in ("starts", "ends")])
    conditions = _file_names([key for group, key in types if group in ("info", "json")])
    columns = {}
    for (group, key), (dtype, shape) in types.items():
        name = (periods if group in ("starts", "ends") else conditions)[key]
        path = f"{'info' if group == 'json' else group}/{name}"
        columns[group, key] = Joiner(small_array(path, dtype, shape, trials), folder)

    offsets, steps = Joiner(small_array("offsets", "<i8", (), trials + 1), folder), 0
    offsets.append(np.zeros(1, np.int64))
    for table in tables():
        ends = steps + np.cumsum(table["lengths", ""], dtype=np.int64)
        offsets.append(ends)
        steps = int(ends[-1])
        for (group, key), joiner in columns.items():
            joiner.append(_column(table, group, key, joiner.array))
    return {("offsets", ""): offsets, **columns}
