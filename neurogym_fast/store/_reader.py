"""Reading a store."""

import copy
import os
from collections.abc import Callable, Iterator
from functools import lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from neurogym_fast._base.errors import check_count, check_fits
from neurogym_fast._datasets import tables
from neurogym_fast._datasets.grouping import positions_of
from neurogym_fast._datasets.packed import PackedTrials
from neurogym_fast._datasets.responses import checked_outputs
from neurogym_fast._datasets.trial_batch import TrialBatch
from neurogym_fast.store import _json, _manifest
from neurogym_fast.store._chunks import TEXT, Array, checksum
from neurogym_fast.store._folder import StoreError

if TYPE_CHECKING:
    import pandas  # type: ignore[import-untyped]
    import xarray

_BLOCK_BYTES, _BUFFER_BYTES = 2**21, 2**26
_CHUNKS_KEPT = 8  # for each array


def open_dataset(path: str | os.PathLike[str]) -> "StoredDataset":
    """Open a finished store that `generate` wrote. This changes nothing, and runs no code from the store."""
    return StoredDataset(path)


def _joined(parts: list[tables.Columns]) -> tables.Columns:
    return {name: np.ma.concatenate([part[name] for part in parts]) for name in parts[0]}


class _Column:
    """One array of a store. Every chunk is checked as it is read."""

    def __init__(self, root: Path, entry: dict[str, Any], checksums: Any) -> None:
        self.array = Array(entry["path"], entry["dtype"], tuple(entry["row_shape"]), entry["rows"])
        self.root, self.entry, self.chunks = root, entry, self.array.chunks_in(entry["length"])
        self.checksums = checksums[: self.chunks]
        self.chunk = lru_cache(_CHUNKS_KEPT)(partial(self.array.read, root))

    def take(self, rows: np.ndarray) -> np.ndarray:
        """Return copies of these rows. It is quickest when they ascend."""
        is_text = self.array.dtype == TEXT
        found = np.empty((len(rows), *self.array.row_shape), object if is_text else self.array.dtype)
        chunks, within = np.divmod(rows, self.array.rows)
        edges = [*np.flatnonzero(np.diff(chunks, prepend=-1)).tolist(), len(rows)]
        for start, stop in zip(edges, edges[1:], strict=False):
            index = int(chunks[start])
            self.chunk(index, self.checksums[index]).take(within[start:stop], 0, found[start:stop], "clip")
        return found

    def faults(self) -> Iterator[str]:
        metadata = self.root / self.array.path / _manifest.METADATA
        if not metadata.is_file() or checksum(metadata.read_bytes()) != self.entry["metadata_checksum"]:
            yield f"{metadata} is missing or damaged."
        for index, expected in enumerate(self.checksums):
            try:
                self.array.read(self.root, index, expected)
            except StoreError as error:
                yield str(error)


class StoredDataset:
    """The trials of a store. Indexing with a number, a slice, positions or a mask gives a `TrialBatch`.

    Every batch has all periods and keys of the store. Reading a damaged or missing chunk raises `StoreError`.

    Attributes:
        path: The store's folder.
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).expanduser().absolute()
        self._attributes = attributes = _manifest.read(self.path)
        if not attributes["complete"]:
            raise StoreError(f"{self.path} is unfinished. Run the same `generate` command to resume it.")
        *entries, last = attributes["arrays"]
        index = _Column(self.path, last, [attributes["checksum"]])
        self._columns, checksums = {("checksums", ""): index}, index.take(np.arange(last["length"]))
        for entry in entries:
            column = self._columns[entry["group"], entry["key"]] = _Column(self.path, entry, checksums)
            checksums = checksums[column.chunks :]

    def __reduce__(self) -> Any:
        return StoredDataset, (self.path,)

    def __len__(self) -> int:
        return self._attributes["trials"]

    def __repr__(self) -> str:
        return f"<StoredDataset of {len(self):,} trials of {self._attributes['task']} at {self.path}>"

    @property
    def metadata(self) -> dict[str, Any]:
        """The task, arguments, seed, trials, steps, dt, package_version and format_version."""
        keys = "task", "arguments", "seed", "trials", "steps", "dt", "package_version", "format_version"
        return {key: copy.deepcopy(self._attributes[key]) for key in keys}

    def __getitem__(self, index: Any) -> TrialBatch:
        wanted, order = np.unique(positions_of(index, len(self), "store"), return_inverse=True)
        packed = self._read(wanted)
        is_in_order = np.array_equal(order, np.arange(len(order)))
        return (packed if is_in_order else packed.take(order)).padded(channels=self._channels)

    def to_pandas(
        self,
        outputs: Any = None,
        period: str | None = None,
        *,
        threshold: float | None = None,
        since: str | None = None,
    ) -> "pandas.DataFrame":
        """Return a row for each trial, as `TrialBatch.to_pandas` does. The steps are read in parts.

        Args:
            outputs: A function that gives a model's outputs for a `TrialBatch`, or those for `store[:]`.
        """
        tables.library("pandas")
        lengths = self._lengths()
        check_fits(len(self) * 16 * len(self._columns), "This table", "Convert a slice of the store.")
        if outputs is not None and not callable(outputs):
            outputs = checked_outputs(outputs, (int(lengths.max()), len(self)), batch_first=False)
        step_bytes = sum(self._columns[name, ""].array.row_bytes for name in ("ob", "gt"))
        size = max(1, _BUFFER_BYTES // (step_bytes * int(lengths.max())))
        parts, info = [], []
        for first in range(0, len(self), size):
            packed = self._read(np.arange(first, min(first + size, len(self))), with_inputs=callable(outputs))
            batch = packed.padded(channels=self._channels)
            if callable(outputs):
                own = outputs(batch)
            else:
                own = None if outputs is None else outputs[: len(batch.gt), first : first + size]
            parts.append(tables.trial_columns(batch, own, period, threshold, since))
            info.append(packed.info)
        return tables.as_frame(_joined(info), _joined(parts), len(self))

    def to_xarray(self, **activity: Any) -> "xarray.Dataset":
        """Return `store[:].to_xarray(**activity)`, which holds all trials in memory."""
        tables.library("xarray")
        step_bytes = sum(self._columns[name, ""].array.row_bytes for name in ("ob", "gt"))
        padded = len(self) * int(self._lengths().max()) * step_bytes
        check_fits(2 * padded, "Converting this store", "Convert a slice, or use xarray.open_zarr.")
        return self[:].to_xarray(**activity)

    def _lengths(self) -> np.ndarray:
        return np.diff(self._columns["offsets", ""].take(np.arange(len(self) + 1)))

    @property
    def _channels(self) -> tuple[str, ...]:
        return tuple(self._columns["ob", ""].entry.get("channels", ()))

    def _read(self, trials: np.ndarray, with_inputs: bool = True) -> PackedTrials:
        columns = self._columns
        first = columns["offsets", ""].take(trials)
        lengths = columns["offsets", ""].take(trials + 1) - first
        steps = np.repeat(first - (np.cumsum(lengths) - lengths), lengths) + np.arange(lengths.sum())
        found: dict[str, dict[str, Any]] = {"starts": {}, "ends": {}, "info": {}}
        for (group, key), column in columns.items():
            if group in ("starts", "ends"):
                found[group][key] = column.take(trials).astype(np.int64)
            elif group in ("info", "json"):
                found["info"][key] = self._info(group, key, trials)
        ob = columns["ob", ""].take(steps) if with_inputs else np.empty((len(steps), 0))
        gt = columns["gt", ""].take(steps)
        return PackedTrials(ob, gt, lengths, **found, dt=self._attributes["dt"])

    def _info(self, group: str, key: str, trials: np.ndarray) -> np.ndarray:
        """Return what `TrialBatch.info` holds for one key."""
        values = self._columns[group, key].take(trials)
        if group == "json":
            values = np.fromiter(
                _json.parsed(values, self._attributes["format_version"]), object, len(values)
            )
        elif values.dtype == object:
            values = values.astype(str)
        missing = np.zeros(values.shape, bool)
        if ("missing", key) in self._columns:
            missing[self._columns["missing", key].take(trials)] = True
        return np.ma.MaskedArray(values, missing)

    def batches(
        self,
        batch_size: int,
        *,
        shuffle: bool = True,
        seed: int | None = None,
        batch_first: bool = False,
        length: int | None = None,
        drop_last: bool = False,
    ) -> Iterator[TrialBatch]:
        """Return the batches of one epoch, which has each trial once.

        Args:
            batch_size: The trials in a batch.
            shuffle: Read blocks of about 2 MB in random order, and mix the trials within about 64 MB of them.
            seed: Fixes the order. With None, each epoch has its own.
            batch_first: Put trials on the first axis and steps on the second, in place of the reverse.
            length: Pad to this many steps, and not to the batch's longest trial. A longer one is an error.
            drop_last: Leave out a last batch that has fewer trials.
        """
        size = check_count("batch_size", batch_size)
        length = None if length is None else check_count("length", length)
        rng = np.random.default_rng(None if seed is None else check_count("seed", seed, minimum=0))
        mix: Callable[[int], np.ndarray] = rng.permutation if shuffle else np.arange
        epoch = self._epoch(size, mix, drop_last)
        return (packed.padded(batch_first, length, self._channels) for packed in epoch)

    def _epoch(self, size: int, mix: Callable[[int], np.ndarray], drop_last: bool) -> Iterator[PackedTrials]:
        total = sum(each.array.row_bytes * each.entry["length"] for each in self._columns.values())
        block = max(1, _BLOCK_BYTES * len(self) // total)
        buffer = max(1, _BUFFER_BYTES * len(self) // total // size) * size
        waiting = np.zeros(0, np.int64)
        blocks = mix(-(-len(self) // block)) * block
        for number, start in enumerate(blocks, 1):
            waiting = np.concatenate([waiting, np.arange(start, min(start + block, len(self)))])
            while len(waiting) >= (1 if number == len(blocks) else buffer):
                packed, waiting = self._read(np.sort(waiting[:buffer])), waiting[buffer:]
                order = mix(len(packed))
                for first in range(0, len(order) - (size - 1 if drop_last else 0), size):
                    yield packed.take(order[first : first + size])
                del packed

    def verify(self) -> None:
        """Read every file, and raise `StoreError` if any is missing or not as it was written."""
        faults = [fault for column in self._columns.values() for fault in column.faults()]
        for group in _manifest.GROUPS:
            path = self.path / group / _manifest.METADATA
            if not path.is_file() or path.read_bytes() != _manifest.group_metadata({}):
                faults.append(f"{path} is missing or damaged.")
        if faults:
            more = f" In all, {len(faults):,} files are missing or damaged." if faults[1:] else ""
            raise StoreError(faults[0] + more)
