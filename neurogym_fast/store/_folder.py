"""The folder of a store that is being written: its lock, and files that appear whole and reach the disk."""

import contextlib
import errno
import os
import shutil
import uuid
from collections import deque
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import filelock

from neurogym_fast._base.errors import warn

WORK = ".unfinished"
LOCK = "lock"  # in WORK, since Zarr warns about a strange file in a group
_SYNC_THREADS = 8  # they only wait, and a disk serves requests that arrive together with one flush


class StoreError(Exception):
    """A store is unfinished, damaged, in use, or not the one that was asked for."""


def remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def _sync(path: Path, flags: int = os.O_RDWR) -> None:
    descriptor = os.open(path, flags)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _sync_folder(path: Path) -> None:
    """Force a folder's names to the disk. Windows and some network file systems have no such request."""
    try:
        _sync(path, os.O_RDONLY)
    except OSError as error:
        if error.errno not in (errno.EACCES, errno.EINVAL, errno.EBADF):
            raise


class Folder:
    """Files are filled in `scratch`, and then appear whole.

    Attributes:
        unsynced: The files that the next `sync` forces to the disk. One at a time would take far longer.
    """

    def __init__(self, root: Path, scratch: Path) -> None:
        self.root, self.scratch = root, scratch
        self.unsynced: deque[Path] = deque()

    def put(self, name: str, content: bytes, sync: bool = False) -> None:
        """Write a file. With `sync`, a power cut leaves the earlier file or this one, and never a part."""
        part, path = self.scratch / uuid.uuid4().hex, self.root / name
        part.write_bytes(content)
        if sync:
            _sync(part)
        try:
            os.replace(part, path)
        except FileNotFoundError:
            path.parent.mkdir(parents=True, exist_ok=True)
            os.replace(part, path)
        if sync:
            _sync_folder(path.parent)
        else:
            self.unsynced.append(path)

    def sync(self) -> None:
        """Force the files so far to the disk, with their names. Meanwhile other threads may `put` more."""
        files = [self.unsynced.popleft() for _ in range(len(self.unsynced))]
        inside = [parent.relative_to(self.root) for parent in {file.parent for file in files}]
        folders = list({self.root / each for parent in inside for each in (parent, *parent.parents)})

        def sync_share(first: int) -> None:
            for file in files[first::_SYNC_THREADS]:
                _sync(file)
            for folder in folders[first::_SYNC_THREADS]:
                _sync_folder(folder)

        with ThreadPoolExecutor(_SYNC_THREADS) as threads:
            list(threads.map(sync_share, range(min(_SYNC_THREADS, max(len(files), len(folders))))))


@contextlib.contextmanager
def locked(root: Path) -> Iterator[None]:
    """Create the folder, and keep other writers out. The lock ends with the process, however that ends."""
    new, work = [path for path in (root, *root.parents) if not path.exists()], root / WORK
    if work.is_symlink() or work.is_file():
        work.unlink()
    work.mkdir(parents=True, exist_ok=True)
    for path in new:
        _sync_folder(path.parent)
    lock = filelock.FileLock(work / LOCK, timeout=0)
    try:
        lock.acquire()
    except filelock.Timeout:
        raise StoreError(f"Another process is writing {root}: it holds the lock {work / LOCK}.") from None
    except OSError as error:
        if error.errno not in (errno.ENOLCK, errno.EOPNOTSUPP):
            raise
        warn(f"The file system of {root} has no locks. Make sure that no other process writes this store.")
    try:
        yield
    finally:
        with contextlib.suppress(OSError):  # on Windows, releasing the lock removes its file
            (work / LOCK).unlink()
        lock.release()
        with contextlib.suppress(OSError):  # it stays while it has records
            work.rmdir()
