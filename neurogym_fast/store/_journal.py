"""A store in the making: one record for each finished shard, from which writing resumes and concludes."""

import json
import shutil
import uuid
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

from neurogym_fast.store import _manifest, _table
from neurogym_fast.store._chunks import Array, Joiner, checksum, decode, encode, load
from neurogym_fast.store._folder import LOCK, WORK, Folder, StoreError, remove
from neurogym_fast.store._shards import UNREPEATABLE, Job, Written

_WRITTEN_LAST = ("offsets", "checksums", *_manifest.GROUPS)
_MEMBERS = ("ob", "gt", *_WRITTEN_LAST)
_MOST_UNRECORDED = 8  # shards that may wait for the disk


def bytes_in(root: Path) -> int:
    """Return the size of the files that a store at `root` consists of."""
    files = (path for name in (*_MEMBERS, WORK) for path in (root / name).rglob("*"))
    return sum(path.stat().st_size for path in files if path.is_file())


def clear_work(root: Path) -> None:
    """Empty the working folder, but for the lock. A stray worker may still write to its scratch folder."""
    for path in (root / WORK).iterdir():
        if path.name.startswith("scratch-"):
            shutil.rmtree(path, ignore_errors=True)
        elif path.name != LOCK:
            remove(path)


class Journal:
    """Takes in shards in their order, inside a `with` block.

    A thread writes a shard's record once its chunks are on the disk, while the next shards are made.

    Attributes:
        shards: How many are taken in.
    """

    def __init__(self, root: Path, job: Job, attributes: dict[str, Any]) -> None:
        self.job, self.attributes, self.shards = job, attributes, 0
        # Workers left over from an earlier run lose their scratch folder, and so can write no more.
        self.folder = Folder(root, root / WORK / f"scratch-{uuid.uuid4().hex}")
        self.joiners = [Joiner(array, self.folder) for array in job.arrays]
        self._recorder = ThreadPoolExecutor(1)
        self._recording: deque[Future[None]] = deque()

    def __enter__(self) -> "Journal":
        return self

    def __exit__(self, *error: Any) -> None:
        self._recorder.shutdown()

    @property
    def trials(self) -> int:
        return min(self.job.trials, self.shards * self.job.shard_trials)

    @property
    def steps(self) -> int:
        return len(self.joiners[0])

    def start(self) -> None:
        """Begin afresh, in place of any store that is there. Other files stay."""
        clear_work(self.folder.root)
        self.folder.scratch.mkdir()
        _manifest.write(self.folder, {"complete": False, **self.attributes})
        for name in _MEMBERS:
            remove(self.folder.root / name)

    def resume(self, source: Any) -> None:
        """Keep the shards before the first one whose record or chunks are not intact."""
        root, rows = self.folder.root, self.job.arrays[0].rows
        records = []
        try:
            for number in range(self.job.shards):
                record = self._record(number)[0]
                for joiner, new in zip(self.joiners, record["checksums"], strict=True):
                    for index, expected in enumerate(new, len(joiner.checksums)):
                        joiner.array.read(root, index, expected)
                for joiner, new in zip(self.joiners, record["checksums"], strict=True):
                    joiner.checksums += new
                records.append(record)
        except StoreError:
            pass
        if not records:
            return self.start()

        # The steps after the last whole chunk were only in memory. Drawing them again also tests the task.
        self.shards, wanted = len(records), records[-1]["steps"] % rows
        for number in reversed(range(self.shards)):
            shard = self.job.draw(source, number)
            if shard.digest != records[number]["digest"]:
                raise StoreError(f"{root} cannot be resumed. {UNREPEATABLE} Start again with --overwrite.")
            count = min(wanted, len(shard.ob))
            for joiner, steps in zip(self.joiners, (shard.ob, shard.gt), strict=True):
                joiner.pending.insert(0, steps[len(steps) - count :].copy())
            wanted -= count
            if not wanted:
                break
        for old in (root / WORK).glob("scratch-*"):
            shutil.rmtree(old, ignore_errors=True)
        self.folder.scratch.mkdir()
        for name in _WRITTEN_LAST:
            remove(root / name)
        for joiner in self.joiners:  # version 1 synced no chunks, and nor does a copy of the folder
            self.folder.unsynced += (root / joiner.array.file(i) for i in range(len(joiner.checksums)))
        return None

    def commit(self, written: Written) -> None:
        """Take in the next shard."""
        before = len(self.joiners[0].checksums)
        for joiner, piece in zip(self.joiners, written.pieces, strict=True):
            joiner.join(piece)
        checksums = [joiner.checksums[before:] for joiner in self.joiners]
        header = json.dumps({"steps": self.steps, "digest": written.digest, "checksums": checksums})
        record = encode(header.encode() + b"\n" + written.table)
        self._wait_for_records(leaving=_MOST_UNRECORDED)
        self._recording.append(self._recorder.submit(self._write_record, self.shards, record))
        self.shards += 1

    def _write_record(self, number: int, record: bytes) -> None:
        """A record that a power cut loses or damages only has its shard drawn again."""
        self.folder.sync()
        self.folder.put(f"{WORK}/{number}", record)

    def _wait_for_records(self, leaving: int) -> None:
        while self._recording and (len(self._recording) > leaving or self._recording[0].done()):
            self._recording.popleft().result()

    def _record(self, number: int) -> tuple[dict[str, Any], bytes]:
        header, _, table = load(self.folder.root / WORK / str(number)).partition(b"\n")
        return json.loads(header), table

    def _tables(self) -> Iterator[_table.Table]:
        return (_table.unpack(decode(self._record(number)[1])) for number in range(self.shards))

    def finish(self, channels: tuple[str, ...]) -> None:
        """Write the remaining arrays and all metadata. Once they are on the disk, mark the store complete."""
        self._wait_for_records(leaving=0)
        folder, steps = self.folder, self.steps
        joiners = {(joiner.array.path, ""): joiner for joiner in self.joiners}
        joiners |= _table.write_tables(folder, self._tables, self.job.trials)
        entries, checksums = [], []

        def close(group: str, key: str, joiner: Joiner) -> None:
            length, metadata = len(joiner), joiner.array.metadata(len(joiner), key)
            joiner.flush()
            folder.put(f"{joiner.array.path}/{_manifest.METADATA}", metadata)
            entry = {"group": group, "key": key, **joiner.array._asdict(), "length": length}
            if group == "ob":
                entry["channels"] = list(channels)
            entries.append(entry | {"metadata_checksum": checksum(metadata)})

        for (group, key), joiner in joiners.items():
            close(group, key, joiner)
            checksums += joiner.checksums
        index = Joiner(Array("checksums", "<u4", (), len(checksums)), folder)
        index.append(np.array(checksums, np.uint32))
        close("checksums", "", index)
        for group in _manifest.GROUPS:
            folder.put(f"{group}/{_manifest.METADATA}", _manifest.group_metadata({}))
        contents = {"steps": steps, "arrays": entries, "checksum": index.checksums[0]}
        folder.sync()
        _manifest.write(folder, {"complete": True, **self.attributes, **contents})
        clear_work(folder.root)
