"""Workloads of `generate`. They need the extra `dask`.

Stores go to the working folder, which is temporary; set TMPDIR to measure another disk. The largest takes
1.6 GB, and the comparison with Zarr holds 2.3 GB in memory.
"""

import json
import shutil
import subprocess
import sys
import time
from pathlib import Path

import zarr
from workloads import peak_megabytes

import neurogym_fast as ngym

STORE = Path("timed.zarr")


def timed(write, trials, repeats=2):
    """Return the best time for a trial. Removing the store is not part of it."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        write()
        times.append(time.perf_counter() - start)
        shutil.rmtree(STORE)
    return {"value": min(times) / trials}


def write_store(task, dt, trials, **kwargs):
    ngym.generate(task, STORE.absolute(), trials, env_kwargs={"dt": dt}, progress=False, **kwargs)


def generate(task, dt, trials):
    return timed(lambda: write_store(task, dt, trials), trials)


def zarr_alone(task, dt, trials):
    """Zarr writing the arrays of the same store from memory, with the same chunks and codecs."""
    write_store(task, dt, trials)
    members = zarr.open_group(STORE, mode="r").members(max_depth=None)
    arrays = [(name, each, each[:]) for name, each in members if isinstance(each, zarr.Array)]
    shutil.rmtree(STORE)

    def write():
        group = zarr.open_group(STORE, mode="w-")
        for name, like, values in arrays:
            settings = {key: getattr(like, key) for key in ("shape", "dtype", "chunks", "compressors")}
            group.create_array(name, **settings, config={"write_empty_chunks": True})[:] = values

    return timed(write, trials)


def on_cluster(task, dt, trials, workers, run):
    """On a cluster that is already running. `run` only tells the repeats apart."""
    from distributed import Client

    from neurogym_fast.store._cluster import local_cluster

    with local_cluster(workers) as cluster, Client(cluster) as client:
        client.run(exec, "import neurogym_fast.store._cluster")
        return timed(lambda: write_store(task, dt, trials, scheduler=client), trials, repeats=1)


def memory(**kwargs):
    """The peak of a fresh process in megabytes, imports included."""
    peak = float(subprocess.check_output([sys.executable, __file__, json.dumps(kwargs)]))
    shutil.rmtree(STORE)
    return {"value": peak}


if __name__ == "__main__":
    write_store(**json.loads(sys.argv[1]))
    print(peak_megabytes())
