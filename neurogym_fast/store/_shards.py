"""Shards: runs of consecutive trials, each drawn from a random stream of its own."""

from collections.abc import Generator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np

from neurogym_fast.store import _table
from neurogym_fast.store._chunks import Array, Piece, checksum, encode, write_inside
from neurogym_fast.store._folder import Folder, StoreError

UNREPEATABLE = (
    "The task gave other trials for the same seed. Either its code has changed, or it draws from something "
    "other than self.rng."
)


class Shard(NamedTuple):
    ob: np.ndarray
    gt: np.ndarray
    table: bytes
    digest: int

    @classmethod
    def of(cls, packed: Any) -> "Shard":
        table = _table.pack(_table.table_of(packed))
        return cls(packed.ob, packed.gt, table, checksum(packed.ob, checksum(packed.gt, checksum(table))))


class Written(NamedTuple):
    """What is left to do for a shard, once the chunks that are only its own are written."""

    pieces: list[Piece]
    table: bytes  # encoded
    digest: int


class Job:
    """What any process needs to know to draw and write any shard."""

    def __init__(self, seed: int, trials: int, shard_trials: int, arrays: list[Array]) -> None:
        self.seed, self.trials, self.shard_trials, self.arrays = seed, trials, shard_trials, arrays
        self.shards = -(-trials // shard_trials)

    def draw(self, source: Any, number: int) -> Shard:
        count = min(self.shard_trials, self.trials - number * self.shard_trials)
        shard = Shard.of(source.packed(self.seed, number, count))
        for array, rows in zip(self.arrays, (shard.ob, shard.gt), strict=True):
            if rows.shape[1:] != array.row_shape or not np.can_cast(rows.dtype, array.dtype):
                raise StoreError(
                    f"The task's {array.path} changed from {np.dtype(array.dtype)} rows of shape "
                    f"{array.row_shape} to {rows.dtype} rows of shape {rows.shape[1:]}."
                )
        return shard

    def write(self, folder: Folder, shard: Shard, offset: int) -> Written:
        pieces = [
            write_inside(array, folder, offset, rows)
            for array, rows in zip(self.arrays, (shard.ob, shard.gt), strict=True)
        ]
        return Written(pieces, encode(shard.table), shard.digest)


def write_here(
    job: Job, source: Any, folder: Folder, first: int, offset: int, overlap: bool
) -> Generator[Written, None, None]:
    """Yield the shards from `first` on. With `overlap`, a thread writes one while the next is drawn."""
    with ThreadPoolExecutor(1) as pool:
        writing: Future[Written] | None = None
        for number in range(first, job.shards):
            shard = job.draw(source, number)
            if writing:
                yield writing.result()
            if overlap:
                writing = pool.submit(job.write, folder, shard, offset)
            else:
                yield job.write(folder, shard, offset)
            offset += len(shard.ob)
            del shard
        if writing:
            yield writing.result()
