"""Measure `generate`, and print a table. This needs the extra `dask`, and Linux or macOS.

    python benchmarks/storage.py                  # all rows
    python benchmarks/storage.py zarr memory      # some of them
    python benchmarks/storage.py --smoke          # only checks that each row runs

Stores go to a temporary folder; set TMPDIR to measure another disk. The largest takes 1.6 GB, and the first
row holds 2.3 GB in memory for Zarr.
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import zarr

import neurogym_fast as ngym

PEAK_MEMORY = """
import resource, sys, neurogym_fast as ngym
ngym.generate("yang19", sys.argv[1], int(sys.argv[2]), progress=False)
try:  # on Linux, getrusage also counts the parent's peak
    print(int(open("/proc/self/status").read().partition("VmHWM:")[2].split()[0]) * 1024)
except OSError:
    print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
"""


def seconds(write, folder, repeats):
    """Return the best time that `write` takes to fill a new store."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        write(folder / "timed.zarr")
        times.append(time.perf_counter() - start)
        shutil.rmtree(folder / "timed.zarr")
    return min(times)


def against_zarr(folder, scale, repeats):
    """`generate`, planning included, against Zarr's own writing of the same arrays, chunks and codecs."""
    for task, arguments, trials in [
        ("yang19", {}, 500_000),
        ("PerceptualDecisionMaking", {"dt": 20}, 200_000),
    ]:
        count = int(trials * scale)

        def ours(path, task=task, arguments=arguments, count=count):
            ngym.generate(task, path, count, env_kwargs=arguments, progress=False)

        ours(folder / "model.zarr")
        members = zarr.open_group(folder / "model.zarr", mode="r").members(max_depth=None)
        arrays = [(name, each, each[:]) for name, each in members if isinstance(each, zarr.Array)]
        shutil.rmtree(folder / "model.zarr")

        def theirs(path, arrays=arrays):
            group = zarr.open_group(path, mode="w-")
            for name, like, values in arrays:
                settings = {key: getattr(like, key) for key in ("shape", "dtype", "chunks", "compressors")}
                group.create_array(name, **settings, config={"write_empty_chunks": True})[:] = values

        own, other = seconds(ours, folder, repeats), seconds(theirs, folder, repeats)
        name = " ".join([task, *(f"{key}={value}" for key, value in arguments.items())])
        found = f"{own / other:.2f}× ({own:.2f} s against {other:.2f} s)"
        yield f"Time against Zarr's, {count:,} trials of {name}", found, "at most 1.5×"


def memory(folder, scale, repeats):
    for trials in (int(200_000 * scale), int(2_000_000 * scale)):
        command = [sys.executable, "-c", PEAK_MEMORY, folder / "large.zarr", str(trials)]
        peak = int(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
        shutil.rmtree(folder / "large.zarr")
        yield f"Peak memory, {trials:,} trials of yang19", f"{peak / 1e6:.0f} MB", "under 500 MB"


def workers(folder, scale, repeats):
    """On clusters that are already running. Their start is reported beside."""
    from distributed import Client

    from neurogym_fast.store._cluster import local_cluster

    trials, times = int(2_000_000 * scale), []
    for count in (1, 2):
        start = time.perf_counter()
        with local_cluster(count) as cluster, Client(cluster) as client:
            client.run(exec, "import neurogym_fast.store._cluster")
            starting = time.perf_counter() - start

            def write(path, client=client):
                ngym.generate("yang19", path, trials, scheduler=client, progress=False)

            times.append(seconds(write, folder, 1))
    found = f"{times[0] / times[1]:.2f}× ({times[1]:.1f} s against {times[0]:.1f} s)"
    yield f"Speed of two workers against one, {trials:,} trials of yang19", found, "at least 1.5×"
    yield "Starting two workers", f"{starting:.1f} s", ""


ROWS = {"zarr": against_zarr, "memory": memory, "workers": workers}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"{', '.join(ROWS)} (default: all)")
    parser.add_argument("--smoke", action="store_true", help="a hundredth of the trials")
    args = parser.parse_args()
    if unknown := set(args.rows) - set(ROWS):
        parser.error(f"Unknown row {unknown.pop()!r}; there are {', '.join(ROWS)}.")
    print("| Measure | Result | Target |\n|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for name in args.rows or ROWS:
            for cells in ROWS[name](Path(folder), *((0.01, 1) if args.smoke else (1, 2))):
                print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
