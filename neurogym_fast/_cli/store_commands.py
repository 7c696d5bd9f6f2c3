"""The commands that write and read stores. Their docstrings are their help."""

import json
import re
import sys
import time
from argparse import Namespace
from pathlib import Path

import numpy as np

from neurogym_fast._cli.task_commands import accept_neurogym_imports, file_stem
from neurogym_fast.utils._task_names import full_name


def generate(options: Namespace) -> None:
    """Write whole trials to a Zarr store. The same command resumes an unfinished one."""
    from neurogym_fast import store

    accept_neurogym_imports(options.task)
    out, start = options.out or f"{file_stem(full_name(options.task))}.zarr", time.perf_counter()
    try:
        dataset = store.generate(
            options.task,
            out,
            options.trials,
            seed=options.seed,
            env_kwargs=options.arguments,
            overwrite=options.overwrite,
            threads=options.threads,
            workers=options.workers,
            scheduler=options.scheduler,
            progress=not options.quiet,
        )
    except KeyboardInterrupt:
        if Path(out).exists():
            print("The same command, without --overwrite, resumes.", file=sys.stderr)
        raise
    if not options.quiet:
        print(
            f"{out}: {len(dataset):,} trials, {_size(dataset.path)}, in {time.perf_counter() - start:.1f} s"
        )


def _size(root: Path) -> str:
    from neurogym_fast.store._journal import bytes_in
    from neurogym_fast.store._progress import size_text

    return size_text(bytes_in(root))


def info(options: Namespace) -> int:
    """Print what a store holds, and how it was made."""
    from neurogym_fast.store import _manifest

    root = Path(options.store).expanduser()
    found = _manifest.read(root)
    lines = {
        "task": found["task"],
        "arguments": json.dumps(found["arguments"]),
        "seed": found["seed"],
        "trials": f"{found['trials']:,}",
        "dt": "differs between tasks" if found["dt"] is None else f"{found['dt']} ms",
    }
    if found["complete"]:
        for entry in found["arrays"][:2]:
            dtype = np.dtype(entry["dtype"])
            lines[entry["path"]] = f"{(entry['length'], *entry['row_shape'])} {dtype}"
        for label, groups in [("periods", ["starts"]), ("info", ["info", "json"])]:
            lines[label] = ", ".join(entry["key"] for entry in found["arrays"] if entry["group"] in groups)
    lines["size"] = _size(root)
    lines["written by"] = f"neurogym_fast {found['package_version']}, format {found['format_version']}"
    lines["state"] = "complete" if found["complete"] else "unfinished; the same `generate` command resumes it"
    for label, value in lines.items():
        print(f"{label:11}", re.sub(r"[\x00-\x1f\x7f-\x9f]", lambda m: ascii(m[0])[1:-1], str(value)))
    return 0 if found["complete"] else 1


def verify(options: Namespace) -> None:
    """Read all of a store, and check every file against its checksum."""
    from neurogym_fast.store import open_dataset

    dataset = open_dataset(options.store)
    dataset.verify()
    print(f"{options.store} is intact: {len(dataset):,} trials.")
