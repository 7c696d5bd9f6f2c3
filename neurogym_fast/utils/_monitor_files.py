"""Monitor's files: NumPy archives named trial_<N>.npz, with one row for each trial up to the Nth.

The format's version is the archive's zip comment. An extra array would trip the scripts that join all
arrays of all files. NeuroGym's own files have no comment, and read as version 1.
"""

import contextlib
import numbers
import os
import re
import uuid
import zipfile
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import Any

import numpy as np

FORMAT_VERSION = 1
_MARK = b"neurogym_fast monitor format "
_DATA_FILE = re.compile(r"(?:trial|.*_bhvr_data.*)_(\d+)\.npz")  # the second is from older NeuroGym


def write_atomically(path: Path, write: Callable[[Path], Any], replace: bool = False) -> None:
    """Have `write` fill a hidden file, which then appears at `path`, whole or not at all.

    Raises:
        FileExistsError: `path` is taken, and `replace` is false.
    """
    hidden = path.with_name(f".{uuid.uuid4().hex}.part")
    try:
        write(hidden)
        with open(hidden, "rb+") as file:
            os.fsync(file.fileno())
        if not replace:
            try:
                os.link(hidden, path)  # unlike a rename, this refuses a name that is taken
                return
            except OSError:  # or the file system has no links
                if path.exists():
                    raise FileExistsError(f"{path} already exists.") from None
        os.replace(hidden, path)
    finally:
        with contextlib.suppress(OSError):
            hidden.unlink()


def save_columns(path: Path, columns: Mapping[str, Any]) -> None:
    """Write what `numpy.savez` would, with the version. Any text can name a column."""
    with zipfile.ZipFile(path, "w") as archive:
        archive.comment = _MARK + str(FORMAT_VERSION).encode()
        for name, values in columns.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, as_column(values))


def as_column(values: Any) -> np.ndarray:
    """Return one row for each value. Among numbers None becomes NaN.

    Values that no one dtype and shape can hold, such as numbers among text, stay as they are, as objects.
    """
    if isinstance(values, np.ndarray):
        return values
    rows = values
    if all(value is None or isinstance(value, numbers.Real) for value in values):
        rows = [np.nan if value is None else value for value in values]
    with contextlib.suppress(ValueError):
        if _is_faithful(column := np.array(rows), rows):
            return column
    return np.fromiter(map(_as_python, values), object, len(values))


def _is_faithful(column: np.ndarray, rows: Any) -> bool:
    """NumPy turns numbers and bytes among text into text, and rounds large integers among floats."""
    if column.dtype.kind not in "SUfc":
        return True
    doubtful = np.ones(column.shape, bool) if column.dtype.kind in "SU" else abs(column) >= np.float64(2**53)
    if not doubtful.any():
        return True
    return column[doubtful].tolist() == list(map(_as_python, np.array(rows, object)[doubtful]))


def _as_python(value: Any) -> Any:
    return value.item() if isinstance(value, np.number | np.bool_ | np.character) else value


def data_files(folder: str | os.PathLike[str]) -> list[Path]:
    """Return the data files in `folder`, in the order of their trials."""
    found = [(_DATA_FILE.fullmatch(path.name), path) for path in Path(folder).expanduser().glob("*.npz")]
    return [path for _, path in sorted((int(match[1]), path) for match, path in found if match)]


def load_columns(path: Path, names: Collection[str] | None = None) -> dict[str, np.ndarray]:
    """Read a data file. With `names`, read only those columns that it has, and unpickle nothing."""
    try:
        with zipfile.ZipFile(path) as archive:
            comment = archive.comment
        if comment.startswith(_MARK) and (version := int(comment.removeprefix(_MARK))) > FORMAT_VERSION:
            raise ValueError(f"it has format version {version}, which needs a newer neurogym_fast")
        with np.load(path, allow_pickle=names is None) as file:
            return {name: file[name] for name in file.files if names is None or name in names}
    except (zipfile.BadZipFile, EOFError, ValueError) as error:
        raise ValueError(f"Cannot read the Monitor file {path}: {error}.") from None


def join_columns(files: list[dict[str, np.ndarray]]) -> dict[str, np.ndarray]:
    """Join files end to end. Where a file lacks a column that others have, its rows are NaN or None."""
    joined = {}
    for name in dict.fromkeys(name for file in files for name in file):
        parts = [file.get(name, np.empty(0)) for file in files]
        forms = {(part.dtype.kind, part.shape[1:]) for part in parts}
        if not any(map(len, parts)) or (all(map(len, parts)) and len(forms) == 1):
            joined[name] = np.concatenate(parts)
            continue
        gaps = [[None] * max(map(len, file.values()), default=0) for file in files]
        rows = [row for part, gap in zip(parts, gaps, strict=True) for row in (part if len(part) else gap)]
        joined[name] = as_column(rows)
    return joined


def mean_of(values: Any) -> float:
    """Return the mean of the values that are there, or NaN if there are none."""
    known = np.asarray(as_column(values), float)
    known = known[~np.isnan(known)]
    return float(known.mean()) if known.size else np.nan
