"""Drawing and writing shards on a Dask cluster.

A shard's place in the arrays depends on the lengths of all before it. So a worker draws some shards and
keeps them, the caller adds up the lengths, and the worker then writes them. Any step can be repeated
after a worker dies, and writes the same bytes.
"""

import contextlib
import logging
import math
import pickle
import pkgutil
import signal
import site
import sys
import sysconfig
import threading
import time
from collections import deque
from collections.abc import Generator, Iterator
from functools import lru_cache, partial
from itertools import accumulate
from pathlib import Path
from typing import Any

import cloudpickle

from neurogym_fast import __version__
from neurogym_fast._datasets.trial_source import TrialSource
from neurogym_fast.store._folder import Folder, StoreError
from neurogym_fast.store._shards import UNREPEATABLE, Job, Shard, Written

try:
    import dask
    import distributed
except ImportError:
    raise ImportError('Workers need Dask. Install it with: pip install "neurogym_fast[dask]"') from None

_BUNDLE = 4  # the most shards in one task, since each task costs the scheduler several milliseconds
_BUNDLES_PER_WORKER = 2  # in memory at a time
_DRAWING = threading.Lock()  # a source serves one thread, and may divert NumPy's global generator


def local_cluster(workers: int) -> Any:
    """Start worker processes of one thread each. All ports are on the loopback interface."""
    with dask.config.set({"distributed.worker.profile.enabled": False}):
        return distributed.LocalCluster(
            n_workers=workers,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",  # None would open Dask's usual port
            scheduler_kwargs={"dashboard": False},
            memory_limit=None,
            silence_logs=logging.CRITICAL,  # errors reach the caller as exceptions
        )


@contextlib.contextmanager
def connect(workers: int | None, scheduler: Any) -> Iterator[Any]:
    """Provide a Client, and afterwards close whatever was opened for it."""
    with contextlib.ExitStack() as stack:
        if workers:
            try:
                scheduler = stack.enter_context(local_cluster(workers))
            except RuntimeError as error:
                raise RuntimeError(
                    f"The workers did not start ({error}). In a script, call generate under "
                    '`if __name__ == "__main__":`.'
                ) from error
        client = scheduler
        if not isinstance(client, distributed.Client):
            if not isinstance(scheduler, str) and not hasattr(scheduler, "scheduler_address"):
                raise TypeError(f"scheduler must be a Dask Client, cluster or address, not {scheduler!r}.")
            client = stack.enter_context(distributed.Client(scheduler, timeout=10, set_as_default=False))
        if workers:
            client.run(_leave_interrupts_to_the_caller)
        else:
            _check_installation(client)
        yield client


def _leave_interrupts_to_the_caller() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)


def _check_installation(client: Any) -> None:
    """A task that cannot be unpickled kills its worker, so ask first with a function that Python has."""
    try:
        for run in (client.run_on_scheduler, client.run):
            run(pkgutil.resolve_name, "neurogym_fast.store:__name__")
    except ImportError as error:
        raise StoreError(f"The scheduler and all workers need neurogym_fast[dask]: {error}") from None


def by_value(task: Any) -> bytes:
    """Pickle a task with the code of all modules that are not installed, since workers lack those."""
    folders = [*site.getsitepackages(), site.getusersitepackages(), sysconfig.get_path("stdlib")]
    installed = [Path(folder).resolve() for folder in folders] + [Path(__file__).resolve().parents[1]]
    already = cloudpickle.list_registry_pickle_by_value()
    local = [
        module
        for name, module in list(sys.modules.items())
        if isinstance(file := getattr(module, "__dict__", {}).get("__file__"), str)
        and file.endswith(".py")
        and module.__name__ == name
        and name not in already
        and not any(map(file.startswith, map(str, installed)))
        and not any(map(Path(file).resolve().is_relative_to, installed))
    ]
    for module in local:
        cloudpickle.register_pickle_by_value(module)
    try:
        return cloudpickle.dumps(task)
    except (TypeError, pickle.PicklingError) as error:
        raise TypeError(f"The task cannot be sent to workers ({error}). Generate without them.") from None
    finally:
        for module in local:
            cloudpickle.unregister_pickle_by_value(module)


@lru_cache(maxsize=1)
def _source(task: bytes, threads: int) -> TrialSource:
    return TrialSource(pickle.loads(task), threads=threads)


def _draw(job: Job, task: bytes, threads: int, version: str, numbers: range) -> list[Shard]:
    if version != __version__:
        raise StoreError(f"A worker has neurogym_fast {__version__}, not {version}. Install the same on all.")
    with _DRAWING:
        return [job.draw(_source(task, threads), number) for number in numbers]


def _measure(shards: list[Shard]) -> tuple[int, list[int]]:
    return sum(len(shard.ob) for shard in shards), [shard.digest for shard in shards]


def _write(
    job: Job, root: Path, scratch: Path, offset: int, digests: list[int], shards: list[Shard]
) -> list[Written]:
    """Only the machine that wrote a file can force it out of its own cache, so a worker syncs its chunks."""
    if _measure(shards)[1] != digests:
        raise StoreError(f"A shard was lost with its worker, and drawn again. {UNREPEATABLE}")
    if not scratch.is_dir():
        raise StoreError(f"A worker cannot see {root}. Write to a file system that all of them share.")
    offsets = accumulate((len(shard.ob) for shard in shards), initial=offset)
    folder = Folder(root, scratch)
    written = [job.write(folder, shard, own) for shard, own in zip(shards, offsets, strict=False)]
    folder.sync()
    return written


def write_on_cluster(
    client: Any, job: Job, task: bytes, threads: int, folder: Folder, first: int, offset: int
) -> Generator[Written, None, None]:
    """Yield the shards from `first` on, in order."""
    draw = partial(_draw, job, task, threads, __version__)
    write = partial(_write, job, folder.root, folder.scratch)
    drawing: deque[tuple[int, Any, Any]] = deque()
    writing: deque[Any] = deque()
    news, recount = threading.Event(), -math.inf

    def submit(name: str, number: int, *call: Any) -> Any:
        future = client.submit(*call, key=f"{name}-{folder.scratch.name[-32:]}-{number}", priority=-number)
        future.add_done_callback(lambda _: news.set())
        return future

    try:
        while first < job.shards or drawing or writing:
            if time.monotonic() > recount:
                workers, recount = max(1, len(client.nthreads())), time.monotonic() + 1
            room = _BUNDLES_PER_WORKER * workers
            while first < job.shards and len(drawing) + len(writing) < room:
                size = min(_BUNDLE, math.ceil((job.shards - first) / room))  # so that all end together
                shards = submit("draw", first, draw, range(first, first + size))
                drawing.append((first, shards, submit("measure", first, _measure, shards)))
                first += size
            news.wait(2)  # more workers may have joined by then
            news.clear()
            while drawing and drawing[0][2].done():
                number, shards, measured = drawing.popleft()
                steps, digests = measured.result()
                writing.append(submit("write", number, partial(write, offset, digests), shards))
                offset += steps
            while writing and writing[0].done():
                yield from writing.popleft().result()
    except distributed.KilledWorker:
        raise StoreError(
            "Workers died repeatedly on one shard, perhaps for lack of memory. The same command resumes."
        ) from None
    finally:
        if unfinished := [*writing, *(future for _, *futures in drawing for future in futures)]:
            with contextlib.suppress(Exception):  # the cluster may be gone, which is the error to report
                client.cancel(unfinished)
