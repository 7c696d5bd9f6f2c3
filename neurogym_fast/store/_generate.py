"""Writing a store."""

import contextlib
import errno
import hashlib
import inspect
import os
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gymnasium as gym

from neurogym_fast import __version__
from neurogym_fast._base.errors import check_count, warn
from neurogym_fast._base.layers import layers_in
from neurogym_fast._datasets.channels import channel_names
from neurogym_fast._datasets.resolver import as_env
from neurogym_fast._datasets.trial_source import TrialSource
from neurogym_fast.store import _manifest
from neurogym_fast.store._chunks import CHUNK_BYTES, Array, encode
from neurogym_fast.store._folder import WORK, StoreError, locked
from neurogym_fast.store._journal import Journal, bytes_in, clear_work
from neurogym_fast.store._json import plain
from neurogym_fast.store._progress import ProgressBar, size_text
from neurogym_fast.store._reader import StoredDataset
from neurogym_fast.store._shards import Job, Shard, write_here
from neurogym_fast.utils._task_names import build, full_name

# These fix which stream each trial comes from, so changing one changes the content for every seed.
_SHARD_BYTES, _SHARD_TRIALS = 2**25, 2**15
_SAMPLE_BYTES, _SAMPLE_TRIALS = 2**22, 256

_OVERWRITE = "Choose another path, or pass --overwrite (overwrite=True)."


def generate(
    task: Any,
    out: str | os.PathLike[str],
    trials: int,
    *,
    seed: int = 0,
    env_kwargs: dict[str, Any] | None = None,
    overwrite: bool = False,
    threads: int | None = None,
    workers: int | None = None,
    scheduler: Any = None,
    progress: bool = True,
) -> StoredDataset:
    """Write whole trials to a Zarr store, and return it opened. The same call resumes an unfinished one.

    The content depends only on `task`, `env_kwargs`, `seed` and `trials`.

    Args:
        task: An id, a collection's name, "file.py:Class", a task's class, an env, or a list of ids and envs.
        out: The store's folder.
        trials: How many trials to write.
        seed: Fixes the trials.
        env_kwargs: Keywords for the task's constructor.
        overwrite: Start afresh, in place of any store at `out`. Other files in that folder stay.
        threads: The threads that draw trials. By default all cores, or one in each worker.
        workers: Start a Dask cluster of this many processes on this machine.
        scheduler: Use an existing cluster, given as a Dask `Client`, a cluster or an address.
        progress: Show the estimated size and a progress bar on standard error.

    Raises:
        FileExistsError: `out` holds something else, and `overwrite` is false.
        OSError: The disk is too small, or has filled up.
        StoreError: The store is damaged, or another process is writing it.
    """
    if not isinstance(out, str | os.PathLike) or not os.fspath(out) or "://" in os.fspath(out):
        raise ValueError(f"out must be the path of a folder, such as 'trials.zarr', not {out!r}.")
    trials, seed = check_count("trials", trials), check_count("seed", seed, minimum=0)
    threads = None if threads is None else check_count("threads", threads)
    workers = None if workers is None else check_count("workers", workers)
    if workers and scheduler is not None:
        raise ValueError("Give either workers, to start a cluster, or scheduler, to use one.")
    root = Path(out).expanduser().resolve()

    def say(message: str) -> None:
        if progress:
            print(message, file=sys.stderr, flush=True)

    name, env = _named_env(task, env_kwargs)
    job, sample, dt, estimate = _size_up(env, seed, trials)
    attributes = {
        "task": name,
        "arguments": plain(env_kwargs or {}),
        "seed": seed,
        "trials": trials,
        "package_version": __version__,
        "fingerprint": _fingerprint(env, sample),
        "shard_trials": job.shard_trials,
        "dt": plain(dt),
    }
    found = _what_is_there(root, attributes, overwrite)
    if found == "complete":
        dataset = _already_there(root)
        say(f"{root} already holds these trials, intact.")
        return dataset
    _check_room(root, estimate)
    say(f"{trials:,} trials of {name} will take about {size_text(estimate)}.")

    with contextlib.ExitStack() as stack:
        on_cluster = workers or scheduler is not None
        if on_cluster:
            from neurogym_fast.store import _cluster

            pickled = _cluster.by_value(env)
        stack.enter_context(_explaining_full_disk(root))
        stack.enter_context(locked(root))
        if found != _what_is_there(root, attributes, overwrite):
            raise StoreError(f"Another process has just written to {root}.")
        if on_cluster:
            client = stack.enter_context(_cluster.connect(workers, scheduler))

        journal = stack.enter_context(Journal(root, job, attributes))
        source = TrialSource(env, threads=threads)
        if found == "unfinished":
            say("Checking what is already written.")
            journal.resume(source)
        else:
            journal.start()
        place = journal.folder, journal.shards, journal.steps
        if on_cluster:
            shards = _cluster.write_on_cluster(client, job, pickled, threads or 1, *place)
        else:
            shards = write_here(job, source, *place, overlap=threads != 1)
        bar = stack.enter_context(ProgressBar(trials, journal.trials, progress))
        for written in stack.enter_context(contextlib.closing(shards)):
            journal.commit(written)
            bar.update(journal.trials - bar.n)
        journal.finish(channel_names(env))
    return StoredDataset(root)


def _named_env(task: Any, kwargs: dict[str, Any] | None) -> tuple[str, Any]:
    if kwargs is not None and not isinstance(kwargs, dict):
        raise TypeError(f"env_kwargs must be a dict, not {kwargs!r}.")
    if isinstance(task, str):
        return full_name(task), build(task, kwargs or {})
    if isinstance(task, gym.Env):
        if kwargs:
            raise ValueError("env_kwargs cannot apply to an env that is already built. Pass them to make().")
        return type(task).__name__, task
    if isinstance(task, list | tuple):
        names = [full_name(each) if isinstance(each, str) else type(each).__name__ for each in task]
        return ", ".join(names), as_env(task, kwargs)
    if callable(task):
        return getattr(task, "__name__", type(task).__name__), as_env(task, kwargs)
    raise TypeError(f"task must be an id, a collection, 'file.py:Class', a class or an env, not {task!r}.")


def _size_up(env: Any, seed: int, trials: int) -> tuple[Job, Shard, Any, float]:
    """From a sample that is the same for all seeds, choose the sizes and estimate the bytes on disk."""

    def fitting(packed: Any, limit: int) -> int:
        return max(1, limit * len(packed.lengths) // (packed.ob.nbytes + packed.gt.nbytes))

    source = TrialSource(env, plan=False)  # for so few trials, planning would take longer
    count = min(_SAMPLE_TRIALS, fitting(source.packed(0, 0, 4), _SAMPLE_BYTES))
    sample = Shard.of(packed := source.packed(0, 0, count))
    if Shard.of(source.packed(0, 0, count)).digest != sample.digest:
        warn(
            "The task draws from something other than self.rng, which the seed does not reach. So this "
            "store can be neither repeated nor resumed."
        )
    steps = {"ob": sample.ob, "gt": sample.gt}
    rows = max(1, CHUNK_BYTES // max(each[:1].nbytes for each in steps.values()))
    arrays = [Array(k, each.dtype.newbyteorder("<").str, each.shape[1:], rows) for k, each in steps.items()]
    job = Job(seed, trials, min(_SHARD_TRIALS, fitting(packed, _SHARD_BYTES)), arrays)
    size = sum(len(encode(part)) for part in (sample.ob.tobytes(), sample.gt.tobytes(), sample.table))
    return job, sample, packed.dt, size / count * trials


def _fingerprint(env: Any, sample: Shard) -> str:
    """Tell apart tasks of one name, by their trials and by the code of the user's classes."""
    sources = set()
    for cls in {base for layer in layers_in(env) for base in type(layer).__mro__}:
        if cls.__module__.partition(".")[0] not in ("neurogym_fast", "gymnasium"):
            for method in filter(inspect.isfunction, vars(cls).values()):
                with contextlib.suppress(OSError, TypeError):
                    sources.add(inspect.getsource(method))
    return hashlib.sha256(repr([sample.digest, sorted(sources)]).encode()).hexdigest()[:16]


def _what_is_there(root: Path, attributes: dict[str, Any], overwrite: bool) -> str | None:
    """Return "complete" or "unfinished" for a store with these settings, and None if there is a free hand."""
    if root.exists() and not root.is_dir():
        raise FileExistsError(f"{root} is a file, and a store is a folder. Choose another path.")
    if overwrite or not root.exists() or set(os.listdir(root)) <= {WORK}:
        return None
    try:
        found = _manifest.read(root)
    except StoreError as error:
        raise FileExistsError(f"{error} {_OVERWRITE}") from None
    for key in _manifest.SETTINGS:
        if found[key] != attributes[key]:
            difference = (
                "another version of this task: its code or its trials differ"
                if key == "fingerprint"
                else f"{key} {found[key]!r}, not {attributes[key]!r}"
            )
            raise FileExistsError(f"{root} holds a store with {difference}. {_OVERWRITE}")
    return "complete" if found["complete"] else "unfinished"


def _check_room(root: Path, estimate: float) -> None:
    free = shutil.disk_usage(next(path for path in (root, *root.parents) if path.exists())).free
    if estimate > free and estimate > (room := free + bytes_in(root)):
        raise OSError(
            f"These trials need about {size_text(estimate)}, but the disk has room for {size_text(room)} at "
            f"{root}. Ask for fewer, or write to another disk."
        )


def _already_there(root: Path) -> StoredDataset:
    try:
        dataset = StoredDataset(root)
        dataset.verify()
    except StoreError as error:
        raise StoreError(f"{error} Write the store again with --overwrite (overwrite=True).") from None
    if (root / WORK).exists():  # left by a run that ended just after its last write
        with locked(root):
            clear_work(root)
    return dataset


@contextlib.contextmanager
def _explaining_full_disk(root: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        raise OSError(
            error.errno, f"The disk of {root} is full. Free some space, and the same command will resume."
        ) from None
